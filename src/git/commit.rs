//! Saving a turn's work: the workspace's final files, whatever the agent did with git.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use git2::{Delta, DiffOptions, Index, ObjectType, Repository};

use super::Slot;
use super::lock::IndexLock;
use super::slot::scan;
use super::tree::as_path;
use crate::home::remove;
use crate::plan::InnerPath;
use crate::retry::Delays;
use crate::run::{Evidence, Failure, FailureReason, Oid};

const ATTEMPTS: usize = 3;

#[derive(Clone, Debug)]
pub struct CommitRules {
    /// An unowned `index.lock` is deleted once it is this old.
    pub stale_lock: Duration,
    pub max_new_bytes: u64,
    /// New files at or below these paths are left out.
    pub never: Vec<InnerPath>,
    /// Whether the agent was confined to the workspace.
    pub confined: bool,
}

/// A failed commit is a failure, never "no changes".
pub type Snapshot = Result<Oid, Failure>;

impl Slot {
    pub fn commit(&self, rules: &CommitRules) -> Snapshot {
        let lock = IndexLock::of(&self.files(), rules.confined);
        let mut delays = Delays::new(Duration::from_millis(100), Duration::from_secs(1));
        let mut attempts = Vec::new();
        loop {
            let error = match lock.hold().and_then(|_held| self.write_tree(rules)) {
                Ok(snapshot) => return snapshot,
                Err(error) => error,
            };
            if attempts.len() + 1 == ATTEMPTS {
                attempts.push(lock.inspect());
                let evidence = Evidence { error: (&error).into(), attempts };
                return Err(Failure { reason: FailureReason::CommitFailed, evidence });
            }
            attempts.push(lock.clear_if_stale(rules.stale_lock));
            std::thread::sleep(delays.next_delay());
        }
    }

    fn write_tree(&self, rules: &CommitRules) -> Result<Snapshot> {
        let (repository, files) = (self.repository()?, self.files());
        let mut index = repository.index()?;
        let changes = self.changes(&repository, &index, rules)?;
        let (gone, present): (Vec<_>, Vec<_>) = changes.iter().partition(|(_, status)| *status == Delta::Deleted);

        if let Some((largest, _)) = over_limit(&repository, &files, &present, rules.max_new_bytes)? {
            let (limit, path) = (rules.max_new_bytes >> 20, largest.escape_ascii());
            let error = format!("the turn adds more than the limit of {limit} MiB; the largest new file is {path}");
            return Ok(Err(Failure::new(FailureReason::TooLarge, error)));
        }
        gone.iter().try_for_each(|(path, _)| index.remove_path(as_path(path)))?;
        present.iter().try_for_each(|(path, _)| index.add_path(as_path(path)))?;
        let tree = index.write_tree()?;
        index.write()?;
        Ok(Ok(tree.into()))
    }

    fn changes(&self, repository: &Repository, index: &Index, rules: &CommitRules) -> Result<Vec<(Vec<u8>, Delta)>> {
        let is_left_out = |path: &[u8]| {
            self.planted.contains(path)
                || memchr::memchr_iter(b'/', path).any(|slash| self.planted.contains(&path[..=slash]))
                || rules.never.iter().any(|never| as_path(path).starts_with(never.as_str()))
        };
        loop {
            let mut changes = scan(repository, index, DiffOptions::new().recurse_untracked_dirs(true))?;
            changes.retain(|(path, status)| *status != Delta::Untracked || !is_left_out(path));
            if let Some((path, _)) = changes.iter().find(|(_, status)| *status == Delta::Unreadable) {
                bail!("{} cannot be read", path.escape_ascii());
            }
            // libgit2 stops at a folder with a `.git` of its own, as project generators make. Its files are work too.
            let nested = changes.iter().filter(|(path, _)| path.ends_with(b"/"));
            let nested: Vec<_> = nested.map(|(path, _)| self.files().join(as_path(path)).join(".git")).collect();
            if !nested.iter().any(|git| git.symlink_metadata().is_ok()) {
                changes.retain(|(path, _)| !path.ends_with(b"/"));
                return Ok(changes);
            }
            nested.iter().try_for_each(|git| remove(git))?;
        }
    }
}

/// The largest of the new contents, if together they are over the limit. A file that only moved adds nothing.
fn over_limit<'a>(
    repository: &Repository,
    files: &Path,
    present: &[&'a (Vec<u8>, Delta)],
    limit: u64,
) -> Result<Option<(&'a [u8], u64)>> {
    let size = |(path, _): &&'a (Vec<u8>, Delta)| {
        let found = files.join(as_path(path)).symlink_metadata().ok().filter(|found| found.is_file())?;
        Some((&path[..], found.len()))
    };
    let mut sizes: Vec<_> = present.iter().filter_map(size).collect();
    let total = |sizes: &[(&[u8], u64)]| sizes.iter().map(|(_, size)| size).sum::<u64>();
    if total(&sizes) > limit && total(&sizes) < limit.saturating_mul(16) {
        let store = repository.odb()?;
        let is_known = |path: &[u8]| {
            git2::Oid::hash_file(ObjectType::Blob, files.join(as_path(path))).is_ok_and(|oid| store.exists(oid))
        };
        sizes.retain(|(path, _)| !is_known(path));
    }
    Ok(sizes.iter().copied().max_by_key(|(_, size)| *size).filter(|_| total(&sizes) > limit))
}
