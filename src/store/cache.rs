//! The runs that this process has lately written. It only saves reading: every write checks the stored version.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Applied;
use super::gathering::Gathering;
use super::group::Step;
use crate::run::{Run, RunId};

const CAPACITY: usize = 512;

pub(super) struct Loaded {
    pub run: Run,
    pub version: i64,
}

impl Loaded {
    /// An ended run is not worth keeping.
    pub fn if_open(self) -> Option<Self> {
        (!self.run.head.status().has_ended()).then_some(self)
    }
}

/// Its lock also makes this process's own writers of one run take turns instead of racing.
type Slot = Arc<Gathering<Step, Applied, Option<Loaded>>>;

#[derive(Default)]
pub(super) struct RunCache(Mutex<HashMap<RunId, (Slot, Instant)>>);

impl RunCache {
    pub fn slot(&self, id: RunId) -> Slot {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if slots.len() >= CAPACITY && !slots.contains_key(&id) {
            evict_older_half(&mut slots);
        }
        let (slot, used) = slots.entry(id).or_insert_with(|| (Slot::default(), Instant::now()));
        *used = Instant::now();
        Arc::clone(slot)
    }
}

impl super::Store {
    /// So that a run at a card, or one that other workers have taken on, holds no memory.
    pub fn forget_runs_idle_for(&self, idle: Duration) {
        let mut slots = self.runs.0.lock().unwrap_or_else(PoisonError::into_inner);
        slots.retain(|_, (slot, used)| used.elapsed() < idle || Arc::strong_count(slot) > 1);
    }
}

fn evict_older_half(slots: &mut HashMap<RunId, (Slot, Instant)>) {
    let mut uses: Vec<_> = slots.values().map(|(_, used)| *used).collect();
    let middle = uses.len() / 2;
    let median = *uses.select_nth_unstable(middle).1;
    slots.retain(|_, (slot, used)| *used > median || Arc::strong_count(slot) > 1);
}
