//! Measuring a job from inside its sandbox, where `/proc` shows its processes and no others.

use std::fs::{self, File};
use std::io::Seek;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Result;
use procfs::FromRead;
use procfs::process::{Io, Process, Stat};
use rustix::fs::statfs;

use super::disk::Disk;
use super::orders::Orders;
use crate::sandbox::limits::{Limit, Limits};

pub(super) struct Meter {
    limits: Limits,
    disks: Vec<Disk>,
    /// The sandbox's own folders that live in memory.
    in_memory: Vec<PathBuf>,
    /// This process's counts, which take in those of the processes that it has reaped.
    own_io: File,
}

impl Meter {
    pub fn new(orders: &Orders) -> Result<Self> {
        let disks = Disk::all_under(orders)?;
        let is_own = |folder: &PathBuf| folder.metadata().is_ok_and(|it| !disks.iter().any(|disk| disk.id == it.dev()));
        let folders = ["/tmp", "/var/tmp", "/dev"].map(PathBuf::from).into_iter().chain(std::env::home_dir());
        let in_memory = folders.filter(is_own).collect();
        Ok(Self { limits: orders.limits, disks, in_memory, own_io: File::open("/proc/self/io")? })
    }

    /// The limit that the job is past, if there is one.
    pub fn look(&mut self, has_ended: bool) -> Result<Option<Limit>> {
        let Limits { memory, processes, .. } = self.limits;
        // Names first: among thousands of busy processes, this one gets little time.
        let ids = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let ids: Vec<i32> = ids.filter(|&id| id != 1).take(processes as usize + 1).collect();
        if ids.len() > processes as usize {
            return Ok(Some(Limit::Processes(processes)));
        }
        self.own_io.rewind()?;
        let (mut threads, mut resident, mut written) = (0, 0, Io::from_read(&self.own_io)?.wchar);
        for process in each(&ids) {
            let Ok(stat) = process.stat() else { continue };
            threads += stat.num_threads;
            resident += resident_bytes(&stat);
            written += process.io().map_or(0, |io| io.wchar);
        }
        if threads > processes.into() {
            return Ok(Some(Limit::Processes(processes)));
        }
        // The quick sum counts a shared page once for each process, and so can only clear a job.
        let files = self.files_in_memory();
        if resident + files > memory && each(&ids).map(|process| own_share(&process)).sum::<u64>() + files > memory {
            return Ok(Some(Limit::Memory(memory)));
        }
        Ok(self.disks.iter_mut().find_map(|disk| disk.look(written, has_ended)))
    }

    fn files_in_memory(&self) -> u64 {
        let systems = self.in_memory.iter().filter_map(|folder| statfs(folder).ok());
        systems.map(|system| (system.f_blocks - system.f_bfree) * system.f_bsize as u64).sum()
    }

    pub fn give_disk_back(&self) {
        self.disks.iter().for_each(Disk::give_back);
    }
}

fn each(ids: &[i32]) -> impl Iterator<Item = Process> {
    ids.iter().filter_map(|&id| Process::new(id).ok())
}

fn resident_bytes(stat: &Stat) -> u64 {
    stat.rss * procfs::page_size()
}

/// Its share of the memory that no file on disk backs. A process that hides that counts in full.
fn own_share(process: &Process) -> u64 {
    match process.smaps_rollup() {
        Ok(rollup) => {
            let sizes = rollup.memory_map_rollup.into_iter().flat_map(|map| map.extension.map);
            sizes.filter(|(name, _)| matches!(&**name, "Pss_Anon" | "Pss_Shmem" | "SwapPss")).map(|(_, it)| it).sum()
        }
        Err(_) => process.stat().map_or(0, |stat| resident_bytes(&stat)),
    }
}
