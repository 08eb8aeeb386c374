//! Trying again, after growing, jittered delays. The `backoff` crate is used here and nowhere else.

use std::time::Duration;

use anyhow::{Error, Result};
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

/// Tries `operation` through an outage of any length, and gives up only on failures that no outage explains.
///
/// A server that goes away in the middle can look like one that refuses, but not five times in a row.
pub async fn through_outages<T, F, G>(operation: impl Fn() -> F, is_outage: impl Fn(&Error) -> G) -> Result<T>
where
    F: Future<Output = Result<T>>,
    G: Future<Output = bool>,
{
    let (mut delays, mut strikes) = (Delays::for_server(), 0);
    loop {
        let error = match operation().await {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        strikes = if is_outage(&error).await { 0 } else { strikes + 1 };
        if strikes == 5 {
            return Err(error);
        }
        tracing::warn!("will try again: {error:#}");
        delays.wait().await;
    }
}
