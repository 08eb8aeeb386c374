//! What took long to work out, kept for the requests that follow. A key names a value that can never change.

use std::hash::Hash;
use std::time::Duration;

use reconvene::support::recent::Recent;
use tokio::sync::OnceCell;

use super::error::Answer;

pub struct Memo<K, V>(Recent<K, OnceCell<V>>);

impl<K: Eq + Hash + Send + 'static, V: Clone + Send + Sync + 'static> Memo<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self(Recent::new(capacity))
    }

    /// Runs for ever.
    pub async fn forget_idle(&self) {
        self.0.forget_idle(Duration::from_secs(60)).await
    }

    /// Those who ask at the same time share one `work`. A failure is not kept.
    pub async fn get(&self, key: K, work: impl Future<Output = Answer<V>>) -> Answer<V> {
        self.0.slot(key).get_or_try_init(|| work).await.cloned()
    }
}
