//! The runs that this process has lately written. It only saves reading: every write checks the stored version.

use std::time::Duration;

use super::batcher::Gathering;
use super::group::Step;
use crate::recent::Recent;
use crate::run::{Run, RunId};
use crate::store::Applied;

pub(crate) const CAPACITY: usize = 512;

pub(crate) struct Loaded {
    pub run: Run,
    pub version: i64,
}

impl Loaded {
    /// An ended run is not worth keeping.
    pub fn if_open(self) -> Option<Self> {
        (!self.run.head.status().has_ended()).then_some(self)
    }
}

/// A slot's lock also makes this process's own writers of one run take turns instead of racing.
pub(crate) type RunCache = Recent<RunId, Gathering<Step, Applied, Option<Loaded>>>;

impl crate::store::Store {
    /// So that a run at a card, or one that other workers have taken on, holds no memory.
    pub fn forget_idle_runs(&self) -> impl Future<Output = ()> + use<> {
        self.runs.forget_idle(Duration::from_secs(10))
    }
}
