//! The plan as a drawing: each subtask stands to the right of all that it depends on.

use askama::Template;
use reconvene::run::{RowId, Run, SubtaskNo};
use reconvene::support::text::Text;

use super::words::{self, Badge};

const WIDTH: usize = 176;
const HEIGHT: usize = 52;
const COLUMN: usize = WIDTH + 40;
const ROW: usize = HEIGHT + 12;
/// Subtasks with no edge fill a grid of this many columns, below the others.
const ACROSS: usize = 4;

#[derive(Template)]
#[template(path = "run/graph.html")]
pub struct Graph {
    width: usize,
    height: usize,
    nodes: Vec<Node>,
    /// One SVG path for all of them.
    edges: String,
}

struct Node {
    x: usize,
    y: usize,
    id: String,
    name: String,
    title: String,
    mark: Badge,
    caption: String,
}

impl Graph {
    pub fn of(run: &Run) -> Self {
        let places = places(run);
        let corner = |number: SubtaskNo| (places[number.index()].0 * COLUMN, places[number.index()].1 * ROW);
        let (mut nodes, mut edges) = (Vec::new(), String::new());
        for (number, subtask) in run.subtasks.iter() {
            let ((x, y), planned, mark) = (corner(number), run.definition(number), words::subtask(subtask.status));
            for &dependency in &subtask.depends_on {
                let (from_x, from_y) = corner(dependency);
                let (from_x, from_y, to_y, bend) = (from_x + WIDTH, from_y + HEIGHT / 2, y + HEIGHT / 2, x - 20);
                edges += &format!("M{from_x} {from_y}H{}C{bend} {from_y} {bend} {to_y} {x} {to_y}", x + WIDTH - COLUMN);
                edges += "m-5 -4l5 4l-5 4";
            }
            let author =
                subtask.pushed.as_ref().map(|it| it.author.name()).or(subtask.agent.as_ref().map(|it| it.as_str()));
            let author = author.map(|name| format!("{name} · ")).unwrap_or_default();
            let cut = |text: &str, limit| Text::from(text).headline(limit);
            let (id, caption) = (planned.id.to_string(), format!("{author}{}", mark.words));
            let title = format!("{} ({caption})", planned.title());
            nodes.push(Node { x, y, name: cut(&id, 18), id, title, caption: cut(&caption, 23), mark });
        }
        let width = nodes.iter().map(|node| node.x + WIDTH).max().unwrap_or(0);
        Self { width, height: nodes.iter().map(|node| node.y + HEIGHT).max().unwrap_or(0), nodes, edges }
    }
}

/// Each subtask's column and row. Where there is room, it shares a row with its nearest dependency.
fn places(run: &Run) -> Vec<(usize, usize)> {
    let mut is_needed = vec![false; run.subtasks.len()];
    run.subtasks.values().flat_map(|subtask| &subtask.depends_on).for_each(|needed| is_needed[needed.index()] = true);
    let is_linked = |&number: &SubtaskNo| is_needed[number.index()] || !run.subtasks[number].depends_on.is_empty();
    let (linked, alone): (Vec<_>, Vec<_>) = run.merge_order().into_iter().partition(is_linked);

    let (mut places, mut columns) = (vec![(0, 0); run.subtasks.len()], Vec::<Vec<SubtaskNo>>::new());
    let nearest = |number: SubtaskNo, places: &[(usize, usize)]| {
        let dependencies = run.subtasks[number].depends_on.iter().map(|dependency| places[dependency.index()]);
        dependencies.max_by_key(|&(column, row)| (column, std::cmp::Reverse(row)))
    };
    for number in linked {
        let column = nearest(number, &places).map_or(0, |(column, _)| column + 1);
        places[number.index()].0 = column;
        columns.resize(columns.len().max(column + 1), Vec::new());
        columns[column].push(number);
    }
    let mut rows = 0;
    for column in columns {
        let wish = |number| (nearest(number, &places).map_or(0, |(_, row)| row), number);
        let (mut wishes, mut free): (Vec<_>, _) = (column.into_iter().map(wish).collect(), 0);
        wishes.sort();
        for (row, number) in wishes {
            places[number.index()].1 = row.max(free);
            free = row.max(free) + 1;
        }
        rows = rows.max(free);
    }
    for (place, number) in alone.into_iter().enumerate() {
        places[number.index()] = (place % ACROSS, rows + place / ACROSS);
    }
    places
}
