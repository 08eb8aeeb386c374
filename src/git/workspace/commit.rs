//! Saving a turn's work: what `git add -A` would stage, less what the workspace was given.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::{Context, Result};
use git2::{Index, ObjectType, Repository};
use serde::{Deserialize, Serialize};

use super::choice::{Chosen, submodule_of};
use super::lock::IndexLock;
use super::status::{Paths, survey};
use crate::git::Slot;
use crate::git::objects::attributes::refusal;
use crate::git::objects::lfs::{self, Pointer};
use crate::git::objects::tree::{Edits, Entry, as_path, difference, edit, entry_at, tree_of};
use crate::plan::InnerPath;
use crate::run::{Evidence, Failure, FailureReason, RepoPath, Span, TreeId};
use crate::support::retry::Delays;

const ATTEMPTS: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitRules {
    /// An unowned `index.lock` is deleted once it is this old.
    pub stale_lock: Duration,
    pub max_new_bytes: u64,
    /// New files at or below these paths are left out, unless the path is a tracked folder.
    pub never: Vec<InnerPath>,
    /// The filters, beside LFS, whose files may be committed as they are.
    pub plain_filters: Vec<String>,
    /// Whether the agent was confined to the workspace.
    pub confined: bool,
}

/// A turn's files, as far as they can be work.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: TreeId,
    /// Why they cannot count as finished. A failed commit is a failure, never "no changes".
    pub failure: Option<Failure>,
    /// Files that the agent wrote, and that are not in the tree.
    pub left_out: Vec<RepoPath>,
    /// It has left a `git stash`, which is no part of the tree either.
    pub has_stash: bool,
}

impl Slot {
    pub fn commit(&self, rules: &CommitRules, is_finished: bool) -> Snapshot {
        let lock = IndexLock::of(&self.files(), rules.confined);
        let mut delays = Delays::new(Duration::from_millis(100), Duration::from_secs(1));
        let mut attempts = Vec::new();
        let snapshot = loop {
            let error = match lock.hold().and_then(|_held| self.write_tree(rules)) {
                Ok(snapshot) => break snapshot,
                Err(error) => error,
            };
            if attempts.len() + 1 == ATTEMPTS {
                attempts.push(lock.inspect());
                let evidence = Evidence { error: (&error).into(), attempts };
                let failure = Some(Failure { reason: FailureReason::CommitFailed, evidence });
                // Files that some git may be halfway through changing are no result, but the next try can go on from them.
                let (tree, left_out) =
                    self.write_tree(rules).map_or((self.checkout.tree, Vec::new()), |it| (it.tree, it.left_out));
                break Snapshot { tree, failure, left_out, has_stash: self.has_stash() };
            }
            attempts.push(lock.clear_if_stale(rules.stale_lock));
            std::thread::sleep(delays.next_delay());
        };
        let snapshot = if is_finished { snapshot } else { self.as_draft(snapshot) };
        self.put_by(&snapshot);
        snapshot
    }

    /// A turn that was cut off may have been between `git stash` and `git stash pop`, or have had all its files deleted
    /// to keep the disk from filling. Neither takes back the work that it was given.
    pub(super) fn as_draft(&self, snapshot: Snapshot) -> Snapshot {
        let with_given_work = || -> Result<TreeId> {
            let repository = self.repository()?;
            let base = tree_of(&repository, self.checkout.head)?;
            let changes = |tree| Ok::<_, anyhow::Error>(difference(&repository, Span { base, tree })?.files);
            let still_changed: HashSet<_> = changes(snapshot.tree)?.into_iter().map(|change| change.path).collect();
            let gone = changes(self.checkout.tree)?.into_iter().filter(|change| !still_changed.contains(&change.path));
            Ok(edit(&repository, snapshot.tree.into(), &gone.map(|change| (change.path, change.new)).collect())?.into())
        };
        let tree = if fs::read_dir(self.files()).is_ok_and(|mut items| items.next().is_none()) {
            self.checkout.tree
        } else if snapshot.has_stash {
            with_given_work().unwrap_or(snapshot.tree)
        } else {
            snapshot.tree
        };
        Snapshot { tree, ..snapshot }
    }

    /// The index on disk stays as it was checked out, so the next job here finds these files stale.
    pub(super) fn write_tree(&self, rules: &CommitRules) -> Result<Snapshot> {
        let repository = self.repository()?;
        let (mut index, start) = (repository.index()?, repository.find_tree(self.checkout.tree.into())?);
        let Chosen { mut present, gone, modes, mut left_out } = self.choose(&repository, &index, &start, rules)?;
        let mut failure = None;
        let mut refuse = |reason, paths: &[Vec<u8>], error: String| {
            left_out.extend(paths.iter().map(|path| RepoPath::from_bytes(path)));
            failure.get_or_insert_with(|| Failure::new(reason, error));
        };

        let excess = self.over_limit(&repository, &index, &present, rules.max_new_bytes)?;
        if let Some(largest) = excess.first() {
            let (limit, path) = (rules.max_new_bytes >> 20, RepoPath::from_bytes(largest));
            let error = format!("the turn adds more than the limit of {limit} MiB; the largest new file is {path}");
            refuse(FailureReason::TooLarge, &excess, error);
            let excess: HashSet<_> = excess.into_iter().collect();
            present.retain(|path| !excess.contains(path));
        }

        let mut edits = Edits::new();
        for (path, is_there) in gone.into_iter().map(|it| (it, false)).chain(present.into_iter().map(|it| (it, true))) {
            let before = index.get_path(as_path(&path), 0).as_ref().map(Entry::in_index);
            let saved = is_there.then(|| self.save(&repository, &mut index, &path)).transpose();
            let saved = saved.with_context(|| format!("cannot save {}", RepoPath::from_bytes(&path)))?;
            match submodule_of(&start, &path) {
                None => drop(edits.insert(path, saved)),
                Some(_) if saved == before => {}
                Some(folder) if self.files().join(as_path(&folder)).symlink_metadata().is_ok_and(|it| it.is_dir()) => {
                    let [file, folder] = [&path, &folder].map(|path| RepoPath::from_bytes(path));
                    let error = format!(
                        "{file} was changed, but it belongs to the submodule {folder}, which is another repository; leave its files as they are"
                    );
                    refuse(FailureReason::AgentError, &[path], error);
                }
                Some(folder) => drop(edits.insert(folder, None)),
            }
        }
        for (path, mode) in modes {
            let entry = edits.get(&path).copied().unwrap_or_else(|| entry_at(&start, &path));
            edits.extend(entry.filter(|it| it.is_regular_file()).map(|it| (path, Some(Entry { mode, ..it }))));
        }

        let mut tree = edit(&repository, start.id(), &edits)?.into();
        let store = Repository::open_bare(self.cache.store())?;
        let in_clear = self.cache.unfiltered(&store, Span { base: self.checkout.tree, tree }, &rules.plain_filters)?;
        if let Some(error) = refusal(&in_clear) {
            edits.retain(|path, _| !in_clear.contains_key(path));
            tree = edit(&repository, start.id(), &edits)?.into();
            refuse(FailureReason::AgentError, &in_clear.into_keys().collect::<Paths>(), error);
        }
        Ok(Snapshot { tree, failure, left_out, has_stash: self.has_stash() })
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

    /// The new contents that must go for the rest to be within the limit, largest first. A file that only moved adds nothing.
    fn over_limit<'a>(&self, repository: &Repository, index: &Index, present: &'a Paths, limit: u64) -> Result<Paths> {
        let file = |path: &[u8]| self.files().join(as_path(path));
        let size =
            |path: &'a Vec<u8>| Some((file(path).symlink_metadata().ok().filter(|it| it.is_file())?.len(), &path[..]));
        let mut sizes: Vec<_> = present.iter().filter_map(size).collect();
        if sizes.iter().fold(0, |sum: u64, it| sum.saturating_add(it.0)) > limit {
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
        sizes.sort_unstable();
        let mut room = Some(limit);
        sizes.retain(|&(size, _)| {
            room = room.and_then(|room| room.checked_sub(size));
            room.is_none()
        });
        Ok(sizes.into_iter().rev().map(|(_, path)| path.to_vec()).collect())
    }
}
