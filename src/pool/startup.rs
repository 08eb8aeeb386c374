//! A worker's first contact with its servers, which may not be up yet.

use std::io::ErrorKind;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::Pool;
use crate::broker;
use crate::store::FORMAT;
use crate::support::retry::through_outages;

impl Pool {
    /// Migrates the database and declares the queues. It waits for a server that is away, but fails if one refuses.
    pub async fn set_up(&self) -> Result<()> {
        let set_up = || async {
            self.store.migrate().await?;
            broker::declare_all(&self.link.channel().await?).await
        };
        through_outages(set_up, |error| std::future::ready(error.chain().any(is_absence))).await?;
        self.is_set_up.store(true, Relaxed);
        Ok(())
    }

    /// Returns once a newer program has migrated the database, which from then on refuses this one's writes.
    pub async fn outdated(&self) -> anyhow::Error {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if let Ok(format) = self.store.format().await
                && format > FORMAT
            {
                return anyhow!(
                    "the database is now in format {format}, and this program knows {FORMAT}; upgrade this worker"
                );
            }
        }
    }

    pub fn is_set_up(&self) -> bool {
        self.is_set_up.load(Relaxed)
    }
}

/// A bad certificate is an I/O error too, of one of the kinds that are left out here.
fn is_absence(cause: &(dyn std::error::Error + 'static)) -> bool {
    let is_network = |error: &std::io::Error| {
        !matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::Other)
    };
    // Classes 53 and 57: Postgres has no room for a connection, or is starting or stopping.
    let is_restarting = |error: &tokio_postgres::Error| {
        error.is_closed() || error.code().is_some_and(|state| ["53", "57"].contains(&&state.code()[..2]))
    };
    cause.is::<tokio::time::error::Elapsed>()
        || cause.downcast_ref().is_some_and(is_network)
        || cause.downcast_ref().is_some_and(is_restarting)
}
