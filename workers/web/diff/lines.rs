//! One file's patch as rows: coloured, with the changed words marked and far context folded.

use std::ops::Range;

use anyhow::Result;
use askama::Template;
use git2::Patch;
use reconvene::support::text::Text;

use super::colours::Colourist;

/// Context that is shown. The patch has more, which is folded, and which tells the colours what a change is inside of.
const NEAR: usize = 3;
const LONGEST_ROW: usize = 10_000;

#[derive(Template)]
#[template(path = "lines.html")]
pub struct Lines {
    blocks: Vec<Block>,
    /// Where the rest is fetched from.
    more: Option<String>,
}

struct Block {
    is_folded: bool,
    /// Lines before it are not in the patch.
    follows_gap: bool,
    rows: Vec<Row>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Same,
    Added,
    Removed,
}

impl Kind {
    fn class(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Added => "added",
            Self::Removed => "removed",
        }
    }
}

#[derive(Clone)]
struct Row {
    kind: Kind,
    old: Option<u32>,
    new: Option<u32>,
    starts_hunk: bool,
    text: Text,
    /// What the eye would miss at its end.
    remark: String,
    pieces: Vec<Piece>,
}

#[derive(Clone)]
struct Piece {
    class: &'static str,
    is_changed: bool,
    text: String,
}

impl Lines {
    /// The patch's lines that fall in `wanted`. `address` fetches lines from the number that is put after it.
    pub fn of(patch: &Patch, path: &str, wanted: Range<usize>, address: &str) -> Result<Self> {
        let (mut rows, mut seen) = (Vec::<Row>::new(), 0);
        for hunk in 0..patch.num_hunks() {
            let length = patch.num_lines_in_hunk(hunk)?;
            for at in wanted.start.saturating_sub(seen)..length.min(wanted.end.saturating_sub(seen)) {
                rows.extend(Row::of(&patch.line_in_hunk(hunk, at)?, at == 0));
            }
            seen += length;
        }
        paint(&mut rows, path);
        Ok(Self { blocks: blocks(rows), more: (seen > wanted.end).then(|| format!("{address}{}", wanted.end)) })
    }
}

impl Row {
    fn of(line: &git2::DiffLine, starts_hunk: bool) -> Option<Self> {
        let kind = match line.origin() {
            ' ' => Kind::Same,
            '+' => Kind::Added,
            '-' => Kind::Removed,
            _ => return None,
        };
        let (bytes, ending) = match line.content() {
            [bytes @ .., b'\r', b'\n'] => (bytes, "CRLF"),
            [bytes @ .., b'\n'] => (bytes, ""),
            bytes => (bytes, "no line break"),
        };
        let remark = match bytes.len().saturating_sub(LONGEST_ROW) {
            0 if kind == Kind::Same => String::new(),
            0 => ending.to_owned(),
            rest => format!("{rest} more bytes, which reconvene diff shows"),
        };
        let text = Text::escaped(&String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_ROW)]));
        Some(Self {
            kind,
            old: line.old_lineno(),
            new: line.new_lineno(),
            starts_hunk,
            text,
            remark,
            pieces: Vec::new(),
        })
    }
}

fn paint(rows: &mut [Row], path: &str) {
    let (fresh, changed) = (Colourist::for_file(path), changed_parts(rows));
    let (mut new_side, mut old_side) = (fresh.clone(), None);
    for (row, changed) in rows.iter_mut().zip(changed) {
        if row.starts_hunk {
            (new_side, old_side) = (fresh.clone(), None);
        }
        old_side.take_if(|_| row.kind != Kind::Removed);
        let side =
            if row.kind == Kind::Removed { old_side.get_or_insert_with(|| new_side.clone()) } else { &mut new_side };
        for (Range { start, end }, class) in side.colour(&row.text) {
            let [from, to] = [changed.start, changed.end].map(|at| at.clamp(start, end));
            let parts = [(start..from, false), (from..to, true), (to..end, false)];
            for (part, is_changed) in parts.into_iter().filter(|(part, _)| !part.is_empty()) {
                row.pieces.push(Piece { class, is_changed, text: row.text[part].to_owned() });
            }
        }
    }
}

/// Where some lines replace as many others, the part of each that differs from its counterpart.
fn changed_parts(rows: &[Row]) -> Vec<Range<usize>> {
    let (mut parts, mut at) = (vec![0..0; rows.len()], 0);
    let runs: Vec<_> = rows.chunk_by(|one, next| one.kind == next.kind).collect();
    for pair in runs.windows(2) {
        let (old, new) = (pair[0], pair[1]);
        if (old[0].kind, new[0].kind, old.len()) == (Kind::Removed, Kind::Added, new.len()) {
            for (place, (before, after)) in old.iter().zip(new).enumerate() {
                [parts[at + place], parts[at + old.len() + place]] = middles(&before.text, &after.text);
            }
        }
        at += old.len();
    }
    parts
}

/// What is left of each without the words that both start and end with. Nothing, if they have little in common.
fn middles(old: &str, new: &str) -> [Range<usize>; 2] {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        let same: String = pairs.map_while(|(old, new)| (old == new).then_some(old)).collect();
        same.trim_end_matches(char::is_alphanumeric).len()
    }
    let start = shared(old.chars().zip(new.chars()));
    let end = shared(old[start..].chars().rev().zip(new[start..].chars().rev()));
    let is_alike = (old[..start].trim_start().len() + end) * 3 > old.trim_start().len().max(new.trim_start().len());
    [old, new].map(|line| if is_alike { start..line.len() - end } else { 0..0 })
}

fn blocks(rows: Vec<Row>) -> Vec<Block> {
    let mut blocks = Vec::new();
    for hunk in rows.chunk_by(|_, next| !next.starts_hunk) {
        let around = |at: usize| &hunk[at.saturating_sub(NEAR)..hunk.len().min(at + NEAR + 1)];
        let is_far: Vec<_> = (0..hunk.len()).map(|at| around(at).iter().all(|row| row.kind == Kind::Same)).collect();
        let mut at = 0;
        for run in is_far.chunk_by(|one, next| one == next) {
            let rows = hunk[at..at + run.len()].to_vec();
            let follows_gap = rows[0].starts_hunk && rows[0].old.or(rows[0].new) > Some(1);
            blocks.push(Block { is_folded: run[0] && run.len() > NEAR, follows_gap, rows });
            at += run.len();
        }
    }
    blocks
}
