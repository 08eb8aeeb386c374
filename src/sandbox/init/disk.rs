//! The floor of free disk. Jobs share a disk, so when it runs low each must tell whether it is the cause.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use rustix::fs::statvfs;

use super::orders::Orders;
use crate::home::remove;
use crate::sandbox::limits::{Limit, free_bytes};

/// How long the disk must stay low before a job that has written little searches its folders. A job that is seen to
/// write is found out first, and then one that has ended, since those that go on are more likely bystanders.
const RESPITE_IF_ENDED: Duration = Duration::from_secs(1);
const RESPITE: Duration = Duration::from_secs(3);

pub(super) struct Disk {
    pub id: u64,
    folder: PathBuf,
    own_folders: Vec<PathBuf>,
    caches: Vec<PathBuf>,
    floor: u64,
    started: SystemTime,
    /// What was free, and what the job had written, when the disk was last above the floor or the job began.
    before: (u64, u64),
    /// When to search the job's folders, if the disk is still low.
    search_at: Option<Instant>,
}

impl Disk {
    /// The disks that the job can write to.
    pub fn all_under(orders: &Orders) -> Result<Vec<Self>> {
        let mut disks = BTreeMap::new();
        // File times lag the clock by up to a tick.
        let started = SystemTime::now() - Duration::from_millis(20);
        for folder in orders.own_folders.iter().chain(&orders.caches).chain(&orders.operators_folders) {
            let Some(id) = folder.metadata().ok().map(|found| found.dev()) else { continue };
            let state = statvfs(folder)?;
            let disk = disks.entry(id).or_insert_with(|| Self {
                id,
                folder: folder.clone(),
                own_folders: Vec::new(),
                caches: Vec::new(),
                floor: orders.limits.floor(&state),
                started,
                before: (free_bytes(&state), 0),
                search_at: None,
            });
            disk.own_folders.extend(orders.own_folders.contains(folder).then(|| folder.clone()));
            disk.caches.extend(orders.caches.contains(folder).then(|| folder.clone()));
        }
        Ok(disks.into_values().collect())
    }

    fn free(&self) -> u64 {
        statvfs(&self.folder).map_or(u64::MAX, |state| free_bytes(&state))
    }

    /// What a job may still take below the floor, so that one which writes little outlives one that floods.
    fn allowance(&self) -> u64 {
        self.floor / 8
    }

    /// `written` is all that the job has written so far, to any file or pipe.
    pub fn look(&mut self, written: u64, has_ended: bool) -> Option<Limit> {
        let (free, (was_free, had_written)) = (self.free(), self.before);
        if free >= self.floor {
            (self.before, self.search_at) = ((free, written), None);
            return None;
        }
        let has_sunk = was_free.saturating_sub(free) > self.allowance();
        let has_written = written.saturating_sub(had_written) > self.allowance();
        (has_sunk && (has_written || self.has_filled_it_otherwise(has_ended))).then_some(Limit::FreeDisk(self.floor))
    }

    /// `fallocate` and mapped files take room with no write, and only a search of the job's folders finds that.
    fn has_filled_it_otherwise(&mut self, has_ended: bool) -> bool {
        if self.free() >= self.floor / 2 {
            return false;
        } else if has_ended {
            std::thread::sleep(RESPITE_IF_ENDED);
        } else if Instant::now() < *self.search_at.get_or_insert(Instant::now() + RESPITE) {
            return false;
        }
        self.search_at = Some(Instant::now() + RESPITE * 20);
        let free = self.free();
        let hold_most = |folders: &[PathBuf]| {
            let taken: u64 = folders.iter().map(|folder| self.new_bytes(folder)).sum();
            free < self.floor / 2 && taken > self.before.0.saturating_sub(free) / 2
        };
        if hold_most(&self.own_folders) {
            return true;
        }
        let is_in_a_cache = hold_most(&self.caches);
        if is_in_a_cache && !has_ended {
            // Any job that shares the cache may have done it.
            self.empty(self.caches.iter());
        }
        is_in_a_cache && has_ended
    }

    pub fn give_back(&self) {
        self.empty(self.own_folders.iter().chain(&self.caches));
    }

    /// The folder that grew most, and others while the disk is still low. Half a cache would be worse than none.
    fn empty<'a>(&self, folders: impl Iterator<Item = &'a PathBuf>) {
        let mut grown: Vec<_> = folders.map(|folder| (self.new_bytes(folder), folder)).collect();
        grown.sort();
        let mut free = self.free();
        for (bytes, folder) in grown.into_iter().rev().filter(|&(bytes, _)| bytes > self.allowance()) {
            if free < self.floor {
                fs::read_dir(folder).into_iter().flatten().flatten().for_each(|entry| drop(remove(&entry.path())));
                free += bytes;
            }
        }
    }

    /// The room taken by the files below `folder` that have changed since the job began.
    fn new_bytes(&self, folder: &Path) -> u64 {
        let (mut ahead, mut bytes) = (vec![folder.to_owned()], 0);
        while let Some(folder) = ahead.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(found) = entry.metadata() else { continue };
                let changed = SystemTime::UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32);
                bytes += if changed >= self.started { found.blocks() * 512 } else { 0 };
                ahead.extend(found.is_dir().then(|| entry.path()));
            }
        }
        bytes
    }
}
