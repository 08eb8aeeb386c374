//! Keeping a worker's cache small and quick. Whatever a job holds is left alone, so this is safe at any time.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::cache::{PACKAGES, STORE, folder_name};
use crate::git::remote::PINS;
use crate::git::{blocking, git};
use crate::home::{Home, remove};
use crate::plan::RepoAddress;

/// No job holds a scratch folder, so only its age can tell that a killed worker left it.
const SCRATCH_LIFE: Duration = Duration::from_secs(7 * 24 * 3_600);

const MOST_RUNS_KEPT: usize = 256;

#[derive(Clone)]
pub struct Pruning {
    /// What was used more lately than this stays.
    pub idle_for: Duration,
    /// Those of open runs. Their commits stay, since a forced push may have taken them off the repository.
    pub needed: Vec<RepoAddress>,
    pub dry_run: bool,
}

/// The file whose lock says that `folder` is in use, and whose time says when it last was. It is never deleted.
pub(crate) fn lock_of(folder: &Path) -> PathBuf {
    folder.with_extension("lock")
}

pub(crate) fn try_hold(folder: &Path) -> Result<Option<File>> {
    try_lock(File::create(lock_of(folder))?)
}

fn try_lock(file: File) -> Result<Option<File>> {
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

impl Pruning {
    /// Returns the bytes freed.
    pub async fn run(&self, home: &Home) -> Result<u64> {
        let needed: BTreeSet<_> = self.needed.iter().map(|address| home.repos().join(folder_name(address))).collect();
        let scratch = folders_in(&home.scratch_folders()).filter(|folder| age(folder) > SCRATCH_LIFE);
        let mut freed = self.delete(scratch.collect()).await?;
        for cache in folders_in(&home.repos()) {
            let Some(_alone) = self.hold_if_idle(&cache)? else {
                freed += self.delete_idle_slots(&cache).await?;
                continue;
            };
            let store = cache.join(STORE);
            if !needed.contains(&cache) || !store.exists() {
                freed += self.delete(vec![cache]).await?;
                continue;
            }
            freed += self.delete(folders_in(&cache).filter(|it| *it != store).collect()).await?;
            freed += self.drop_runs_objects(&store).await?;
        }
        Ok(freed)
    }

    async fn delete_idle_slots(&self, cache: &Path) -> Result<u64> {
        let mut freed = 0;
        for slot in folders_in(&cache.join("slots")) {
            if let Some(_held) = self.hold_if_idle(&slot)? {
                freed += self.delete(vec![slot]).await?;
            }
        }
        Ok(freed)
    }

    /// They come back from Postgres, once the marks that they were imported have gone. The order leaves no LFS
    /// content without the mark that has it uploaded.
    async fn drop_runs_objects(&self, store: &Path) -> Result<u64> {
        let marks = ["imported", "rescued", "lfs/objects", "lfs/made"].map(|name| store.join(name));
        let freed = self.delete(marks.into()).await?;
        if self.dry_run {
            return Ok(freed);
        }
        let before = size(store);
        drop_covered_pins(store).await?;
        git(store, &["--git-dir=.", "repack", "-a", "-d", "-q", "-n"], b"").await?;
        git(store, &["--git-dir=.", "prune", "--expire=now"], b"").await?;
        Ok(freed + before.saturating_sub(size(store)))
    }

    fn hold_if_idle(&self, folder: &Path) -> Result<Option<File>> {
        let lock = lock_of(folder);
        if age(&lock) < self.idle_for {
            Ok(None)
        } else {
            try_lock(File::options().create(true).append(true).open(lock)?)
        }
    }

    /// Each is renamed first, so that an interruption never leaves half of one where a job would look.
    async fn delete(&self, folders: Vec<PathBuf>) -> Result<u64> {
        let dry_run = self.dry_run;
        let delete = move |folder: &PathBuf| {
            let (bytes, aside) = (size(folder), folder.with_extension("deleted"));
            if !dry_run {
                remove(&aside)?;
                if folder.exists() {
                    fs::rename(folder, &aside)?;
                }
                remove(&aside)?;
            }
            Ok(bytes)
        };
        blocking(move || folders.iter().map(delete).sum()).await
    }
}

/// Each move of a target adds a pin. One whose commit is in the history of another keeps nothing by itself.
async fn drop_covered_pins(store: &Path) -> Result<()> {
    let pins = git(store, &["--git-dir=.", "for-each-ref", "--format=%(objectname)", PINS], b"").await?;
    for pins in pins.lines().collect::<Vec<_>>().chunks(1_000) {
        let needed = git(store, &[&["--git-dir=.", "merge-base", "--independent"], pins].concat(), b"").await?;
        let mut covered = pins.iter().filter(|pin| !needed.contains(**pin));
        covered.try_for_each(|pin| remove(&store.join(PINS).join(pin)))?;
    }
    Ok(())
}

const AT_ONCE: Pruning = Pruning { idle_for: Duration::ZERO, needed: Vec::new(), dry_run: false };

/// Deletes every workspace that no job holds, and the package caches of each repository that has no job.
pub async fn make_room(home: &Home) -> Result<()> {
    for cache in folders_in(&home.repos()) {
        AT_ONCE.delete_idle_slots(&cache).await?;
        if let Some(_alone) = AT_ONCE.hold_if_idle(&cache)? {
            AT_ONCE.delete(vec![cache.join(PACKAGES)]).await?;
        }
    }
    Ok(())
}

/// A repository's cache that holds the work of too many runs. One in steady use is never idle enough to be pruned.
pub struct Overgrown(PathBuf);

impl Overgrown {
    pub fn find(home: &Home) -> Vec<Self> {
        let runs = |cache: &PathBuf| fs::read_dir(cache.join(STORE).join("imported")).map_or(0, Iterator::count);
        folders_in(&home.repos()).filter(|cache| runs(cache) > MOST_RUNS_KEPT).map(Self).collect()
    }

    /// None if a job is using it. Otherwise its jobs wait until the work is done. The workspaces stay warm.
    pub fn shed(self) -> Result<Option<impl Future<Output = Result<u64>>>> {
        Ok(try_hold(&self.0)?.map(|alone| async move {
            let _alone = alone;
            AT_ONCE.drop_runs_objects(&self.0.join(STORE)).await
        }))
    }
}

/// Packs the loose objects of each store that has many, and rolls small packs up. It drops no object.
pub async fn repack(home: &Home) -> Result<()> {
    for cache in folders_in(&home.repos()) {
        let (store, lock) = (cache.join(STORE), File::open(lock_of(&cache))?);
        let count = |folder: &str| fs::read_dir(store.join(folder)).map_or(0, Iterator::count);
        // One folder of the 256 is sample enough.
        if (count("objects/17") > 8 || count("objects/pack") > 60) && lock.try_lock_shared().is_ok() {
            git(&store, &["--git-dir=.", "repack", "-d", "-q", "-n", "--geometric=2"], b"").await?;
        }
    }
    Ok(())
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let items: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    items.into_iter().filter(|item| item.file_type().is_ok_and(|kind| kind.is_dir())).map(|item| item.path())
}

fn age(path: &Path) -> Duration {
    path.metadata().and_then(|found| found.modified()).map_or(Duration::MAX, |time| time.elapsed().unwrap_or_default())
}

fn size(path: &Path) -> u64 {
    let Ok(found) = path.symlink_metadata() else { return 0 };
    let inside = found.is_dir().then(|| fs::read_dir(path).ok()).flatten().into_iter().flatten().flatten();
    found.blocks() * 512 + inside.map(|item| size(&item.path())).sum::<u64>()
}
