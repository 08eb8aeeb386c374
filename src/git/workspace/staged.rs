//! What a job has told its own git: which files to track or not, their modes, and what to ignore.
//!
//! This is read as data, once the job's processes have ended. No link is followed, and git is never run there.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use git2::{Index, IndexEntry, IndexEntryExtendedFlag, IndexEntryFlag, Tree};

use super::job_repository::MARK;
use super::status::{Paths, Survey};
use super::untracked::is_git;
use crate::git::Slot;
use crate::git::objects::tree::{Entry, PLAIN_FILE, SUBMODULE, as_path, entry_at};

const LARGEST_INDEX: u64 = 256 << 20;
const LARGEST_EXCLUDES: u64 = 1 << 20;

/// How the job's index differs from the one that it was given.
#[derive(Default)]
pub(super) struct Staged {
    /// Each is a file or a link in the workspace.
    pub added: Paths,
    /// As by `git rm --cached`.
    pub untracked: Paths,
    /// As by `git update-index --chmod`.
    pub modes: HashMap<Vec<u8>, i32>,
    /// Git is not to look at these, as in a sparse checkout.
    pub overlooked: HashSet<Vec<u8>>,
}

impl Slot {
    /// `given` is the index that was checked out, and `head` the tree that git showed it against.
    pub(super) fn staged(&self, given: &Index, head: &Tree, found: &Survey) -> Result<Staged> {
        // What a new repository lacks was never taken out of it.
        let is_the_given_one = self.in_git_folder(MARK, 0).is_some();
        if is_the_given_one {
            let excludes = self.in_git_folder("info/exclude", LARGEST_EXCLUDES).and_then(|file| fs::read(file).ok());
            self.set_excludes(&excludes.unwrap_or_default())?;
        }
        let mut staged = Staged::default();
        let is_news = |file: &PathBuf| fs::read(file).ok() != fs::read(self.folder.join("git/index")).ok();
        let file = self.in_git_folder("index", LARGEST_INDEX).filter(is_news);
        let Some(index) = file.and_then(|file| Index::open(&file).ok()) else { return Ok(staged) };

        let mut unseen: HashMap<_, _> =
            given.iter().map(|entry| (entry.path.clone(), Entry::in_index(&entry))).collect();
        let (changed, missing): (HashSet<_>, HashSet<_>) =
            (found.changed.iter().collect(), found.missing.iter().collect());
        let moved: HashSet<_> =
            missing.iter().filter_map(|path| unseen.get(*path)).map(|it| (it.oid, it.mode)).collect();
        let mut entries: Vec<_> = index.iter().filter(|entry| entry.mode as i32 != SUBMODULE).collect();
        // A file that is in conflict is there up to three times.
        entries.dedup_by(|one, other| one.path == other.path);
        for entry in entries {
            let (now, before) = (Entry::in_index(&entry), unseen.remove(&entry.path));
            if before.is_none() && !self.holds_file(&entry.path) {
                continue;
            }
            // `git reset` leaves entries that were made from no file, and a later `chmod` must win over those.
            let is_chosen = now.is_regular_file()
                && entry.mtime.seconds() != 0
                && now.mode != before.map_or(PLAIN_FILE, |before| before.mode)
                && match before {
                    Some(_) if !changed.contains(&entry.path) => true,
                    Some(_) => entry_at(head, &entry.path).is_none_or(|committed| committed.mode != now.mode),
                    None => !moved.contains(&(now.oid, now.mode)),
                };
            staged.modes.extend(is_chosen.then(|| (entry.path.clone(), now.mode)));
            if before.is_none() {
                staged.added.push(entry.path);
            } else if before == Some(now) && is_overlooked(&entry) {
                staged.overlooked.insert(entry.path);
            }
        }
        unseen.retain(|path, entry| is_the_given_one && entry.mode != SUBMODULE && !missing.contains(path));
        staged.untracked.extend(unseen.into_keys());
        Ok(staged)
    }

    pub(super) fn has_stash(&self) -> bool {
        self.in_git_folder("refs/stash", u64::MAX).is_some()
    }

    fn in_git_folder(&self, name: &str, largest: u64) -> Option<PathBuf> {
        let path = format!(".git/{name}");
        let file = self.files().join(&path);
        let is_small = || file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= largest);
        (self.has_folders_above(path.as_bytes()) && is_small()).then_some(file)
    }

    /// For a path that the job may have made up.
    fn holds_file(&self, path: &[u8]) -> bool {
        path.split(|&byte| byte == b'/').all(|part| !matches!(part, b"" | b"." | b"..") && !is_git(part))
            && self.has_folders_above(path)
            && self.files().join(as_path(path)).symlink_metadata().is_ok_and(|it| it.is_file() || it.is_symlink())
    }

    fn has_folders_above(&self, path: &[u8]) -> bool {
        let mut above = memchr::memchr_iter(b'/', path).map(|slash| self.files().join(as_path(&path[..slash])));
        above.all(|folder| folder.symlink_metadata().is_ok_and(|found| found.is_dir()))
    }
}

fn is_overlooked(entry: &IndexEntry) -> bool {
    IndexEntryFlag::from_bits_truncate(entry.flags).is_valid()
        || IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended).is_skip_worktree()
}
