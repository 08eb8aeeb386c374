//! The pool of connections, each of which is given up when Postgres stays silent on it.
//!
//! TCP's own timers notice a host that is gone, but not a proxy or a server that takes requests and never answers.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use anyhow::{Context, Result};
use deadpool::managed::{Manager, Metrics, Object, Pool, PoolError, QueueMode, RecycleError, RecycleResult};
use diesel_async::AsyncPgConnection;
use diesel_async::pooled_connection::PoolableConnection;
use futures::FutureExt;
use tokio_postgres::Config;
use tokio_util::task::AbortOnDropHandle;

use super::connect::{self, Driver};
use crate::plan::without_password;

pub(crate) struct Database {
    pool: Pool<Connector>,
    /// Fit to be shown.
    address: String,
}

impl Database {
    /// Connects on first use, as a program of this format.
    pub fn new(url: &str, connections: usize, format: i32) -> Result<Self> {
        // Only a URL can be shown safely: the `key=value` form may hold a password anywhere.
        let address = if url.contains("://") { without_password(url) } else { "the given address".to_owned() };
        let connector = Connector { config: connect::config(url, format)?, stalls: Arc::default() };
        Ok(Self {
            // The connection that was used last has its statements prepared.
            pool: Pool::builder(connector).max_size(connections).queue_mode(QueueMode::Lifo).build()?,
            address: address.split('?').next().unwrap_or_default().to_owned(),
        })
    }

    pub async fn connection(&self, timeout: Timeout) -> Result<Connection> {
        let cause = |error| if let PoolError::Backend(cause) = error { cause } else { anyhow::anyhow!("{error}") };
        let pooled = Box::pin(self.pool.get()).await.map_err(cause).with_context(|| self.out_of_reach())?;
        Ok(Connection::new(pooled, timeout))
    }

    /// One that closes when it is dropped, and on which Postgres may take as long as it needs.
    pub(super) async fn unpooled(&self) -> Result<Watched> {
        self.pool.manager().create().await.with_context(|| self.out_of_reach())
    }

    fn out_of_reach(&self) -> String {
        format!("cannot connect to Postgres at {}; check RECONVENE_DATABASE_URL, or run `reconvene up`", self.address)
    }
}

/// For how many seconds Postgres may say nothing before a connection is given up.
#[derive(Clone, Copy)]
pub(crate) struct Timeout(u32);

impl Timeout {
    /// For renewing a lease, which leaves time to try another connection.
    pub const BRIEF: Self = Self(3);
    /// Longer than a frozen rival can hold a lock.
    pub const USUAL: Self = Self(12);

    pub fn to_write(bytes: usize) -> Self {
        Self(Self::USUAL.0 + (bytes >> 20) as u32)
    }
}

struct Connector {
    config: Config,
    /// What stalls one connection has usually stalled all, so each stall retires those made before it.
    stalls: Arc<AtomicU64>,
}

pub(super) struct Watched {
    pub connection: AsyncPgConnection,
    silence: Arc<Silence>,
    stalls_before: u64,
    _watch: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Silence {
    /// Counted in ticks, so that the time for which this process was frozen is not held against Postgres.
    seconds: AtomicU32,
    /// 0 while the connection is in the pool.
    timeout: AtomicU32,
}

impl Connector {
    async fn connect(&self) -> Result<Watched> {
        let (silence, stalls_before) = (Arc::<Silence>::default(), self.stalls.load(Relaxed));
        let (client, driver) = connect::open(&self.config).await?;
        let _watch =
            AbortOnDropHandle::new(tokio::spawn(watch(driver, Arc::clone(&silence), Arc::clone(&self.stalls))));
        Ok(Watched { connection: connect::prepare(client).await?, silence, stalls_before, _watch })
    }
}

impl Manager for Connector {
    type Type = Watched;
    type Error = anyhow::Error;

    async fn create(&self) -> Result<Watched> {
        let deadline = Duration::from_secs(Timeout::USUAL.0.into());
        tokio::time::timeout(deadline, self.connect()).await.context("it does not answer")?
    }

    async fn recycle(&self, idle: &mut Watched, _: &Metrics) -> RecycleResult<anyhow::Error> {
        let is_sound = !idle.connection.is_broken() && idle.stalls_before == self.stalls.load(Relaxed);
        if is_sound { Ok(()) } else { Err(RecycleError::message("the connection is broken")) }
    }
}

/// The driver is woken by each new request and by each byte that moves. Ending it fails all that waits on it.
async fn watch(mut driver: Driver, silence: Arc<Silence>, stalls: Arc<AtomicU64>) {
    let touched = Arc::clone(&silence);
    let driver = AbortOnDropHandle::new(tokio::spawn(std::future::poll_fn(move |context| {
        touched.seconds.store(0, Relaxed);
        driver.poll_unpin(context)
    })));
    while !driver.is_finished() {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let (earlier, timeout) = (silence.seconds.fetch_add(1, Relaxed), silence.timeout.load(Relaxed));
        if timeout > 0 && earlier >= timeout && silence.seconds.load(Relaxed) > earlier {
            tracing::warn!("Postgres has been silent for {timeout} s, so the connection is given up");
            stalls.fetch_add(1, Relaxed);
            return;
        }
    }
}

/// A connection that is out of the pool. Only then does its silence count.
pub(crate) struct Connection(Object<Connector>);

impl Connection {
    fn new(connection: Object<Connector>, timeout: Timeout) -> Self {
        connection.silence.seconds.store(0, Relaxed);
        connection.silence.timeout.store(timeout.0, Relaxed);
        Self(connection)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.silence.timeout.store(0, Relaxed);
    }
}

impl Deref for Connection {
    type Target = AsyncPgConnection;

    fn deref(&self) -> &AsyncPgConnection {
        &self.0.connection
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut AsyncPgConnection {
        &mut self.0.connection
    }
}
