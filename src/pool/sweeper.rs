//! Recovery: what a worker or the broker dropped is found in Postgres and set going again.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Pool;
use crate::broker::{Outgoing, Queue};
use crate::run::{Attempt, Input, JobId, RunId, Time};
use crate::support::retry::Delays;
use crate::support::tasks::guarded;

/// Since when each has shown the same last sign of life.
#[derive(Default)]
struct Quiet {
    attempts: HashMap<((RunId, Attempt), Time), Instant>,
    turns: HashMap<((RunId, JobId), Option<Time>), Instant>,
}

/// Goes on watching `found`, and returns those whose sign has stayed the same for `period`.
fn unchanged<K: Copy + Eq + Hash, S: Eq + Hash>(
    watched: &mut HashMap<(K, S), Instant>,
    found: Vec<(K, S)>,
    period: Duration,
) -> Vec<K> {
    let earlier = std::mem::take(watched);
    watched.extend(found.into_iter().map(|it| {
        let since = earlier.get(&it).copied().unwrap_or_else(Instant::now);
        (it, since)
    }));
    watched.iter().filter(|(_, since)| since.elapsed() >= period).map(|(&(key, _), _)| key).collect()
}

impl Pool {
    pub(super) async fn sweep_until_drained(self: &Arc<Self>) {
        let period = (self.lease / 10).min(Duration::from_secs(1));
        let (mut watching_since, mut last_seen, mut quiet) = (Instant::now(), Instant::now(), Quiet::default());
        // From zero, so that the first one shows as an increase.
        metrics::counter!("reconvene_lost_leases_total").increment(0);
        metrics::counter!("reconvene_rejected_messages_total").increment(0);
        let watch = async {
            loop {
                tokio::time::sleep(period).await;
                // Leases also run out while Postgres is away or this process is frozen, through no fault of their holders.
                if self.store.ping().await.is_err() || last_seen.elapsed() > self.lease / 2 {
                    (watching_since, quiet) = (Instant::now(), Quiet::default());
                }
                last_seen = Instant::now();
                if watching_since.elapsed() > self.lease / 2 {
                    warn(self.reclaim(&mut quiet).await);
                }
            }
        };
        let offer = async {
            loop {
                tokio::time::sleep(period).await;
                warn(self.offer_again().await);
            }
        };
        // While one subscriber's queue refuses events, each sweep gives all the others one more copy.
        let announce = async {
            let mut delays = Delays::new(period, self.lease * 3);
            loop {
                delays.wait().await;
                warn(self.announce_again().await.inspect(|()| delays.reset()));
            }
        };
        let take_back = async {
            loop {
                tokio::time::sleep(self.lease).await;
                warn(self.store.take_back_mended_runs().await);
            }
        };
        self.draining.run_until_cancelled(futures::future::join4(watch, offer, announce, take_back)).await;
    }

    /// Postgres's clock only says whom to watch. It leaps when the machine has slept or is set right, so the second half
    /// of a lease is timed here, by a clock that does neither.
    async fn reclaim(&self, quiet: &mut Quiet) -> Result<()> {
        let (asked, half) = (Instant::now(), self.lease / 2);
        let (attempts, turns) = (self.store.quiet_attempts(half).await?, self.store.turns_on_quiet_hosts(half).await?);
        // An answer that was long in coming may be from the first moment after an outage.
        if asked.elapsed() > half {
            *quiet = Quiet::default();
            return Ok(());
        }
        let (expired, stranded) =
            (unchanged(&mut quiet.attempts, attempts, half), unchanged(&mut quiet.turns, turns, half));
        for (run, attempt) in expired {
            if self.tell_or_warn(run, Input::Lose { attempt }).await {
                metrics::counter!("reconvene_lost_leases_total").increment(1);
                tracing::warn!(%run, job = %attempt.job, attempt = attempt.number, "a lease ran out");
            }
        }
        for (run, job) in stranded {
            self.tell_or_warn(run, Input::HostSilent { job }).await;
        }
        Ok(())
    }

    /// Whatever is wrong with one run, the others are still recovered.
    async fn tell_or_warn(&self, run: RunId, input: Input) -> bool {
        let told = guarded(self.tell(run, input)).await;
        told.inspect_err(|error| tracing::warn!(%run, "its recovery will be tried again: {error:#}")).unwrap_or(false)
    }

    /// How long something may be on its way before it is taken to be lost.
    fn in_flight(&self) -> Duration {
        self.lease * 2 / 5
    }

    async fn offer_again(&self) -> Result<()> {
        // Each sweep during an alarm would add another copy of everything to what waits to be published.
        if self.publisher.is_blocked() {
            return Ok(());
        }
        self.jobs.post(self.store.offer_unblocked_jobs().await?);

        // Only what a queue is short of is sent again, so its depth stays the true backlog.
        for backlog in self.store.backlogs(self.in_flight()).await? {
            let channel = self.link.channel().await?;
            let depth = Queue::for_job(backlog.lane, backlog.host).declare(&channel).await?;
            channel.close(200, "done".into()).await?;
            let shortfall = backlog.jobs - i64::from(depth);
            if shortfall > 0 {
                self.jobs.post(self.store.offer_again(&backlog, self.in_flight(), shortfall).await?);
            }
        }
        for (kind, key) in self.store.overdue_requests(self.in_flight()).await? {
            self.publisher.deliver(Outgoing::stored_request(kind, &key, None)).await?;
        }
        Ok(())
    }

    async fn announce_again(self: &Arc<Self>) -> Result<()> {
        let events = self.store.unpublished_events(self.in_flight(), 2_000).await?;
        if events.is_empty() { Ok(()) } else { Arc::clone(self).send_events(events).await?.await }
    }
}

fn warn(swept: Result<()>) {
    if let Err(error) = swept {
        tracing::warn!("the sweep will be tried again: {error:#}");
    }
}
