//! Faults of this worker's own disk. They say nothing about a job, so they must not become its result.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::Result;
use reconvene::git::blocking;
use reconvene::home::{Home, private_dir, remove};
use reconvene::pool::{Report, WorkerFault};
use reconvene::run::{FailureReason, MergeResult, Outcome, TurnResult};
use reconvene::sandbox::{Limits, free_bytes};
use rustix::fs::{StatVfs, statvfs};
use tokio::sync::{Mutex, RwLock, RwLockReadGuard};
use tokio_util::sync::CancellationToken;

/// With less than this free, writes may have failed unseen.
const LEAST_ROOM: u64 = 1 << 20;

pub const FULL: &str = "the worker's disk is full";

pub struct Disk {
    home: Home,
    /// Each running job holds the shared side.
    cache: RwLock<Option<Cache>>,
    renewing: Mutex<()>,
}

/// The cache, from its making to its deletion.
struct Cache {
    /// Held open, so that no later folder gets its number.
    folder: File,
    wiped: CancellationToken,
}

impl Disk {
    pub fn new(home: Home) -> Self {
        Self { home, cache: RwLock::default(), renewing: Mutex::default() }
    }

    fn state(&self) -> rustix::io::Result<StatVfs> {
        statvfs(self.home.repos()).or_else(|_| statvfs(self.home.path()))
    }

    /// Whether less is free than jobs must leave.
    pub fn is_below(&self, limits: &Limits) -> bool {
        self.state().is_ok_and(|disk| free_bytes(&disk) < limits.floor(&disk))
    }

    pub fn has_room(&self) -> bool {
        // A file system that does not count blocks, or files, gives 0 as their total.
        !self.state().is_ok_and(|disk| {
            (disk.f_blocks > 0 && free_bytes(&disk) < LEAST_ROOM) || (disk.f_files > 0 && disk.f_favail < 64)
        })
    }

    /// The job's result, unless the disk filled up or the cache was deleted while it ran, or it failed for a cache
    /// that is half deleted. `is_damaged` is slow, and is awaited only after such a failure.
    pub async fn guard(
        &self,
        stop: &CancellationToken,
        job: impl Future<Output = Result<Report>>,
        is_damaged: impl Future<Output = Result<bool>>,
    ) -> Result<Report> {
        let cache =
            self.cache().await.map_err(|error| if self.has_room() { error } else { WorkerFault(FULL).into() })?;
        let mut job = std::pin::pin!(job);
        let report = tokio::select! {
            report = &mut job => report,
            () = cache.wiped.cancelled() => {
                stop.cancel();
                job.await
            }
        };
        match report {
            Ok(Report { outcome: Outcome::Merge(_, MergeResult::Delivered { .. }), .. }) => report,
            _ if !self.is_in_place(&cache) => Err(WorkerFault("the worker's cache was deleted").into()),
            _ if !self.has_room() => Err(WorkerFault(FULL).into()),
            _ if may_be_the_caches_fault(&report) && is_damaged.await.unwrap_or(false) => {
                if let Err(error) = self.finish_deleting(&cache).await {
                    tracing::warn!("a damaged cache cannot be deleted: {error:#}");
                }
                Err(WorkerFault("part of the worker's cache was deleted").into())
            }
            _ => report,
        }
    }

    /// To the other jobs, on any worker with this home, it is then a wipe like any other.
    async fn finish_deleting(&self, cache: &Cache) -> Result<()> {
        let aside = self.home.scratch()?;
        if self.is_in_place(cache) {
            std::fs::rename(self.home.repos(), aside.path().join("repos"))?;
        }
        blocking(move || Ok(remove(aside.path())?)).await
    }

    /// Holds new jobs back while it gives the running ones a moment to end, and then acts whether or not they have.
    pub async fn between_jobs<T>(&self, act: impl FnOnce() -> T) -> T {
        let _quiet = tokio::time::timeout(Duration::from_secs(3), self.cache.write()).await;
        act()
    }

    /// Jobs from before a wipe are ended first: their paths now lead to the workspaces that new jobs would get.
    async fn cache(&self) -> Result<RwLockReadGuard<'_, Cache>> {
        let _first = self.renewing.lock().await;
        if let Ok(cache) = RwLockReadGuard::try_map(self.cache.read().await, Option::as_ref) {
            if self.is_in_place(&cache) {
                return Ok(cache);
            }
            cache.wiped.cancel();
        }
        let mut cache = self.cache.write().await;
        *cache = Some(Cache { folder: File::open(private_dir(self.home.repos())?)?, wiped: Default::default() });
        Ok(RwLockReadGuard::map(cache.downgrade(), |cache| cache.as_ref().expect("it was just set")))
    }

    fn is_in_place(&self, cache: &Cache) -> bool {
        let both = cache.folder.metadata().and_then(|held| Ok((held, self.home.repos().metadata()?)));
        both.is_ok_and(|(held, there)| (held.dev(), held.ino()) == (there.dev(), there.ino()))
    }
}

fn may_be_the_caches_fault(report: &Result<Report>) -> bool {
    use FailureReason::{CommitFailed, SetupFailed, WorkerError};
    match report {
        Ok(Report {
            outcome: Outcome::Failed { failure } | Outcome::Turn(_, TurnResult::Unfinished { failure, .. }),
            ..
        }) => {
            matches!(failure.reason, SetupFailed | CommitFailed | WorkerError)
        }
        other => other.is_err(),
    }
}
