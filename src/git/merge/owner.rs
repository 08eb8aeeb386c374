//! Which subtask wrote a line.

use anyhow::Result;
use git2::Repository;

use super::hunks::{Hunk, hunks};
use crate::git::read_file;
use crate::run::{Round, SubtaskNo, TreeId};

/// `line` counts from 1, in the file as it is in `tree`. None if it is the base's, or is no longer there.
pub fn owner_of(store: &Repository, round: &Round, tree: TreeId, path: &str, line: u32) -> Result<Option<SubtaskNo>> {
    let read = |tree| anyhow::Ok(read_file(store, tree, path)?.unwrap_or_default());
    let seen = read(tree)?;
    for (subtask, work) in
        round.included.iter().rev().filter(|(_, it)| it.files.iter().any(|it| it.path.as_str() == path))
    {
        let theirs = read(work.span.tree)?;
        let Some(place) = followed(&hunks(&seen, &theirs)?, (line as usize).saturating_sub(1)) else { continue };
        if hunks(&read(work.span.base)?, &theirs)?.iter().any(|hunk| hunk.new.contains(&place)) {
            return Ok(Some(*subtask));
        }
    }
    Ok(None)
}

/// Where an old line is in the new text, unless it was changed.
fn followed(hunks: &[Hunk], place: usize) -> Option<usize> {
    match hunks.iter().rfind(|hunk| hunk.old.start <= place) {
        Some(hunk) => Some(place.checked_sub(hunk.old.end)? + hunk.new.end),
        None => Some(place),
    }
}
