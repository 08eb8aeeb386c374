//! What every worker has in common: the store and the broker joined up, and the loops that run on them.
//!
//! The bodies of the jobs are not here. The `reconvene-worker` program passes them in.

mod attempt;
mod claim;
mod coordinator;
mod lane;
mod outbox;
mod park;
mod sweeper;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::attempt::{Claim, JobBody, Report, Spoiled};
pub use self::lane::LaneSettings;
use crate::broker::{self, Link, Publisher};
use crate::run::{Answer, Input, Run, RunId};
use crate::store::{Baggage, Outbox, Rebuff, Store};

pub struct Pool {
    pub store: Store,
    pub publisher: Publisher,
    /// For consuming.
    pub link: Link,
    /// How long a worker may stay silent before its jobs go to another.
    pub lease: Duration,
    /// Cancelled when the worker is to take nothing new.
    pub draining: CancellationToken,
    /// Cancelled when running jobs are to save their files and go back to the queue.
    handing_back: CancellationToken,
    attempts: TaskTracker,
    outbox: mpsc::Sender<outbox::Item>,
    /// Events that the broker has, and that are yet to be marked so in Postgres.
    confirmed: tokio::sync::Mutex<Vec<(RunId, u64)>>,
}

impl Pool {
    /// Migrates the database and declares the queues.
    pub async fn connect(database_url: &str, amqp_url: &str, lease: Duration) -> Result<Arc<Self>> {
        let (store, link) = (Store::new(database_url, 10)?, Link::new(amqp_url, "consuming")?);
        store.migrate().await?;
        broker::declare_all(&link.channel().await?).await?;
        let (outbox, pending) = mpsc::channel(4_096);
        let pool = Arc::new(Self {
            store,
            publisher: Publisher::new(amqp_url)?,
            link,
            lease,
            draining: CancellationToken::new(),
            handing_back: CancellationToken::new(),
            attempts: TaskTracker::new(),
            outbox,
            confirmed: Default::default(),
        });
        tokio::spawn(Arc::clone(&pool).pump(pending));
        tokio::spawn(Arc::clone(&pool).forget_idle_runs());
        Ok(pool)
    }

    async fn forget_idle_runs(self: Arc<Self>) {
        const IDLE: Duration = Duration::from_secs(10);
        loop {
            tokio::time::sleep(IDLE).await;
            self.store.forget_runs_idle_for(IDLE);
        }
    }

    /// Commits one step, through any outage of Postgres, and then has its jobs and events published.
    pub async fn apply<T>(
        &self,
        run: RunId,
        input: &Input,
        baggage: &Baggage,
        look: impl Fn(&Run, Answer) -> T,
    ) -> Result<Result<T, Rebuff>> {
        let applied = self.store.patiently(|| self.store.apply(run, input, baggage, &look)).await?;
        Ok(applied.map(|applied| {
            self.post(applied.outbox);
            applied.seen
        }))
    }

    /// For an input that needs no baggage. False if it came too late to change anything.
    pub async fn tell(&self, run: RunId, input: Input) -> Result<bool> {
        Ok(self.apply(run, &input, &Baggage::default(), |_, answer| answer != Answer::Ignored).await?.unwrap_or(false))
    }

    /// When a consumer is to be replaced by one on a new channel.
    ///
    /// If a quorum queue is declared again while it is being deleted, RabbitMQ 3.10 does not cancel its consumers. It
    /// goes on giving them messages, which never arrive, and nothing that a client can ask shows it.
    fn consumer_life(&self) -> tokio::time::Sleep {
        tokio::time::sleep(self.lease * 3)
    }

    /// Never waits: what does not fit, or is not confirmed, is in Postgres for the sweeper.
    fn post(&self, outbox: Outbox) {
        if !outbox.jobs.is_empty() || !outbox.events.is_empty() {
            let _ = self.outbox.try_send(outbox::Item::Publish(outbox));
        }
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
            self.flush().await;
        };
        if tokio::time::timeout(Duration::from_secs(30), settle).await.is_err() {
            tracing::warn!("some jobs could not be handed back; they will run again when their leases end");
        }
    }
}
