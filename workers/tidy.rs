//! What keeps a worker's disk from growing with the number of runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use reconvene::agent::Session;
use reconvene::git::{Pruning, blocking, repack};

use crate::worker::Worker;

const IDLE_LIMIT: Duration = Duration::from_secs(7 * 24 * 3_600);

pub async fn hourly(worker: Arc<Worker>) {
    loop {
        if let Err(error) = tidy(&worker).await {
            tracing::warn!("the cache will be tidied again in an hour: {error:#}");
        }
        tokio::time::sleep(Duration::from_secs(3_600)).await;
    }
}

async fn tidy(worker: &Worker) -> Result<()> {
    let home = worker.home.clone();
    blocking(move || Ok(Session::remove_expired(&home))).await?;
    let needed = worker.pool.store.open_repos().await?;
    Pruning { idle_for: IDLE_LIMIT, needed, dry_run: false }.run(&worker.home).await?;
    repack(&worker.home).await
}
