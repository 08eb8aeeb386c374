//! How much of the machine one job may take.

use std::fmt::{self, Display};

use bytesize::ByteSize;
use rustix::fs::StatVfs;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub memory: u64,
    /// Threads count, as they do for the kernel.
    pub processes: u32,
    /// None for the default, which depends on the disk.
    pub min_free_disk: Option<u64>,
}

impl Limits {
    pub fn new(memory: Option<u64>, processes: Option<u32>, min_free_disk: Option<u64>) -> Self {
        let memory = memory.unwrap_or_else(|| machines_memory() / 4 * 3);
        Self { memory, processes: processes.unwrap_or(8_192), min_free_disk }
    }

    /// How much of this disk jobs must leave free.
    pub fn floor(&self, disk: &StatVfs) -> u64 {
        // A file system that does not count its blocks gives 0 as their total.
        let total = disk.f_blocks.saturating_mul(disk.f_frsize);
        self.min_free_disk.unwrap_or((total / 20).min(1 << 30)).min(total)
    }
}

pub fn free_bytes(disk: &StatVfs) -> u64 {
    disk.f_bavail.saturating_mul(disk.f_frsize)
}

/// Or the container's, if that is less.
fn machines_memory() -> u64 {
    let system = rustix::system::sysinfo();
    let container = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|it| it.trim().parse().ok());
    (system.totalram * u64::from(system.mem_unit)).min(container.unwrap_or(u64::MAX))
}

/// The limit that a job met, with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Memory(u64),
    Processes(u32),
    FreeDisk(u64),
}

/// Follows "it".
impl Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Memory(bytes) => {
                write!(f, "used more than {} of memory (the worker's --job-memory)", ByteSize(bytes))
            }
            Self::Processes(most) => {
                write!(f, "had more than {most} processes and threads (the worker's --job-processes)")
            }
            Self::FreeDisk(bytes) => {
                write!(
                    f,
                    "went on writing with less than {} of disk free (the worker's --min-free-disk)",
                    ByteSize(bytes)
                )
            }
        }
    }
}
