//! Growing, jittered delays. The `backoff` crate is used here and nowhere else.

use std::time::Duration;

use backoff::backoff::Backoff;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

/// Delays that double up to a ceiling and never run out. Whoever retries decides when to stop.
pub struct Delays(ExponentialBackoff);

impl Delays {
    pub fn new(first: Duration, longest: Duration) -> Self {
        let mut builder = ExponentialBackoffBuilder::new();
        builder
            .with_initial_interval(first)
            .with_max_interval(longest)
            .with_multiplier(2.0)
            .with_max_elapsed_time(None);
        Self(builder.build())
    }

    /// For a server that may be restarting.
    pub fn for_server() -> Self {
        Self::new(Duration::from_millis(50), Duration::from_secs(2))
    }

    pub fn next_delay(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(self.0.max_interval)
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next_delay()).await;
    }

    pub fn reset(&mut self) {
        self.0.reset();
    }
}
