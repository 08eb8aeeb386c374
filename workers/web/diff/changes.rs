//! A round's diff, with each file under the last subtask that changed it. Only its start is sent with the page.

use std::collections::HashMap;

use anyhow::Result;
use git2::Repository;
use reconvene::git;
use reconvene::run::{Round, Run, RunId, Span, SubtaskNo, Time};
use reconvene::wire::DiffQuery;

use super::file::{self, File};

const ROWS_WITH_THE_PAGE: usize = 400;
const MOST_FILES: usize = 3_000;

/// The address of its lines, and when its run began. A round's work never changes, so neither does what this names.
pub type Comparison = (String, Time);

#[derive(Default)]
pub struct Changes {
    /// In the order of the diff.
    pub listed: Vec<File>,
    /// A file has no subtask when a merge followed a rename to it, or a revision took it back.
    by_subtask: HashMap<Option<SubtaskNo>, Vec<usize>>,
    pub files: usize,
    pub left_out: usize,
    pub added: usize,
    pub removed: usize,
}

impl Changes {
    pub fn read(store: &Repository, span: Span, (run, round): (&Run, &Round), query: &DiffQuery) -> Result<Self> {
        let diff = git::compare(store, span, &mut file::options())?;
        let (protected, address) = (run.protected_changes(round), address(run.id, query));
        let mut authors = HashMap::<_, Vec<_>>::new();
        for (subtask, work) in round.included.iter() {
            work.files.iter().for_each(|file| authors.entry(&file.path).or_default().push(*subtask));
        }
        let files = diff.deltas().len();
        let mut changes = Self { files, left_out: files.saturating_sub(MOST_FILES), ..Self::default() };
        for index in 0..files.min(MOST_FILES) {
            let mut file = File::read(&diff, index, format!("{address}&file={index}&from="))?;
            let mut others = authors.get(&file.path).cloned().unwrap_or_default();
            let chosen = others
                .iter()
                .rposition(|&n| query.subtask.as_ref().is_none_or(|id| run.definition(n).id.as_str() == &**id));
            let subtask = chosen.map(|place| others.remove(place));
            if !others.is_empty() {
                file.notes
                    .push(format!("also changed by {}", reconvene::support::text::list(run.subtask_ids(&others))));
            }
            file.is_protected = protected.contains_key(&file.path) || protected.contains_key(&file.old_path);
            (changes.added, changes.removed) = (changes.added + file.added, changes.removed + file.removed);
            changes.by_subtask.entry(subtask).or_default().push(index);
            changes.listed.push(file);
        }

        let mut room = ROWS_WITH_THE_PAGE;
        for subtask in run.merge_order().into_iter().map(Some).chain([None]) {
            for &index in changes.by_subtask.get(&subtask).into_iter().flatten() {
                let file = &mut changes.listed[index];
                if file.is_open() && (1..=room).contains(&file.rows) {
                    file.lines = Some(file.lines_from(store, 0)?);
                    room -= file.rows;
                }
            }
        }
        Ok(changes)
    }

    pub fn of(&self, subtask: Option<SubtaskNo>) -> Vec<&File> {
        self.by_subtask.get(&subtask).into_iter().flatten().map(|&index| &self.listed[index]).collect()
    }
}

pub fn address(run: RunId, query: &DiffQuery) -> String {
    let pairs = [
        ("round", query.round.map(|round| round.to_string())),
        ("since_round", query.since_round.map(|round| round.to_string())),
        ("subtask", query.subtask.as_ref().map(ToString::to_string)),
    ];
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(pairs.into_iter().filter_map(|(name, value)| Some((name, value?))));
    format!("/runs/{run}/lines?{}", query.finish())
}
