//! What a program holds of Postgres. Each file of queries adds its methods.

use anyhow::Result;
use diesel_async::SimpleAsyncConnection;

use super::connection::format::{self, Layout};
use super::connection::pool::{Connection, Database, Timeout};
use super::runs::cache::RunCache;
use crate::support::retry::through_outages;

pub struct Store {
    pub(super) database: Database,
    pub(super) runs: RunCache,
}

impl Store {
    /// Connects on first use.
    pub fn new(url: &str, connections: usize) -> Result<Self> {
        Ok(Self { database: Database::new(url, connections, format::FORMAT)?, runs: RunCache::default() })
    }

    pub(super) async fn connection(&self) -> Result<Connection> {
        self.database.connection(Timeout::USUAL).await
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(self.connection().await?.batch_execute("SELECT 1").await?)
    }

    /// Brings the tables up to date, and returns how many migrations that took. Any number of workers may race.
    pub async fn migrate(&self) -> Result<usize> {
        format::migrate(&self.database).await
    }

    /// Fails if the data is newer than this program.
    pub async fn layout(&self) -> Result<Layout> {
        format::layout(&self.database).await
    }

    /// The format that a migrated database is in now.
    pub async fn format(&self) -> Result<i32> {
        format::current(&mut *self.connection().await?).await
    }

    /// Tries `operation` through an outage of any length. It gives up only if it keeps failing while Postgres is well.
    ///
    /// A change of format counts as an outage, so that a worker which is about to stop refuses and fails nothing.
    pub async fn patiently<T, F: Future<Output = Result<T>>>(&self, operation: impl Fn() -> F) -> Result<T> {
        through_outages(operation, |_| async { self.format().await.ok() != Some(format::FORMAT) }).await
    }

    /// Runs for ever, so that a run at a card, or one that other workers have taken on, holds no memory.
    pub async fn forget_idle_runs(&self) {
        self.runs.forget_idle().await
    }
}
