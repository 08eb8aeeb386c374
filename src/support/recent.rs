//! Values that are kept only while they are being asked for.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

type Slots<K, V> = HashMap<K, (Arc<V>, Instant)>;

/// A slot that somebody holds is never dropped, so all who ask for one key at one time get the same slot.
pub struct Recent<K, V> {
    slots: Arc<Mutex<Slots<K, V>>>,
    capacity: usize,
}

impl<K: Eq + Hash, V: Default> Recent<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { slots: Arc::default(), capacity }
    }

    /// When there is no room for a new key, the older half goes.
    pub fn slot(&self, key: K) -> Arc<V> {
        let mut slots = locked(&self.slots);
        if slots.len() >= self.capacity && !slots.contains_key(&key) {
            let mut uses: Vec<_> = slots.values().map(|(_, used)| *used).collect();
            let middle = uses.len() / 2;
            keep_used_after(&mut slots, *uses.select_nth_unstable(middle).1);
        }
        let (slot, used) = slots.entry(key).or_insert_with(|| (Arc::default(), Instant::now()));
        *used = Instant::now();
        Arc::clone(slot)
    }

    /// Runs for ever. At the end of each `period` it drops what was not asked for in it.
    pub fn forget_idle(&self, period: Duration) -> impl Future<Output = ()> + use<K, V> {
        let slots = Arc::clone(&self.slots);
        async move {
            loop {
                let start = Instant::now();
                tokio::time::sleep(period).await;
                keep_used_after(&mut locked(&slots), start);
            }
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn keep_used_after<K, V>(slots: &mut Slots<K, V>, time: Instant) {
    slots.retain(|_, (slot, used)| *used > time || Arc::strong_count(slot) > 1);
}
