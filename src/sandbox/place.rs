//! Where a job's programs run, and what they get beside the basics.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use super::network::{Hosts, Traffic};

#[derive(Clone, Debug, Default)]
pub struct Place {
    pub workspace: PathBuf,
    /// Holds this place's package caches.
    pub caches: PathBuf,
    /// Tells it from the other places that use those caches at the same time.
    pub name: String,
    /// The user's checkout, which is hidden even if it lies within something visible.
    pub hidden: Option<PathBuf>,
    pub mounts: Vec<Mount>,
    /// From the worker. It may hold secrets, so it never appears in an argument.
    pub env: Vec<(OsString, OsString)>,
    /// From the plan. It takes effect only inside, where `LD_PRELOAD` can do no harm.
    pub plan_env: BTreeMap<String, String>,
    pub hosts: Hosts,
    /// Shared by this place's clones.
    pub traffic: Traffic,
}

impl Place {
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }
}

#[derive(Clone, Debug)]
pub struct Mount {
    pub host: PathBuf,
    pub inside: PathBuf,
    pub writable: bool,
}

impl Mount {
    pub fn read_only(host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        Self { host: host.into(), inside: inside.into(), writable: false }
    }

    pub fn writable(host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        Self { writable: true, ..Self::read_only(host, inside) }
    }
}
