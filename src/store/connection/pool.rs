//! The pool of connections, each of which is given up when Postgres stays silent on it.
//!
//! TCP's own timers notice a host that is gone, but not a proxy or a server that takes requests and never answers.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use anyhow::{Context, Result};
use deadpool::managed::{Manager, Metrics, Object, RecycleError, RecycleResult};
use diesel_async::AsyncPgConnection;
use diesel_async::pooled_connection::PoolableConnection;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio_postgres::Config;
use tokio_util::task::AbortOnDropHandle;

/// For how many seconds Postgres may say nothing before a connection is given up.
#[derive(Clone, Copy)]
pub(crate) struct Patience(u32);

impl Patience {
    /// For renewing a lease, which leaves time to try another connection.
    pub const BRIEF: Self = Self(3);
    /// Longer than a frozen rival can hold a lock.
    pub const USUAL: Self = Self(12);

    pub fn to_write(bytes: usize) -> Self {
        Self(Self::USUAL.0 + (bytes >> 20) as u32)
    }
}

/// Reads and writes a connection's socket, for as long as it is polled.
pub(crate) type Driver = BoxFuture<'static, Result<(), tokio_postgres::Error>>;

pub(crate) struct Connector {
    config: Config,
    /// What stalls one connection has usually stalled all, so each stall retires those made before it.
    stalls: Arc<AtomicU64>,
}

pub(crate) struct Watched {
    pub connection: AsyncPgConnection,
    pulse: Arc<Pulse>,
    stalls_before: u64,
    _watch: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Pulse {
    /// Counted in ticks, so that the time for which this process was frozen is not held against Postgres.
    silent_seconds: AtomicU32,
    /// 0 while the connection is in the pool.
    patience: AtomicU32,
}

impl Connector {
    pub fn new(config: Config) -> Self {
        Self { config, stalls: Arc::default() }
    }

    async fn connect(&self) -> Result<Watched> {
        let (pulse, stalls_before) = (Arc::<Pulse>::default(), self.stalls.load(Relaxed));
        let (client, driver) = super::connect::open(&self.config).await?;
        let _watch = AbortOnDropHandle::new(tokio::spawn(watch(driver, Arc::clone(&pulse), Arc::clone(&self.stalls))));
        Ok(Watched { connection: super::connect::prepare(client).await?, pulse, stalls_before, _watch })
    }
}

impl Manager for Connector {
    type Type = Watched;
    type Error = anyhow::Error;

    async fn create(&self) -> Result<Watched> {
        let deadline = Duration::from_secs(Patience::USUAL.0.into());
        tokio::time::timeout(deadline, self.connect()).await.context("it does not answer")?
    }

    async fn recycle(&self, idle: &mut Watched, _: &Metrics) -> RecycleResult<anyhow::Error> {
        let is_sound = !idle.connection.is_broken() && idle.stalls_before == self.stalls.load(Relaxed);
        if is_sound { Ok(()) } else { Err(RecycleError::message("the connection is broken")) }
    }
}

/// The driver is woken by each new request and by each byte that moves. Ending it fails all that waits on it.
async fn watch(mut driver: Driver, pulse: Arc<Pulse>, stalls: Arc<AtomicU64>) {
    let touched = Arc::clone(&pulse);
    let driver = AbortOnDropHandle::new(tokio::spawn(std::future::poll_fn(move |context| {
        touched.silent_seconds.store(0, Relaxed);
        driver.poll_unpin(context)
    })));
    while !driver.is_finished() {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let (earlier, patience) = (pulse.silent_seconds.fetch_add(1, Relaxed), pulse.patience.load(Relaxed));
        if patience > 0 && earlier >= patience && pulse.silent_seconds.load(Relaxed) > earlier {
            tracing::warn!("Postgres has been silent for {patience} s, so the connection is given up");
            stalls.fetch_add(1, Relaxed);
            return;
        }
    }
}

/// A connection that is out of the pool. Only then does its silence count.
pub(crate) struct Held(Object<Connector>);

impl Held {
    pub fn new(connection: Object<Connector>, patience: Patience) -> Self {
        connection.pulse.silent_seconds.store(0, Relaxed);
        connection.pulse.patience.store(patience.0, Relaxed);
        Self(connection)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.pulse.patience.store(0, Relaxed);
    }
}

impl Deref for Held {
    type Target = AsyncPgConnection;

    fn deref(&self) -> &AsyncPgConnection {
        &self.0.connection
    }
}

impl DerefMut for Held {
    fn deref_mut(&mut self) -> &mut AsyncPgConnection {
        &mut self.0.connection
    }
}
