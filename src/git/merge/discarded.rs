//! Conflicts that an author settled by dropping one side.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use git2::{Blob, Repository, Tree};

use super::hunks::{abridged, hunks, near};
use super::three_way::Contested;
use crate::git::objects::tree::{Entry, difference, entry_at};
use crate::run::{Discarded, RepoPath, Side, Span, Work};
use crate::support::text::Text;

/// Longer than any that a file has of its own.
const MARKER_SIZE: u16 = 61;
const MOST_FILES: usize = 50;

type Lines = HashSet<Text>;

/// What `span` has lost: of the conflicts that its author was given, and of what its `earlier` work had lost already.
pub fn discarded(
    repository: &Repository,
    span: Span,
    contested: &[Contested],
    earlier: Option<&Work>,
) -> Result<Vec<Discarded>> {
    let mut found = Vec::new();
    if contested.is_empty() && earlier.is_none_or(|work| work.discarded.is_empty()) {
        return Ok(found);
    }
    let (base, tree) = (repository.find_tree(span.base.into())?, repository.find_tree(span.tree.into())?);
    let touched = difference(repository, span)?.files.into_iter().map(|change| change.path);
    let touched: Vec<_> = touched.chain(contested.iter().map(|it| it.path.clone())).collect();
    let anywhere = std::cell::LazyCell::new(|| {
        touched.iter().flat_map(|path| lines_of(repository, entry_at(&tree, path))).collect::<Lines>()
    });
    // A file that is gone may have moved, with the lines.
    let has_none_of = |entry: Option<Entry>, lines: &[Text]| match entry {
        Some(_) => lines_of(repository, entry).is_disjoint(&lines.iter().cloned().collect()),
        None => !lines.iter().any(|line| anywhere.contains(line)),
    };

    for versions in contested {
        let (path, settled) = (RepoPath::from_bytes(&versions.path), entry_at(&tree, &versions.path));
        let Some(marked) = versions.with_markers(repository, MARKER_SIZE)? else {
            let contents = |entry: Option<Entry>| entry.map(|entry| entry.oid);
            let sides = [(Side::Base, versions.base, versions.own), (Side::Own, versions.own, versions.base)];
            let lost = sides.into_iter().find(|&(_, lost, kept)| lost.is_some() && contents(kept) == contents(settled));
            found.extend(lost.map(|(side, ..)| Discarded { path, side, lines: Vec::new() }));
            continue;
        };
        let text = settled.and_then(|entry| entry.text(repository));
        let (old, text) = (lines_of(repository, versions.ancestor), text.as_ref().map_or(&b""[..], Blob::content));
        let now = if settled.is_some() { &lines_in(text) } else { &*anywhere };
        for side in [Side::Base, Side::Own] {
            let dropped = dropped_hunks(marked.content(), side, text)?.into_iter();
            let added = dropped.map(|lines| lines.into_iter().filter(|line| !old.contains(line)).collect::<Vec<_>>());
            let lost = added.filter(|lines| !lines.iter().any(|line| now.contains(line)));
            let lines: Vec<_> = lost.flatten().collect();
            found.extend((!lines.is_empty()).then(|| Discarded { path: path.clone(), side, lines: abridged(lines) }));
        }
    }
    if let Some(work) = earlier {
        let before = repository.find_tree(work.span.tree.into())?;
        for loss in &work.discarded {
            // A name that had to be escaped is not found again, and then the loss stands.
            let at = |tree: &Tree| entry_at(tree, loss.path.as_str().as_bytes());
            let still_holds = if loss.lines.is_empty() {
                at(&tree) == at(&before)
            } else {
                let has_left_the_base = at(&base).is_some() && has_none_of(at(&base), &loss.lines);
                has_none_of(at(&tree), &loss.lines) && (loss.side == Side::Own || !has_left_the_base)
            };
            found.extend(still_holds.then(|| loss.clone()));
        }
    }
    let mut distinct = Vec::new();
    // Lock files come last, since they are no risk.
    found.sort_by_key(Discarded::is_in_a_lock_file);
    for loss in found {
        if distinct.len() < MOST_FILES && !distinct.contains(&loss) {
            distinct.push(loss);
        }
    }
    Ok(distinct)
}

/// For each hunk that `settled` has exactly as the other side has it: the lines that only `lost` has.
fn dropped_hunks(marked: &[u8], lost: Side, settled: &[u8]) -> Result<Vec<Vec<Text>>> {
    let is_marker = |line: &[u8], sign: u8| line.starts_with(&[sign; MARKER_SIZE as usize]);
    let (mut kept, mut conflicts, mut within) = (Vec::new(), Vec::<(Range<usize>, Vec<&[u8]>)>::new(), None);
    for line in marked.split_inclusive(|&byte| byte == b'\n') {
        match (within, conflicts.last_mut()) {
            (None, _) if is_marker(line, b'<') => {
                conflicts.push((kept.len()..kept.len(), Vec::new()));
                within = Some(Side::Base);
            }
            (Some(Side::Base), _) if is_marker(line, b'=') => within = Some(Side::Own),
            (Some(Side::Own), Some((place, _))) if is_marker(line, b'>') => (place.end, within) = (kept.len(), None),
            (Some(side), Some((_, lines))) if side == lost => lines.push(line),
            _ => kept.push(line),
        }
    }
    let kept = kept.concat();
    let edits = hunks(&kept, settled)?;
    let is_edited = |place: &Range<usize>| {
        near(&edits, place).any(|edit| edit.is_empty() || edit.start < place.end && edit.end > place.start)
    };
    let common = lines_in(&kept);
    let own_lines = |lines: Vec<&[u8]>| lines.into_iter().filter_map(shown).filter(|it| !common.contains(it)).collect();
    Ok(conflicts.into_iter().filter(|(place, _)| !is_edited(place)).map(|(_, lines)| own_lines(lines)).collect())
}

/// As it is compared and shown. None for a blank one.
fn shown(line: &[u8]) -> Option<Text> {
    Some(line.trim_ascii()).filter(|line| !line.is_empty()).map(|line| Text::escaped(&String::from_utf8_lossy(line)))
}

fn lines_in(text: &[u8]) -> Lines {
    text.split(|&byte| byte == b'\n').filter_map(shown).collect()
}

fn lines_of(repository: &Repository, entry: Option<Entry>) -> Lines {
    entry.and_then(|entry| entry.text(repository)).map(|blob| lines_in(blob.content())).unwrap_or_default()
}
