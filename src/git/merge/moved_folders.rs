//! A file added to a folder that the other side has moved. Git calls that a conflict, and libgit2 does not notice.

use anyhow::Result;
use git2::{Delta, DiffFindOptions, Repository, Tree};

use crate::git::objects::tree::{Entry, difference, entry_at, parent};
use crate::run::Span;

/// The files that `adding` has and `base` lacks, directly in a folder that `moving` has moved away.
pub(crate) fn left_behind(repository: &Repository, base: &Tree, moving: &Tree, adding: &Tree) -> Result<Vec<Vec<u8>>> {
    let has_folder = |tree, folder: &[u8]| entry_at(tree, folder).is_some_and(Entry::is_folder);
    let changes = difference(repository, Span { base: base.id().into(), tree: adding.id().into() })?.files;
    let mut added: Vec<_> = changes.into_iter().filter(|change| change.old.is_none()).map(|it| it.path).collect();
    added.retain(|path| parent(path).is_some_and(|folder| has_folder(base, folder) && !has_folder(moving, folder)));
    if added.is_empty() {
        return Ok(added);
    }

    let mut diff = repository.diff_tree_to_tree(Some(base), Some(moving), None)?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true).rename_limit(7_000)))?;
    let mut moved = std::collections::HashSet::new();
    for delta in diff.deltas().filter(|delta| delta.status() == Delta::Renamed) {
        let (mut from, mut to) =
            (delta.old_file().path_bytes().and_then(parent), delta.new_file().path_bytes().and_then(parent));
        // `a/x/file` to `b/x/file` moves `a` as well as `a/x`.
        while let Some(folder) = from {
            moved.insert(folder);
            let Some(other) = to.filter(|other| last_part(other) == last_part(folder)) else { break };
            (from, to) = (parent(folder), parent(other));
        }
    }
    added.retain(|path| parent(path).is_some_and(|folder| moved.contains(folder)));
    Ok(added)
}

fn last_part(path: &[u8]) -> &[u8] {
    &path[parent(path).map_or(0, |folder| folder.len() + 1)..]
}
