//! Small packs of just the objects that are new.

use std::collections::BTreeSet;

use anyhow::Result;
use git2::{Buf, Repository};

use super::lfs::contents_for;
use super::tree::{SUBMODULE, difference};
use crate::run::{CommitId, Layer, Span};

/// The objects that `spans` add to their bases, less those that the `known` layers add. Empty if there are none.
pub fn pack_spans(repository: &Repository, spans: &[Span], known: &[Layer]) -> Result<Vec<u8>> {
    let wanted = objects(repository, spans)?;
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let known: Vec<_> = known.iter().map(|layer| layer.span).collect();
    let new = &wanted - &objects(repository, &known)?;
    if new.is_empty() { Ok(Vec::new()) } else { pack(repository, &new | &contents_for(repository, &new)?) }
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
    pack(repository, &commits | &objects(repository, &spans)?)
}

fn objects(repository: &Repository, spans: &[Span]) -> Result<BTreeSet<git2::Oid>> {
    let mut objects = BTreeSet::new();
    for &span in spans {
        let found = difference(repository, span)?;
        objects.extend(found.new_trees);
        objects.extend(
            found.files.iter().filter_map(|change| change.new).filter(|new| new.mode != SUBMODULE).map(|new| new.oid),
        );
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
