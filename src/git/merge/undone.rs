//! Changes that were made for a person, and that a revision has put back.

use std::collections::HashSet;

use anyhow::Result;
use git2::Repository;

use super::hunks::{Hunk, abridged, hunks, near};
use crate::git::objects::tree::{Change, Entry, difference, entry_at};
use crate::run::{RepoPath, Span, Undone};
use crate::support::text::Text;

const MOST_HUNKS: usize = 50;

/// The hunks of the `requested` changes that are, after `revision`, exactly as they were before those.
///
/// Of them, those count that were `known` to be so, and those that this revision put back if it was `automatic`.
pub fn undone(
    repository: &Repository,
    revision: Span,
    requested: &[Span],
    known: &[Undone],
    is_automatic: bool,
) -> Result<Vec<Undone>> {
    let mut found = Vec::new();
    if requested.is_empty() {
        return Ok(found);
    }
    let (before, after) = (repository.find_tree(revision.base.into())?, repository.find_tree(revision.tree.into())?);
    let revised = difference(repository, revision)?.files.into_iter().map(|change| RepoPath::from_bytes(&change.path));
    let paths: HashSet<_> = revised.chain(known.iter().map(|it| it.path.clone())).collect();
    // One whose base was rewritten away may not be there to read.
    let changes = requested.iter().filter_map(|&span| difference(repository, span).ok()).flat_map(|it| it.files);
    for Change { path, old, new } in changes.filter(|change| paths.contains(&RepoPath::from_bytes(&change.path))) {
        let (versions, path) =
            ([old, new, entry_at(&before, &path), entry_at(&after, &path)], RepoPath::from_bytes(&path));
        for (lines, is_this_revisions) in put_back(repository, versions)? {
            let loss = Undone { path: path.clone(), lines };
            if (is_automatic && is_this_revisions || known.contains(&loss)) && !found.contains(&loss) {
                found.push(loss);
            }
            if found.len() == MOST_HUNKS {
                return Ok(found);
            }
        }
    }
    Ok(found)
}

/// The versions are: before and after the request, then before and after the revision. Gives each hunk that ends as
/// it began, and whether it was otherwise before the revision.
fn put_back(repository: &Repository, versions: [Option<Entry>; 4]) -> Result<Vec<(Vec<Text>, bool)>> {
    let text =
        |entry: Option<Entry>| entry.map_or(Some(Vec::new()), |it| Some(it.text(repository)?.content().to_vec()));
    let [Some(old), Some(new), Some(before), Some(after)] = versions.map(text) else {
        let [old, _, before, after] = versions;
        return Ok(Vec::from_iter((after == old).then(|| (Vec::new(), before != old))));
    };
    let (was_edited, is_edited) = (hunks(&old, &before)?, hunks(&old, &after)?);
    let [old_lines, new_lines] = [&old, &new].map(|text| Vec::from_iter(text.split(|&byte| byte == b'\n')));
    let shown =
        |sign: char, line: &[u8]| Text::escaped(&format!("{sign} {}", String::from_utf8_lossy(line).trim_end()));
    let describe = |Hunk { old, new }| {
        let was_there = near(&was_edited, &old).next().is_some();
        let (taken, put) =
            (old_lines[old].iter().map(|it| shown('-', it)), new_lines[new].iter().map(|it| shown('+', it)));
        (abridged(taken.chain(put).collect()), was_there)
    };
    Ok(hunks(&old, &new)?
        .into_iter()
        .filter(|hunk| near(&is_edited, &hunk.old).next().is_none())
        .map(describe)
        .collect())
}
