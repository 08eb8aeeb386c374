//! Postgres, the record. A run is written by one function, in `writer`; everything else here reads or keeps house.

mod auth;
mod connection;
mod queries;
mod queue;
mod runs;
mod tables;

use anyhow::{Context, Result};
use deadpool::managed::{Pool, PoolError};
use diesel_async::SimpleAsyncConnection;

pub use self::auth::sign_ins::SignInKind;
pub use self::auth::tokens::{Token, new_secret};
use self::connection::pool::{Connector, Held, Patience};
pub use self::queries::inbox::{InboxEntry, Shelf};
pub use self::queries::runs::{Edition, RunFilter};
pub use self::queue::jobs::{Backlog, Hold, Pulse};
pub use self::queue::requests::{Awaiting, Receipt};
pub use self::runs::writer::{Applied, Baggage, Outbox, Rebuff};
use crate::plan::without_password;
use crate::retry::through_outages;

pub struct Store {
    pool: Pool<Connector>,
    runs: runs::cache::RunCache,
    group: runs::group::Group,
    address: String,
}

impl Store {
    /// Connects on first use.
    pub fn new(url: &str, connections: usize) -> Result<Self> {
        // Only a URL can be shown safely: the `key=value` form may hold a password anywhere.
        let address = if url.contains("://") { without_password(url) } else { "the given address".to_owned() };
        let address = address.split('?').next().unwrap_or_default().to_owned();
        Ok(Self {
            pool: connection::connect::pool(url, connections)?,
            runs: runs::cache::RunCache::new(runs::cache::CAPACITY),
            group: Default::default(),
            address,
        })
    }

    async fn connection(&self) -> Result<Held> {
        self.connection_with(Patience::USUAL).await
    }

    async fn connection_with(&self, patience: Patience) -> Result<Held> {
        let cause = |error| if let PoolError::Backend(cause) = error { cause } else { anyhow::anyhow!("{error}") };
        Ok(Held::new(Box::pin(self.pool.get()).await.map_err(cause).with_context(|| self.out_of_reach())?, patience))
    }

    fn out_of_reach(&self) -> String {
        format!("cannot connect to Postgres at {}; check RECONVENE_DATABASE_URL, or run `reconvene up`", self.address)
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(self.connection().await?.batch_execute("SELECT 1").await?)
    }

    /// Tries `operation` through an outage of any length. It gives up only if it keeps failing while Postgres is well.
    pub async fn patiently<T, F: Future<Output = Result<T>>>(&self, operation: impl Fn() -> F) -> Result<T> {
        through_outages(operation, |_| async { self.ping().await.is_err() }).await
    }
}
