//! Saving the files of a turn whose worker died. Whoever next takes its workspace does that first.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::untracked::Planted;
use crate::git::objects::gc::try_hold;
use crate::git::{Checkout, CommitRules, RepoCache, Slot, blocking};
use crate::home::{private_dir, remove, write_private};
use crate::plan::InnerPath;
use crate::run::TreeId;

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
    /// Until `commit`, the files can be had under `name` from [`RepoCache::rescued`], should this process die.
    pub fn insure(&self, name: String, rules: CommitRules) -> Result<()> {
        let (checkout, keep, planted) = (self.checkout, self.keep.clone(), self.planted.clone());
        Ok(fs::write(
            self.folder.join(UNSAVED),
            serde_json::to_vec(&Unsaved { name, checkout, keep, planted, rules })?,
        )?)
    }

    pub(super) fn end_insurance(&self) {
        let _ = remove(&self.folder.join(UNSAVED));
    }
}

fn unsaved_in(folder: &Path) -> Option<Unsaved> {
    serde_json::from_slice(&fs::read(folder.join(UNSAVED)).ok()?).ok()
}

/// Saves what a dead worker left in the workspace that `lock` holds, if one did, and gives the lock back.
pub(super) fn from(cache: &RepoCache, folder: &Path, lock: File) -> File {
    let Some(Unsaved { name, checkout, keep, planted, rules }) = unsaved_in(folder) else { return lock };
    let (cache, folder, submodules, rewritten) = (cache.clone(), folder.to_owned(), Vec::new(), Vec::new());
    let slot = Slot { cache, folder, checkout, keep, submodules, rewritten, planted, lock };
    let put_by = || -> Result<()> {
        if slot.is_intact() && !slot.is_empty() {
            let tree = slot.write_tree(&rules)?.tree;
            write_private(&private_dir(slot.cache.store().join("rescued"))?.join(name), tree.to_string())?;
        }
        Ok(())
    };
    if let Err(error) = put_by() {
        tracing::warn!("the files of a lost turn cannot be saved: {error:#}");
    }
    slot.end_insurance();
    slot.lock
}

impl RepoCache {
    /// The files that were insured under `name` on this host, and never saved.
    pub async fn rescued(&self, name: String) -> Result<Option<TreeId>> {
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
            Ok(fs::read_to_string(cache.store().join("rescued").join(name)).ok().and_then(|tree| tree.parse().ok()))
        })
        .await
    }
}
