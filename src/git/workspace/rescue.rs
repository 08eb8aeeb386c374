//! Saving the files of a turn whose result was never stored. If its worker died, whoever next takes its workspace does that.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::untracked::Planted;
use crate::git::objects::gc::try_hold;
use crate::git::{Checkout, CommitRules, RepoCache, Slot, Snapshot, blocking};
use crate::home::{private_dir, remove};
use crate::plan::InnerPath;

/// In a workspace's folder, for as long as a turn's files are nowhere else.
const UNSAVED: &str = "unsaved";
/// For another job that is rescuing the files just now. If the workspace is held for longer, its worker is only frozen.
const PATIENCE: Duration = Duration::from_secs(5);

/// All that saving needs, which is otherwise only in the worker's memory.
#[derive(Serialize, Deserialize)]
struct Unsaved {
    name: String,
    checkout: Checkout,
    keep: Vec<InnerPath>,
    planted: Planted,
    rules: CommitRules,
}

impl Slot {
    /// Should the turn's result never be stored, its files can then be had under `name` from [`RepoCache::rescued`].
    pub fn insure(&self, name: String, rules: CommitRules) -> Result<()> {
        let (checkout, keep, planted) = (self.checkout, self.keep.clone(), self.planted.clone());
        Ok(fs::write(
            self.folder.join(UNSAVED),
            serde_json::to_vec(&Unsaved { name, checkout, keep, planted, rules })?,
        )?)
    }

    /// Outside the workspace, which the next job is free to take.
    pub(super) fn put_by(&self, snapshot: &Snapshot) {
        let write = |Unsaved { name, .. }| -> Result<()> {
            Ok(fs::write(private_dir(self.cache.store().join("rescued"))?.join(name), serde_json::to_vec(snapshot)?)?)
        };
        if let Some(Err(error)) = unsaved_in(&self.folder).map(write) {
            tracing::warn!("a turn's files will not outlive this worker: {error:#}");
        }
        let _ = remove(&self.folder.join(UNSAVED));
    }
}

fn unsaved_in(folder: &Path) -> Option<Unsaved> {
    serde_json::from_slice(&fs::read(folder.join(UNSAVED)).ok()?).ok()
}

/// Saves what a dead worker left in the workspace that `lock` holds, if one did, and gives the lock back.
pub(super) fn from(cache: &RepoCache, folder: &Path, lock: File) -> File {
    let Some(Unsaved { checkout, keep, planted, rules, .. }) = unsaved_in(folder) else { return lock };
    let (cache, folder, submodules, rewritten) = (cache.clone(), folder.to_owned(), Vec::new(), Vec::new());
    let slot = Slot { cache, folder, checkout, keep, submodules, rewritten, planted, lock };
    match slot.is_intact().then(|| slot.write_tree(&rules)) {
        Some(Ok(snapshot)) => slot.put_by(&slot.as_draft(snapshot)),
        _ => {
            tracing::warn!("the files of a lost turn cannot be saved");
            let _ = remove(&slot.folder.join(UNSAVED));
        }
    }
    slot.lock
}

impl RepoCache {
    /// The files that were insured under `name` on this host, and never saved.
    pub async fn rescued(&self, name: String) -> Result<Option<Snapshot>> {
        let cache = self.clone();
        blocking(move || {
            let started = Instant::now();
            for slot in fs::read_dir(cache.folder.join("slots")).into_iter().flatten().flatten() {
                while unsaved_in(&slot.path()).is_some_and(|it| it.name == name) && started.elapsed() < PATIENCE {
                    match try_hold(&slot.path())? {
                        Some(lock) => drop(from(&cache, &slot.path(), lock)),
                        None => std::thread::sleep(Duration::from_millis(50)),
                    }
                }
            }
            Ok(fs::read(cache.store().join("rescued").join(name))
                .ok()
                .and_then(|json| serde_json::from_slice(&json).ok()))
        })
        .await
    }
}
