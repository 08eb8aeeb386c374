//! Reconvene's side of `scripts/bench loop`: the real pool, store and broker, with jobs that do nothing.
//!
//! Arguments: the database's address, the broker's, how many runs to time one at a time, and how many with 200 in flight.

mod bodies;
mod client;

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use reconvene::pool::{LaneSettings, Pool};
use reconvene::run::{CardReason, EventKind, Lane, RunId};
use reconvene::settings::WorkerSettings;
use serde_json::json;
use uuid::Uuid;

use self::bodies::{Bodies, HOST};
use self::client::Client;

const IN_FLIGHT: usize = 200;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [database_url, amqp_url, alone, together] = &arguments[..] else {
        eprintln!("this one is run by `scripts/bench loop`");
        return Ok(());
    };
    let (bodies, client) = (start_worker(database_url, amqp_url).await?, Client::connect(amqp_url).await?);
    let runs = async |count: usize, at_once: usize| {
        stream::repeat_with(|| one_run(&client, &bodies)).take(count).buffer_unordered(at_once).try_collect().await
    };
    let _warm_up: Vec<(f64, f64)> = runs(IN_FLIGHT, IN_FLIGHT).await?;
    let (run_ms, approval_ms): (Vec<_>, Vec<_>) = runs(alone.parse()?, 1).await?.into_iter().unzip();
    let started = Instant::now();
    let runs_per_second = runs(together.parse()?, IN_FLIGHT).await?.len() as f64 / started.elapsed().as_secs_f64();
    println!("{}", json!({ "run_ms": run_ms, "approval_ms": approval_ms, "runs_per_second": runs_per_second }));
    Ok(())
}

async fn start_worker(database_url: &str, amqp_url: &str) -> Result<Arc<Bodies>> {
    let defaults = WorkerSettings::default();
    let pool = Pool::new(database_url, amqp_url, defaults.lease())?;
    pool.set_up().await?;
    let bodies = Arc::new(Bodies { pool: Arc::clone(&pool), merges_started: Default::default() });
    for lane in [Lane::Turn, Lane::Assemble, Lane::Gate, Lane::Merge] {
        let bodies = Arc::clone(&bodies);
        pool.serve_lane(LaneSettings {
            lane,
            slots: defaults.slots(),
            host: (lane == Lane::Turn).then_some(HOST),
            serves: Box::new(|_| true),
            has_room: Box::new(|| true),
            body: Arc::new(move |claim| Arc::clone(&bodies).perform(claim).boxed()),
        });
    }
    pool.coordinate();
    Ok(bodies)
}

/// The milliseconds for the whole run, and from the approval to the start of its merge.
async fn one_run(client: &Client, bodies: &Bodies) -> Result<(f64, f64)> {
    let (id, started) = (RunId(Uuid::new_v4()), Instant::now());
    let plan = json!({
        "goal": "Do nothing", "repo": format!("/nowhere/{id}"),
        "subtasks": (["a", "b", "c", "d"].map(|id| json!({ "id": id, "prompt": "Do nothing." }))),
        "agents": [{ "name": "idle", "command": "true" }],
        "gates": [{ "name": "tests", "kind": "build-test", "command": "true" }],
    });
    let EventKind::ReviewRequested { reason: CardReason::GatesPassed, tree_hash, accumulated_feedback, .. } =
        client.send(id, "run", plan).await?
    else {
        bail!("the run {id} did not pass its gate");
    };
    ensure!(accumulated_feedback.len() == 1, "the run {id} was not rejected once");
    let approved = Instant::now();
    client.send(id, "review", json!({ "approved": true, "tree_hash": tree_hash })).await?;
    let merge_started = bodies.merges_started.lock().unwrap().remove(&id).context("nothing was merged")?;
    Ok((started.elapsed().as_secs_f64() * 1e3, (merge_started - approved).as_secs_f64() * 1e3))
}
