//! Saving a turn's work: the workspace's final files, whatever the agent did with git.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::{Context, Result};
use git2::{Index, ObjectType, Repository};

use super::lock::IndexLock;
use super::status::{Paths, survey};
use crate::git::Slot;
use crate::git::objects::lfs::{self, Pointer};
use crate::git::objects::tree::{Edits, Entry, SUBMODULE, as_path, edit, entry_at};
use crate::plan::InnerPath;
use crate::run::{Evidence, Failure, FailureReason, RepoPath, TreeId};
use crate::support::retry::Delays;

const ATTEMPTS: usize = 3;

#[derive(Clone, Debug)]
pub struct CommitRules {
    /// An unowned `index.lock` is deleted once it is this old.
    pub stale_lock: Duration,
    pub max_new_bytes: u64,
    /// New files at or below these paths are left out, unless the path is a tracked folder.
    pub never: Vec<InnerPath>,
    /// Whether the agent was confined to the workspace.
    pub confined: bool,
}

/// A failed commit is a failure, never "no changes".
pub type Snapshot = Result<TreeId, Failure>;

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

    /// The index on disk stays as it was checked out, so the next job here finds these files stale.
    fn write_tree(&self, rules: &CommitRules) -> Result<Snapshot> {
        let repository = self.repository()?;
        let (mut index, start) = (repository.index()?, repository.find_tree(self.checkout.tree.into())?);
        let mut found = survey(&self.files(), &index)?;
        found.changed.retain(|path| !self.is_as_setup_left_it(path));
        found.missing.retain(|path| !self.is_as_setup_left_it(path));

        // The outermost submodule that holds the path. One whose folder is gone has been removed.
        let submodule_of = |path: &[u8]| {
            let mut above = memchr::memchr_iter(b'/', path).map(|slash| &path[..slash]);
            above.find(|folder| entry_at(&start, folder).is_some_and(|it| it.mode == SUBMODULE)).map(<[u8]>::to_vec)
        };
        let is_tracked_folder = |path: &str| entry_at(&start, path.as_bytes()).is_some_and(Entry::is_folder);
        let never: Vec<_> = rules.never.iter().map(InnerPath::as_str).filter(|it| !is_tracked_folder(it)).collect();
        let is_left_out = |path: &[u8]| {
            self.planted.contains(path)
                || self.is_kept_by_name(path)
                || never.iter().any(|never| as_path(path).starts_with(never))
                || submodule_of(path.strip_suffix(b"/").unwrap_or(path)).is_some()
        };
        let mut present = [found.changed, self.sort_strays(found.strays, is_left_out)?.files].concat();
        self.drop_what_was_brought(&mut present, &index);
        if let Some(largest) = self.over_limit(&repository, &index, &present, rules.max_new_bytes)? {
            let (limit, path) = (rules.max_new_bytes >> 20, RepoPath::from_bytes(largest));
            let error = format!("the turn adds more than the limit of {limit} MiB; the largest new file is {path}");
            return Ok(Err(Failure::new(FailureReason::TooLarge, error)));
        }

        let mut edits = Edits::new();
        for (path, is_there) in
            found.missing.into_iter().map(|it| (it, false)).chain(present.into_iter().map(|it| (it, true)))
        {
            let before = index.get_path(as_path(&path), 0).as_ref().map(Entry::in_index);
            let saved = is_there.then(|| self.save(&repository, &mut index, &path)).transpose();
            let saved = saved.with_context(|| format!("cannot save {}", RepoPath::from_bytes(&path)))?;
            match submodule_of(&path) {
                None => drop(edits.insert(path, saved)),
                Some(_) if saved == before => {}
                Some(folder) if self.files().join(as_path(&folder)).symlink_metadata().is_ok_and(|it| it.is_dir()) => {
                    let [path, folder] = [path, folder].map(|path| RepoPath::from_bytes(&path));
                    let error = format!(
                        "{path} was changed, but it belongs to the submodule {folder}, which is another repository; leave its files as they are"
                    );
                    return Ok(Err(Failure::new(FailureReason::AgentError, error)));
                }
                Some(folder) => drop(edits.insert(folder, None)),
            }
        }
        Ok(Ok(edit(&repository, start.id(), &edits)?.into()))
    }

    /// The checked-out tree, with the contents that the job has given to any of these files.
    pub fn with_rewrites_of(&self, paths: &HashSet<RepoPath>) -> Result<TreeId> {
        let repository = self.repository()?;
        let (mut index, start) = (repository.index()?, repository.find_tree(self.checkout.tree.into())?);
        let mut edits = Edits::new();
        for path in survey(&self.files(), &index)?.changed {
            let is_wanted = paths.contains(&RepoPath::from_bytes(&path)) && !self.is_as_setup_left_it(&path);
            if let Some(before) = entry_at(&start, &path).filter(|_| is_wanted) {
                let Entry { oid, .. } = self.save(&repository, &mut index, &path)?;
                edits.insert(path, Some(Entry { oid, ..before }));
            }
        }
        Ok(edit(&repository, start.id(), &edits)?.into())
    }

    fn is_as_setup_left_it(&self, path: &[u8]) -> bool {
        self.planted_edits.get(path).is_some_and(|left| *left == self.stamp(path))
    }

    /// Stores the file as its attributes ask.
    fn save(&self, repository: &Repository, index: &mut Index, path: &[u8]) -> Result<Entry> {
        let file = self.files().join(as_path(path));
        let found = file.symlink_metadata()?;
        let mode = found.permissions().mode();
        if found.is_file() && mode & 0o400 == 0 {
            fs::set_permissions(&file, fs::Permissions::from_mode(mode | 0o400))?;
        }
        if found.is_file() && lfs::applies_to(repository, path)? {
            let oid = repository.blob(&lfs::stand_in(&self.cache.store(), &file)?)?;
            return Ok(Entry { oid, mode: if mode & 0o100 == 0 { 0o100_644 } else { 0o100_755 } });
        }
        index.add_path(as_path(path))?;
        index.get_path(as_path(path), 0).as_ref().map(Entry::in_index).context("git did not take it")
    }

    /// The largest of the new contents, if together they are over the limit. A file that only moved adds nothing.
    fn over_limit<'a>(
        &self,
        repository: &Repository,
        index: &Index,
        present: &'a Paths,
        limit: u64,
    ) -> Result<Option<&'a [u8]>> {
        let file = |path: &[u8]| self.files().join(as_path(path));
        let size =
            |path: &'a Vec<u8>| Some((file(path).symlink_metadata().ok().filter(|it| it.is_file())?.len(), &path[..]));
        let mut sizes: Vec<_> = present.iter().filter_map(size).collect();
        let is_over = |sizes: &[(u64, &[u8])]| sizes.iter().fold(0, |sum: u64, it| sum.saturating_add(it.0)) > limit;
        if is_over(&sizes) {
            let (objects, tracked_sizes) =
                (repository.odb()?, index.iter().map(|it| it.file_size).collect::<HashSet<_>>());
            let is_known = |path: &[u8]| -> Result<bool> {
                Ok(if lfs::applies_to(repository, path)? {
                    Pointer::to(fs::File::open(file(path))?)?.content(&self.cache.store()).exists()
                } else {
                    objects.exists(git2::Oid::hash_file(ObjectType::Blob, file(path))?)
                })
            };
            // Sizes first, and a cap, so that the refusal is quick. The index keeps a size's low 32 bits.
            let may_be_known = |size: u64| tracked_sizes.contains(&(size as u32)) && size < 64 << 30;
            sizes.retain(|&(size, path)| !(may_be_known(size) && is_known(path).unwrap_or(false)));
        }
        Ok(sizes.iter().max().map(|&(_, path)| path).filter(|_| is_over(&sizes)))
    }
}
