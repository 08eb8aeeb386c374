//! Three-way merges of trees, with no checkout.

use std::collections::BTreeSet;

use anyhow::Result;
use git2::{Index, IndexConflict, IndexEntry, MergeFileInput, MergeFileOptions, Repository, Tree};

use super::tree::{Change, Edits, Entry, as_path, difference, edit, entry_at};
use crate::run::{Conflict, Layer, Oid, RepoPath, Run, Span};

/// A path that did not merge cleanly, and what was left there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clash {
    pub path: RepoPath,
    pub what: &'static str,
}

pub struct Carried {
    /// With conflict markers in the files, if there are clashes.
    pub tree: Oid,
    pub clashes: Vec<Clash>,
}

/// Merges the layers onto `start`, in order. One that conflicts is left out, with all that depends on it.
pub fn merge_layers(
    repository: &Repository,
    start: Oid,
    layers: &[Layer],
    run: &Run,
) -> Result<Result<Oid, Vec<Conflict>>> {
    let mut merged = Overlay::new(repository, start)?;
    let (mut conflicts, mut left_out) = (Vec::new(), BTreeSet::new());
    for &Layer { subtask, span } in layers {
        if !left_out.is_empty()
            && run.subtasks[subtask].depends_on.iter().any(|dependency| left_out.contains(dependency))
        {
            left_out.insert(subtask);
        } else if !merged.take_if_untouched(span)? {
            let carried = three_way(repository, merged.write()?, span)?;
            if carried.clashes.is_empty() {
                merged = Overlay::new(repository, carried.tree)?;
            } else {
                left_out.insert(subtask);
                conflicts
                    .push(Conflict { subtask, paths: carried.clashes.into_iter().map(|clash| clash.path).collect() });
            }
        }
    }
    Ok(if conflicts.is_empty() { Ok(merged.write()?) } else { Err(conflicts) })
}

/// The change `span`, made to the tree `onto` instead of to its own base.
pub fn carry(repository: &Repository, onto: Oid, span: Span) -> Result<Carried> {
    if onto == span.base {
        return Ok(Carried { tree: span.tree, clashes: Vec::new() });
    }
    let mut merged = Overlay::new(repository, onto)?;
    if merged.take_if_untouched(span)? {
        return Ok(Carried { tree: merged.write()?, clashes: Vec::new() });
    }
    three_way(repository, onto, span)
}

/// A tree with edits that are not written yet, so that a thousand disjoint layers cost one write.
struct Overlay<'a> {
    repository: &'a Repository,
    tree: Tree<'a>,
    edits: Edits,
}

impl<'a> Overlay<'a> {
    fn new(repository: &'a Repository, tree: Oid) -> Result<Self> {
        Ok(Self { repository, tree: repository.find_tree(tree.into())?, edits: Edits::new() })
    }

    fn get(&self, path: &[u8]) -> Option<Entry> {
        self.edits.get(path).copied().unwrap_or_else(|| entry_at(&self.tree, path))
    }

    /// Takes the change if every file that it touches is here as it was there. Otherwise it needs a real merge.
    fn take_if_untouched(&mut self, span: Span) -> Result<bool> {
        let changes = difference(self.repository, span)?.files;
        let is_untouched =
            changes.iter().all(|change| self.get(&change.path) == change.old && self.has_room_for(change));
        if is_untouched {
            self.edits.extend(changes.into_iter().map(|change| (change.path, change.new)));
        }
        Ok(is_untouched)
    }

    /// A new file needs no file in the place of a folder above it, and no new folder in its own place.
    fn has_room_for(&self, change: &Change) -> bool {
        let path = &change.path;
        let as_folder = [&path[..], b"/"].concat();
        change.old.is_some()
            || memchr::memchr_iter(b'/', path).all(|slash| self.get(&path[..slash]).is_none_or(Entry::is_folder))
                && self.edits.range(as_folder.clone()..).next().is_none_or(|(next, _)| !next.starts_with(&as_folder))
    }

    fn write(&mut self) -> Result<Oid> {
        if !self.edits.is_empty() {
            let written = edit(self.repository, self.tree.id(), &std::mem::take(&mut self.edits))?;
            self.tree = self.repository.find_tree(written)?;
        }
        Ok(self.tree.id().into())
    }
}

fn three_way(repository: &Repository, onto: Oid, span: Span) -> Result<Carried> {
    let [base, ours, theirs] = [span.base, onto, span.tree].map(|tree| repository.find_tree(tree.into()));
    let mut index = repository.merge_trees(&base?, &ours?, &theirs?, None)?;
    let conflicts: Vec<IndexConflict> = index.conflicts()?.collect::<Result<_, _>>()?;
    let (mut clashes, mut leftovers) = (BTreeSet::new(), Vec::new());
    for conflict in conflicts {
        let Some(path) = [&conflict.their, &conflict.our, &conflict.ancestor].into_iter().flatten().next() else {
            continue;
        };
        let path = path.path.clone();
        index.conflict_remove(as_path(&path))?;
        let (entry, what) = leftover(repository, &conflict)?;
        clashes.insert(Clash { path: RepoPath::from_bytes(&path), what });
        leftovers.extend(entry.map(|entry| (path, entry)));
    }
    set_files_aside(&mut index, &mut leftovers)?;
    let clean = repository.find_tree(index.write_tree_to(repository)?)?;

    let mut edits = Edits::new();
    let taken: BTreeSet<_> = leftovers.iter().map(|(path, _)| path.clone()).collect();
    for (mut path, entry) in leftovers {
        let as_folder = [&path[..], b"/"].concat();
        let holds_leftovers = taken.range(as_folder.clone()..).next().is_some_and(|next| next.starts_with(&as_folder));
        if holds_leftovers || entry_at(&clean, &path).is_some_and(Entry::is_folder) {
            let shown = RepoPath::from_bytes(&path);
            clashes.retain(|clash| clash.path != shown);
            clashes.insert(Clash {
                path: shown,
                what: "a file on one side and a folder on the other; the file has `~file` added",
            });
            path.extend(b"~file");
        }
        edits.insert(path, Some(entry));
    }
    Ok(Carried { tree: edit(repository, clean.id(), &edits)?.into(), clashes: clashes.into_iter().collect() })
}

/// Takes out the files that stand where a conflicted path needs a folder, so that neither silently replaces the other.
fn set_files_aside(index: &mut Index, leftovers: &mut Vec<(Vec<u8>, Entry)>) -> Result<()> {
    let folders =
        leftovers.iter().flat_map(|(path, _)| memchr::memchr_iter(b'/', path).map(|slash| path[..slash].to_vec()));
    for folder in folders.collect::<BTreeSet<_>>() {
        if let Some(file) = index.get_path(as_path(&folder), 0) {
            index.remove_path(as_path(&folder))?;
            leftovers.push((folder, entry_of(&file)));
        }
    }
    Ok(())
}

fn entry_of(entry: &IndexEntry) -> Entry {
    Entry { oid: entry.id, mode: entry.mode as i32 }
}

/// What to leave at a conflicted path for its author to resolve.
fn leftover(repository: &Repository, conflict: &IndexConflict) -> Result<(Option<Entry>, &'static str)> {
    let [ancestor, base, work] =
        [&conflict.ancestor, &conflict.our, &conflict.their].map(|side| side.as_ref().map(entry_of));
    let (base, work) = match (base, work) {
        (Some(base), Some(work)) => (base, work),
        (Some(_), None) => {
            return Ok((
                base,
                "your work deletes or moves it, but the base has changed it; the base's version is there",
            ));
        }
        (None, Some(_)) => {
            return Ok((work, "your work has it, but the base deletes or moves it; your version is there"));
        }
        (None, None) => return Ok((None, "both sides moved or deleted it, in different ways")),
    };
    let text =
        |entry: Entry| repository.find_blob(entry.oid).ok().filter(|blob| entry.is_regular_file() && !blob.is_binary());
    let (Some(base_text), Some(work_text)) = (text(base), text(work)) else {
        return Ok((
            Some(work),
            "both sides changed it and it is not text; your version is there, and the base's is in HEAD",
        ));
    };
    let ancestor_text = ancestor.and_then(text);
    let mut inputs = [MergeFileInput::new(), MergeFileInput::new(), MergeFileInput::new()];
    inputs[0].content(ancestor_text.as_ref().map_or(b"", |blob| blob.content()));
    inputs[1].content(base_text.content());
    inputs[2].content(work_text.content());
    let mut options = MergeFileOptions::new();
    options.our_label("the base")?.their_label("your earlier work")?;
    let merged = git2::merge_file(&inputs[0], &inputs[1], &inputs[2], Some(&mut options))?;
    Ok((
        Some(Entry { oid: repository.blob(merged.content())?, mode: work.mode }),
        "both sides changed it; see the conflict markers",
    ))
}
