//! A pooled workspace, reused by checking out only the difference.
//!
//! `files/` is the job's, with a `.git` that is made anew each time and never read back. The worker's own index and
//! settings are in `git/`, out of the sandbox's sight, so nothing that an agent plants is ever run or believed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::build::CheckoutBuilder;
use git2::{Delta, DiffOptions, Index, Repository, RepositoryOpenFlags};

use super::RepoCache;
use super::history::COMMITTER_EMAIL;
use super::tree::as_path;
use crate::home::{private_dir, remove};
use crate::keyword::keywords;
use crate::plan::InnerPath;
use crate::run::Oid;

keywords! {
    /// Each class has its own workspaces and package caches, so no agent can prepare what a gate builds with.
    pub enum SlotClass {
        Author = "author",
        Gate = "gate",
        Reviewer = "reviewer",
        Preview = "preview",
    }
}

/// The worker's user may have settings that would make the result depend on the host.
const PRIVATE_CONFIG: &str = "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = ../files\nfilemode = true\n\
    symlinks = true\nignorecase = false\nautocrlf = false\nsafecrlf = false\ntrustctime = true\n\
    excludesFile = /dev/null\nattributesFile = /dev/null\n";

pub struct Slot {
    folder: PathBuf,
    store: PathBuf,
    /// Untracked paths that were there before the job's own program started. A folder ends in a slash.
    pub(super) planted: BTreeSet<Vec<u8>>,
    _lock: File,
}

impl Slot {
    /// The first workspace of its class that no job holds, on any worker with this home.
    pub fn acquire(cache: &RepoCache, class: SlotClass) -> Result<Self> {
        let slots = private_dir(cache.folder.join("slots"))?;
        let mut number = 0;
        loop {
            let lock = File::create(slots.join(format!("{class}-{number}.lock")))?;
            match lock.try_lock() {
                Ok(()) => {
                    let folder = slots.join(format!("{class}-{number}"));
                    return Ok(Self { folder, store: cache.store(), planted: BTreeSet::new(), _lock: lock });
                }
                Err(fs::TryLockError::WouldBlock) => number += 1,
                Err(fs::TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }

    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Records which setup the kept folders come from.
    pub fn setup_mark(&self) -> PathBuf {
        self.folder.join("setup")
    }

    pub(super) fn repository(&self) -> Result<Repository> {
        let flags = RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT;
        Ok(Repository::open_ext(self.folder.join("git"), flags, [] as [&Path; 0])?)
    }

    /// Makes the files exactly `tree`, plus the `keep` folders. To the job, `HEAD` is `head`.
    pub fn check_out(&mut self, tree: Oid, head: Oid, keep: &[InnerPath]) -> Result<()> {
        // An earlier job can leave anything at all behind, so what cannot be tidied is thrown away.
        if self.update(tree, keep).is_err() {
            self.create().and_then(|()| self.update(tree, keep)).context("cannot check the files out")?;
        }
        if self.planted.is_empty() {
            remove(&self.setup_mark())?;
        }
        self.make_job_repository(head)
    }

    fn create(&self) -> Result<()> {
        remove(&self.folder)?;
        private_dir(self.files())?;
        let git = private_dir(self.folder.join("git"))?;
        fs::create_dir(git.join("refs"))?;
        std::os::unix::fs::symlink(self.store.join("objects"), git.join("objects"))?;
        fs::write(git.join("config"), PRIVATE_CONFIG)?;
        Ok(fs::write(git.join("HEAD"), "ref: refs/heads/unborn\n")?)
    }

    fn update(&mut self, tree: Oid, keep: &[InnerPath]) -> Result<()> {
        let (repository, files) = (self.repository()?, self.files());
        remove(&files.join(".git"))?;
        let mut index = repository.index()?;
        // Entries that do not change keep their file's time stamps, so one scan finds all that must be written.
        index.read_tree(&repository.find_tree(tree.into())?)?;
        let (mut stale, mut kept) = (Vec::new(), Vec::new());
        for (path, status) in scan(&repository, &index, DiffOptions::new().include_ignored(true))? {
            let is_stray = matches!(status, Delta::Untracked | Delta::Ignored);
            if is_stray && keep.iter().any(|name| as_path(&path).ends_with(name.as_str())) {
                kept.push(path);
                continue;
            }
            // A missing file may be missing because a link stands in for its folder; the link is removed as a stray.
            if status != Delta::Deleted {
                remove(&files.join(as_path(path.strip_suffix(b"/").unwrap_or(&path))))?;
            }
            if !is_stray {
                stale.push(path);
            }
        }
        if !stale.is_empty() {
            let mut options = CheckoutBuilder::new();
            options.force().refresh(false).disable_pathspec_match(true);
            for path in &stale {
                options.path(&path[..])?;
            }
            repository.checkout_index(Some(&mut index), Some(&mut options))?;
        }
        index.write()?;

        self.planted.clear();
        for path in kept {
            // By the new tree's rules. A folder that merely shares the name may be some subtask's source.
            let is_named_in_full = keep.iter().any(|name| as_path(&path) == Path::new(name.as_str()));
            if is_named_in_full || self.repository()?.is_path_ignored(as_path(&path))? {
                self.planted.insert(path);
            } else {
                remove(&files.join(as_path(path.strip_suffix(b"/").unwrap_or(&path))))?;
            }
        }
        Ok(())
    }

    fn make_job_repository(&self, head: Oid) -> Result<()> {
        let git = self.files().join(".git");
        fs::create_dir_all(git.join("objects/info"))?;
        fs::create_dir_all(git.join("refs/heads"))?;
        fs::create_dir(git.join("hooks"))?;
        fs::write(git.join("objects/info/alternates"), self.store.join("objects").as_os_str().as_bytes())?;
        fs::write(git.join("refs/heads/work"), format!("{head}\n"))?;
        fs::write(git.join("HEAD"), "ref: refs/heads/work\n")?;
        // Inside the sandbox the files seem to have another owner, which git would otherwise take for a change.
        let core = "[core]\nrepositoryformatversion = 0\nfilemode = true\ncheckStat = minimal\n[gc]\nauto = 0\n";
        fs::write(git.join("config"), format!("{core}[user]\nname = Reconvene\nemail = {COMMITTER_EMAIL}\n"))?;
        fs::copy(self.folder.join("git/index"), git.join("index"))?;
        if self.store.join("shallow").exists() {
            fs::copy(self.store.join("shallow"), git.join("shallow"))?;
        }
        Ok(())
    }

    /// Notes what `setup` and `copy` have brought, so that it is never committed, whatever becomes of `.gitignore`.
    pub fn note_planted(&mut self) -> Result<()> {
        let repository = self.repository()?;
        let found = scan(
            &repository,
            &repository.index()?,
            DiffOptions::new().include_ignored(true).recurse_untracked_dirs(true),
        )?;
        let strays = found.into_iter().filter(|(_, status)| matches!(status, Delta::Untracked | Delta::Ignored));
        self.planted.extend(strays.map(|(path, _)| path));
        Ok(())
    }

    /// The paths and contents of the checked-out files that `wanted` picks, as one comparable text.
    pub fn fingerprint(&self, wanted: &globset::GlobSet) -> Result<String> {
        let entries = self.repository()?.index()?;
        let picked = entries.iter().filter(|entry| wanted.is_match(as_path(&entry.path)));
        Ok(picked.map(|entry| format!("{} {}\n", entry.id, entry.path.escape_ascii())).collect())
    }
}

/// The paths at which the files differ from the index.
pub(super) fn scan(repository: &Repository, index: &Index, options: &mut DiffOptions) -> Result<Vec<(Vec<u8>, Delta)>> {
    options.include_untracked(true).include_typechange(true).include_unreadable(true).ignore_submodules(true);
    let diff = repository.diff_index_to_workdir(Some(index), Some(options))?;
    Ok(diff.deltas().filter_map(|delta| Some((delta.new_file().path_bytes()?.to_vec(), delta.status()))).collect())
}
