//! The commits that a round is delivered as, made afresh so that they hold nothing but the approved content.

use std::collections::HashMap;

use anyhow::Result;
use git2::{Delta, Diff, DiffOptions, Index, IndexEntry, IndexTime, Patch, Repository, Signature};

use super::tree::{Edits, Entry, difference, edit, tree_of};
use crate::plan::History;
use crate::run::{CommitId, Round, Run, Span, TreeId};

pub const COMMITTER_EMAIL: &str = "reconvene@localhost";

/// Commits `tree` on top of `parent`, and returns the tip. The same arguments give the same commits on any worker.
pub fn round_commits(
    repository: &Repository,
    run: &Run,
    round: &Round,
    parent: CommitId,
    tree: TreeId,
) -> Result<CommitId> {
    let mut tip = repository.find_commit(parent.into())?;
    let changes = difference(repository, Span { base: tip.tree_id().into(), tree })?.files;
    let mut groups = Vec::new();
    let mut last_author = HashMap::new();
    if run.config.delivery.history == History::Subtasks {
        for (subtask, work) in round.included.iter().filter(|(_, work)| !work.files.is_empty()) {
            last_author
                .extend(difference(repository, work.span)?.files.into_iter().map(|change| (change.path, groups.len())));
            groups.push((run.definition(*subtask).title(), format!("{} (Reconvene)", work.author), Edits::new()));
        }
    }
    if groups.is_empty() {
        groups.push((run.submission.goal.headline(200), "Reconvene".to_owned(), Edits::new()));
    }
    for change in changes {
        // A path has no author when a merge followed a rename to it.
        let group = last_author.get(&change.path).copied().unwrap_or(groups.len() - 1);
        groups[group].2.insert(change.path, change.new);
    }
    groups.retain(|(_, _, edits)| !edits.is_empty());

    let time = git2::Time::new(round.created_at.timestamp().max(tip.time().seconds()), 0);
    let committer = Signature::new("Reconvene", COMMITTER_EMAIL, &time)?;
    for (place, (title, author, edits)) in groups.iter().enumerate() {
        let next = if place + 1 == groups.len() { tree.into() } else { edit(repository, tip.tree_id(), edits)? };
        if next != tip.tree_id() {
            let message = format!("{title}\n\nReconvene-Run: {}\n", run.id);
            let author = Signature::new(author, COMMITTER_EMAIL, &time)?;
            let commit =
                repository.commit(None, &author, &committer, &message, &repository.find_tree(next)?, &[&tip])?;
            tip = repository.find_commit(commit)?;
        }
    }
    Ok(tip.id().into())
}

/// A commit for a workspace's `HEAD`, so that git makes sense there. It never leaves this worker.
pub fn stand_in_commit(repository: &Repository, parent: CommitId, tree: TreeId, message: &str) -> Result<CommitId> {
    if tree_of(repository, parent)? == tree {
        return Ok(parent);
    }
    let parent = repository.find_commit(parent.into())?;
    let signature = Signature::new("Reconvene", COMMITTER_EMAIL, &parent.time())?;
    Ok(repository
        .commit(None, &signature, &signature, message, &repository.find_tree(tree.into())?, &[&parent])?
        .into())
}

/// The change, with renames found. libgit2 is given only the files that differ, since it would walk both trees whole.
pub fn compare<'a>(repository: &'a Repository, span: Span, options: &mut DiffOptions) -> Result<Diff<'a>> {
    let (mut old, mut new) = (Index::new()?, Index::new()?);
    for change in difference(repository, span)?.files {
        change.old.map(|entry| old.add(&listed(&change.path, entry))).transpose()?;
        change.new.map(|entry| new.add(&listed(&change.path, entry))).transpose()?;
    }
    let mut diff = repository.diff_index_to_index(&old, &new, Some(options))?;
    diff.find_similar(None)?;
    Ok(diff)
}

fn listed(path: &[u8], Entry { oid, mode }: Entry) -> IndexEntry {
    let (never, path) = (IndexTime::new(0, 0), path.to_vec());
    let (dev, ino, uid, gid, file_size, flags, flags_extended) = Default::default();
    IndexEntry {
        ctime: never,
        mtime: never,
        dev,
        ino,
        mode: mode as u32,
        uid,
        gid,
        file_size,
        id: oid,
        flags,
        flags_extended,
        path,
    }
}

/// The change as a patch.
pub fn diff(repository: &Repository, span: Span) -> Result<Vec<u8>> {
    let diff = compare(repository, span, &mut DiffOptions::new())?;
    // Where a file becomes a link, libgit2 has the addition first, and `git apply` needs the deletion first.
    let mut deltas: Vec<_> = diff.deltas().enumerate().collect();
    deltas.sort_by_key(|(_, delta)| (delta.new_file().path_bytes(), delta.status() != Delta::Deleted));
    let mut text = Vec::new();
    for (index, _) in deltas {
        if let Some(mut patch) = Patch::from_diff(&diff, index)? {
            text.extend_from_slice(&patch.to_buf()?);
        }
    }
    Ok(text)
}
