//! What every worker has in common: the store and the broker joined up, and the loops that run on them.
//!
//! The bodies of the jobs are not here. The `reconvene-worker` program passes them in.

mod attempt;
mod claim;
mod coordinator;
mod lane;
mod outbox;
mod park;
mod startup;
mod sweeper;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::attempt::{Claim, JobBody, Report, WorkerFault};
pub use self::lane::LaneSettings;
use self::outbox::Outlet;
use crate::broker::{Link, Publisher};
use crate::run::{Answer, Event, Input, RunId};
use crate::store::{Applied, Attachments, NotApplied, Outbox, Store};
use crate::support::tasks::Tasks;
use crate::wire::JobMessage;

pub struct Pool {
    pub store: Store,
    pub publisher: Publisher,
    /// Publishes events, to queues that others keep, and may not keep well.
    announcer: Publisher,
    /// For consuming.
    pub link: Link,
    /// How long a worker may stay silent before its jobs go to another.
    pub lease: Duration,
    /// Cancelled when the worker is to take nothing new.
    pub draining: CancellationToken,
    /// Cancelled when running jobs are to save their files and go back to the queue.
    handing_back: CancellationToken,
    pub tasks: Tasks,
    attempts: TaskTracker,
    is_set_up: AtomicBool,
    jobs: Outlet<JobMessage>,
    events: Outlet<Event>,
    /// Events that the broker has, and that are yet to be marked so in Postgres.
    confirmed: tokio::sync::Mutex<Vec<(RunId, u64)>>,
    /// Held by the task that is about to mark them.
    gathering_marks: tokio::sync::Mutex<()>,
}

impl Pool {
    /// Connects to nothing yet. `set_up` comes next.
    pub fn new(database_url: &str, amqp_url: &str, lease: Duration) -> Result<Arc<Self>> {
        let draining = CancellationToken::new();
        let pool = Arc::new(Self {
            store: Store::new(database_url, 10)?,
            publisher: Publisher::new(amqp_url, "publishing jobs")?,
            announcer: Publisher::new(amqp_url, "publishing events")?,
            link: Link::new(amqp_url, "consuming")?,
            lease,
            tasks: Tasks::new(draining.clone()),
            draining,
            handing_back: CancellationToken::new(),
            attempts: TaskTracker::new(),
            is_set_up: AtomicBool::new(false),
            jobs: Outlet::new(),
            events: Outlet::new(),
            gathering_marks: Default::default(),
            confirmed: Default::default(),
        });
        pool.tasks.keep("job outbox", &pool, |pool| async move { pool.jobs.pump(&pool, Self::send_jobs).await });
        pool.tasks.keep("event outbox", &pool, |pool| async move { pool.events.pump(&pool, Self::send_events).await });
        pool.tasks.keep("run cache", &pool, |pool| async move { pool.store.forget_idle_runs().await });
        Ok(pool)
    }

    /// Whether a memory or disk alarm holds back what has been published.
    pub fn is_blocked(&self) -> bool {
        self.publisher.is_blocked() || self.announcer.is_blocked()
    }

    /// Commits one step, through any outage of Postgres, and then has its jobs and events published.
    pub async fn apply(
        &self,
        run: RunId,
        input: &Input,
        attachments: &Attachments,
    ) -> Result<Result<Applied, NotApplied>> {
        let applied = self.store.patiently(|| self.store.apply(run, input, attachments)).await?;
        Ok(applied.map(|applied| self.publish(applied)))
    }

    /// For an input that needs no attachments. False if it came too late to change anything.
    pub async fn tell(&self, run: RunId, input: Input) -> Result<bool> {
        Ok(self
            .apply(run, &input, &Attachments::default())
            .await?
            .is_ok_and(|applied| applied.answer != Answer::Ignored))
    }

    /// When a consumer is to be replaced by one on a new channel.
    ///
    /// If a quorum queue is declared again while it is being deleted, RabbitMQ 3.10 does not cancel its consumers. It
    /// goes on giving them messages, which never arrive, and nothing that a client can ask shows it.
    fn consumer_life(&self) -> tokio::time::Sleep {
        tokio::time::sleep(self.lease * 3)
    }

    fn publish(&self, mut applied: Applied) -> Applied {
        let Outbox { jobs, events } = std::mem::take(&mut applied.outbox);
        // Tokio runs the task that was woken last first, and a run waits for its jobs.
        self.events.post(events);
        self.jobs.post(jobs);
        applied
    }

    /// Otherwise the broker logs each connection as lost.
    pub async fn close(&self) {
        tokio::join!(self.link.close(), self.publisher.close(), self.announcer.close());
    }

    /// Takes nothing new, gives running jobs `grace` to finish, and has the rest hand their work back.
    pub async fn drain(&self, grace: impl Future<Output = ()>) {
        self.draining.cancel();
        self.attempts.close();
        tokio::select! {
            () = self.attempts.wait() => {}
            () = grace => self.handing_back.cancel(),
        }
        let settle = async {
            self.attempts.wait().await;
            tokio::join!(self.jobs.flush(), self.events.flush());
        };
        if tokio::time::timeout(Duration::from_secs(30), settle).await.is_err() {
            tracing::warn!("some jobs could not be handed back; they will run again when their leases end");
        }
    }
}
