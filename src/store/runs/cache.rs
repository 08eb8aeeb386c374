//! The runs that this process has lately written. It only saves reading: every write checks the stored version.

use std::sync::Arc;
use std::time::Duration;

use super::batcher::Batcher;
use super::step::StepResult;
use crate::run::{Input, Run, RunId};
use crate::support::recent::Recent;

pub(crate) struct Loaded {
    pub run: Run,
    /// 0 for a run that is not stored yet.
    pub version: i64,
}

impl Loaded {
    /// An ended run is not needed again, and an unreadable one may be mended without a new version.
    pub fn if_worth_keeping(self) -> Option<Self> {
        (!self.run.state.status().has_ended() && self.run.state.unreadable_cause().is_none()).then_some(self)
    }
}

/// Its lock also makes this process's own writers of one run take turns instead of racing.
type Slot = Batcher<Input, StepResult, Option<Loaded>>;

pub(crate) struct RunCache(Recent<RunId, Slot>);

impl Default for RunCache {
    fn default() -> Self {
        Self(Recent::new(512))
    }
}

impl RunCache {
    pub fn slot(&self, id: RunId) -> Arc<Slot> {
        self.0.slot(id)
    }

    pub async fn forget_idle(&self) {
        self.0.forget_idle(Duration::from_secs(10)).await
    }
}
