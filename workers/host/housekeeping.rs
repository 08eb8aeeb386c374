//! What keeps a worker's disk from growing with the number of runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::OptionFuture;
use reconvene::agent::Session;
use reconvene::git::{Overgrown, Pruning, make_room, repack};
use reconvene::support::retry::Delays;

use super::worker::Worker;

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
    tokio::task::spawn_blocking(move || Session::remove_expired(&home)).await?;
    let needed = worker.pool.store.open_repos().await?;
    Pruning { idle_for: IDLE_LIMIT, needed, dry_run: false }.run(&worker.home).await?;
    repack(&worker.home).await
}

/// For what cannot wait an hour: a disk that runs low, and a store that grows with each run. Each try that leaves something
/// to do is followed by a longer wait.
pub async fn as_needed(worker: Arc<Worker>) {
    let mut delays = Delays::new(Duration::from_secs(3), Duration::from_secs(600));
    loop {
        delays.wait().await;
        match relieve(&worker).await {
            Ok(true) => delays.reset(),
            Ok(false) => {}
            Err(error) => tracing::warn!("the cache will be tidied again: {error:#}"),
        }
    }
}

/// Whether all is well now.
async fn relieve(worker: &Worker) -> Result<bool> {
    let is_low = || !worker.disk.has_room() || worker.disk.is_below(&worker.sandbox.limits());
    if is_low() {
        make_room(&worker.home).await?;
        return Ok(!is_low());
    }
    let overgrown = Overgrown::find(&worker.home);
    if overgrown.is_empty() {
        return Ok(true);
    }
    let hold = || overgrown.into_iter().map(Overgrown::shed).collect::<Result<Vec<_>>>();
    let mut is_done = true;
    for shedding in worker.disk.between_jobs(hold).await? {
        is_done &= OptionFuture::from(shedding).await.transpose()?.is_some();
    }
    Ok(is_done)
}
