//! What took long to work out, kept for the requests that follow. A key names a value that can never change.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, OnceCell};

use super::error::Answer;

const IDLE: Duration = Duration::from_secs(60);

type Slots<K, V> = HashMap<K, (Arc<OnceCell<V>>, Instant)>;

pub struct Recent<K, V> {
    slots: Arc<Mutex<Slots<K, V>>>,
    capacity: usize,
}

impl<K: Clone + Eq + Hash + Send + 'static, V: Clone + Send + Sync + 'static> Recent<K, V> {
    pub fn new(capacity: usize) -> Self {
        let slots = Arc::<Mutex<Slots<K, V>>>::default();
        let swept = Arc::clone(&slots);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(IDLE).await;
                swept.lock().await.retain(|_, (_, used)| used.elapsed() < IDLE);
            }
        });
        Self { slots, capacity }
    }

    /// Those who ask at the same time share one `work`. A failure is not kept.
    pub async fn get(&self, key: K, work: impl Future<Output = Answer<V>>) -> Answer<V> {
        let mut slots = self.slots.lock().await;
        let slot = slots.remove(&key).map(|(slot, _)| slot).unwrap_or_default();
        if slots.len() >= self.capacity
            && let Some(oldest) = slots.iter().min_by_key(|(_, (_, used))| *used).map(|(key, _)| key.clone())
        {
            slots.remove(&oldest);
        }
        slots.insert(key, (Arc::clone(&slot), Instant::now()));
        drop(slots);
        slot.get_or_try_init(|| work).await.cloned()
    }
}
