//! A pooled workspace, reused by checking out only the difference.
//!
//! `files/` is the job's, with a `.git` that is made anew each time, and of which only lists of names and modes are read
//! back. The worker's own index and settings are in `git/`, out of the sandbox's sight, so nothing that an agent plants
//! is ever run.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use git2::{Index, Repository, RepositoryOpenFlags};
use serde::{Deserialize, Serialize};

use super::rescue;
use super::status::{Paths, Stamp, Survey, list, survey, without_slash};
use super::submodule::{MayRead, Submodule, graft};
use super::untracked::Planted;
use super::write::write_files;
use crate::git::objects::gc::{lock_of, try_hold};
use crate::git::objects::lfs::{self, Pointer};
use crate::git::objects::tree::as_path;
use crate::git::{LocalRepo, RepoCache, blocking};
use crate::home::{private_dir, remove};
use crate::plan::{Branch, InnerPath};
use crate::run::{CommitId, TreeId};
use crate::support::keyword::keywords;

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
    symlinks = true\nignorecase = false\nautocrlf = false\neol = lf\nsafecrlf = false\nfsmonitor = false\n\
    excludesFile = /dev/null\nattributesFile = /dev/null\n";

/// What to check out: the files, and the commit that git shows as `HEAD`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Checkout {
    pub tree: TreeId,
    pub head: CommitId,
}

/// What becomes of the `keep` folders that an earlier job left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    Reused,
    /// The workspace is then as a fresh clone would be.
    Emptied,
}

pub struct Slot {
    pub(crate) cache: RepoCache,
    pub(crate) folder: PathBuf,
    pub(crate) checkout: Checkout,
    pub(crate) keep: Vec<InnerPath>,
    /// Outer ones first.
    pub(crate) submodules: Vec<Submodule>,
    /// The tracked files that this checkout had to write.
    pub(crate) rewritten: Paths,
    pub(crate) planted: Planted,
    pub(super) lock: File,
}

impl Slot {
    /// A workspace whose files are exactly the tree, with its submodules and LFS contents, plus the `keep` folders.
    pub async fn open(
        cache: &RepoCache,
        class: SlotClass,
        checkout: Checkout,
        target: &Branch,
        (keep, kept): (&[InnerPath], Kept),
        may_read: MayRead<'_>,
    ) -> Result<Self> {
        let submodules = cache.fetch_submodules(checkout, may_read).await?;
        let (owned, keep, target) = (cache.clone(), keep.to_vec(), (target.clone(), cache.base_of(checkout).await?));
        let (slot, pointers) = blocking(move || {
            let (folder, lock) = first_free(&owned, class)?;
            let lock = if class == SlotClass::Author { rescue::from(&owned, &folder, lock) } else { lock };
            let (rewritten, planted) = Default::default();
            let mut slot = Self { cache: owned, folder, checkout, keep, submodules, rewritten, planted, lock };
            // An earlier job can leave anything at all behind, so what cannot be tidied is thrown away.
            let pointers = slot.update(kept).or_else(|_| slot.create().and_then(|()| slot.update(kept)));
            Ok((slot, pointers.context("cannot check the files out")?))
        })
        .await?;
        cache.fetch_large(checkout, &slot.submodules, &pointers).await?;
        blocking(move || {
            let mut slot = slot;
            slot.fill(&pointers)?;
            // A gate's verdict must be that of a fresh clone, which has none.
            let users = (class == SlotClass::Author).then(|| LocalRepo::open(&slot.cache.address)).flatten();
            slot.make_job_repositories(&target.0, target.1, &users.map(|it| it.excludes()).unwrap_or_default())?;
            slot.wait_for_clock().map(|()| slot)
        })
        .await
    }

    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// No other workspace of its repository has the same.
    pub fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// False if someone has deleted part of it that no job can reach. What the job found or left then means nothing.
    pub fn is_intact(&self) -> bool {
        self.lock.metadata().is_ok_and(|lock| lock.nlink() > 0)
            && ["files", "git/index", "git/config", "git/HEAD"].iter().all(|part| self.folder.join(part).exists())
    }

    pub(crate) fn repository(&self) -> Result<Repository> {
        let flags = RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT;
        Ok(Repository::open_ext(self.folder.join("git"), flags, [] as [&Path; 0])?)
    }

    fn create(&self) -> Result<()> {
        remove(&self.folder)?;
        private_dir(self.files())?;
        let git = private_dir(self.folder.join("git"))?;
        fs::create_dir(git.join("refs"))?;
        std::os::unix::fs::symlink(self.cache.objects(), git.join("objects"))?;
        fs::write(git.join("config"), PRIVATE_CONFIG)?;
        Ok(fs::write(git.join("HEAD"), "ref: refs/heads/unborn\n")?)
    }

    /// Returns the LFS files that it wrote. They stay unstamped in the index, and so stale, until they are filled.
    fn update(&mut self, earlier: Kept) -> Result<Vec<(Vec<u8>, Pointer)>> {
        let (repository, files) = (self.repository()?, self.files());
        ensure!(repository.path().join("config").exists(), "part of the workspace was deleted");
        self.set_excludes(b"")?;
        let mut index = repository.index()?;
        let tree = repository.find_tree(graft(&repository, self.checkout.tree, &self.submodules)?)?;
        let earlier_rules = attribute_files(&index);
        // Entries that do not change keep their stamps, so one survey finds all that must be written.
        index.read_tree(&tree)?;
        let rules = attribute_files(&index);
        if rules != earlier_rules {
            index.clear()?;
            index.read_tree(&tree)?;
        }
        let Survey { changed, missing, strays } = survey(&files, &index)?;
        if earlier == Kept::Emptied {
            self.forget_setup()?;
        }
        let kept = self.sweep(strays, if earlier == Kept::Reused { &self.keep } else { &[] })?;
        changed.iter().try_for_each(|path| remove(&files.join(as_path(path))))?;
        self.rewritten = [changed, missing].concat();
        self.rewritten.sort_unstable();

        let texts = rules.iter().map(|&(_, blob)| Ok(repository.find_blob(blob)?.content().to_vec()));
        let attributes = String::from_utf8_lossy(&texts.collect::<Result<Vec<_>>>()?.concat()).into_owned();
        write_files(&repository, &mut index, &self.rewritten, &attributes)?;
        let (uses_lfs, mut pointers) = (attributes.contains("filter=lfs"), Vec::new());
        for path in &self.rewritten {
            match uses_lfs.then(|| lfs::pointer_at(&repository, &index, path)).transpose()?.flatten() {
                Some(pointer) => pointers.push((path.clone(), pointer)),
                None => self.restamp(&mut index, path)?,
            }
        }
        index.write()?;

        // A tracked file may have taken a kept folder's place, or a tracked folder a kept link's.
        let is_folder =
            |path: &[u8]| files.join(as_path(without_slash(path))).symlink_metadata().is_ok_and(|it| it.is_dir());
        let kept: Paths = kept.iter().filter(|path| is_folder(path) == path.ends_with(b"/")).cloned().collect();
        // By the new tree's rules. A folder that merely shares a kept name may be some subtask's source.
        let (named, alike): (Paths, Paths) = kept.into_iter().partition(|path| self.is_kept_by_name(path));
        let ignored = self.ignored(&alike)?;
        let (alike, unwanted): (Paths, Paths) = alike.into_iter().partition(|it| ignored.contains(without_slash(it)));
        unwanted.iter().try_for_each(|path| remove(&files.join(as_path(without_slash(path)))))?;
        self.planted.paths = named.into_iter().chain(alike).collect();
        Ok(pointers)
    }

    /// Deletes the strays, except those with a name in `keep`, which it returns.
    fn sweep(&self, mut strays: Paths, keep: &[InnerPath]) -> Result<Paths> {
        let (mut kept, names) = (Vec::new(), keep.iter().map(|name| Path::new(name.as_str())));
        while let Some(path) = strays.pop() {
            if names.clone().any(|name| as_path(&path).ends_with(name)) {
                kept.push(path);
            } else if path.ends_with(b"/") && names.clone().any(|name| name.starts_with(as_path(&path))) {
                strays.extend(list(&self.files(), &path)?.into_iter().map(|(path, _)| path));
            } else {
                remove(&self.files().join(as_path(without_slash(&path))))?;
            }
        }
        Ok(kept)
    }

    fn restamp(&self, index: &mut Index, path: &[u8]) -> Result<()> {
        let written = self.stamp(path).zip(index.get_path(as_path(path), 0));
        let (stamp, entry) = written.with_context(|| format!("{} was not written", path.escape_ascii()))?;
        Ok(index.add(&stamp.record(entry))?)
    }

    /// Copies, never links: a job may write into the file.
    fn fill(&self, pointers: &[(Vec<u8>, Pointer)]) -> Result<()> {
        if pointers.is_empty() {
            return Ok(());
        }
        let repository = self.repository()?;
        let mut index = repository.index()?;
        for (path, pointer) in pointers {
            let mut content = File::open(pointer.content(&self.cache.store()))?;
            std::io::copy(&mut content, &mut File::create(self.files().join(as_path(path)))?)?;
            self.restamp(&mut index, path)?;
        }
        Ok(index.write()?)
    }

    /// File times move in ticks. Once the next has come, no edit can leave a file with the stamp that it has now.
    pub(crate) fn wait_for_clock(&mut self) -> Result<()> {
        let now = || -> Result<_> {
            self.lock.set_modified(SystemTime::now())?;
            Ok(Stamp::of(&self.lock.metadata()?).changed)
        };
        let start = now()?;
        while now()? == start {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.planted.until = start;
        Ok(())
    }
}

/// They decide how every other file is written.
fn attribute_files(index: &Index) -> Vec<(Vec<u8>, git2::Oid)> {
    index.iter().filter(|entry| entry.path.ends_with(b".gitattributes")).map(|entry| (entry.path, entry.id)).collect()
}

/// The first workspace of its class that no job holds, on any worker with this home.
fn first_free(cache: &RepoCache, class: SlotClass) -> Result<(PathBuf, File)> {
    let slots = private_dir(cache.folder.join("slots"))?;
    let mut number = 0;
    loop {
        let folder = slots.join(format!("{class}-{number}"));
        let had_lock = lock_of(&folder).exists();
        if let Some(lock) = try_hold(&folder)? {
            // If its lock was deleted, another job may still be at work in it.
            if !had_lock {
                remove(&folder)?;
            }
            return Ok((folder, lock));
        }
        number += 1;
    }
}
