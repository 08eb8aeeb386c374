//! Small packs of just the objects that are new.

use std::collections::BTreeSet;

use anyhow::Result;
use git2::{Buf, ObjectType, Repository};

use super::lfs::contents_for;
use super::tree::{Difference, Entry, SUBMODULE, difference};
use crate::run::{CommitId, Layer, Span};

/// Of what a change replaces, no more than this is packed with it.
const MOST_OLD_BYTES: usize = 16 << 20;

/// The objects that `spans` add to their bases, less those of the `known` layers. Empty if there are none.
///
/// What they replace comes too, and the commit `root`. The change can then be read and carried even if that commit is
/// later rewritten away.
pub fn pack_spans(repository: &Repository, root: CommitId, spans: &[Span], known: &[Layer]) -> Result<Vec<u8>> {
    let wanted = objects(repository, spans)?;
    if wanted.new.is_empty() {
        return Ok(Vec::new());
    }
    let known = objects(repository, &known.iter().map(|layer| layer.span).collect::<Vec<_>>())?;
    let (new, old) = (&wanted.new - &known.new, &(&wanted.old - &known.old) - &known.new);
    if new.is_empty() {
        return Ok(Vec::new());
    }
    let (database, mut room) = (repository.odb()?, MOST_OLD_BYTES);
    let sized = old.into_iter().filter_map(|oid| Some((database.read_header(oid).ok()?, oid)));
    let mut old: Vec<_> = sized.map(|((size, kind), oid)| (kind != ObjectType::Tree, size, oid)).collect();
    old.sort_unstable();
    let fitting = old.into_iter().map_while(|(_, size, oid)| {
        room = room.checked_sub(size)?;
        Some(oid)
    });
    let contents = contents_for(repository, &new)?;
    pack(repository, new.into_iter().chain(contents).chain(fitting).chain([root.into()]).collect())
}

/// All that a clone which has `base` needs for `tip`, a line of commits on top of it.
pub fn pack_commits(repository: &Repository, base: CommitId, tip: CommitId) -> Result<Vec<u8>> {
    let (mut commits, mut spans) = (BTreeSet::new(), Vec::new());
    let mut commit = repository.find_commit(tip.into())?;
    while commit.id() != base.into() {
        let parent = commit.parent(0)?;
        commits.insert(commit.id());
        spans.push(Span { base: parent.tree_id().into(), tree: commit.tree_id().into() });
        commit = parent;
    }
    pack(repository, &commits | &objects(repository, &spans)?.new)
}

#[derive(Default)]
struct Objects {
    old: BTreeSet<git2::Oid>,
    new: BTreeSet<git2::Oid>,
}

fn objects(repository: &Repository, spans: &[Span]) -> Result<Objects> {
    let mut objects = Objects::default();
    let blob = |entry: Option<Entry>| entry.filter(|entry| entry.mode != SUBMODULE).map(|entry| entry.oid);
    for &span in spans {
        let Difference { files, old_trees, new_trees, .. } = difference(repository, span)?;
        objects.old.extend(files.iter().filter_map(|change| blob(change.old)).chain(old_trees));
        objects.new.extend(files.iter().filter_map(|change| blob(change.new)).chain(new_trees));
    }
    Ok(objects)
}

fn pack(repository: &Repository, objects: BTreeSet<git2::Oid>) -> Result<Vec<u8>> {
    let mut builder = repository.packbuilder()?;
    objects.into_iter().try_for_each(|oid| builder.insert_object(oid, None))?;
    let mut bytes = Buf::new();
    builder.write_buf(&mut bytes)?;
    Ok(bytes.to_vec())
}
