//! `reconvene-worker`: the daemon.

mod follow;
mod host;
mod jobs;
mod web;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use reconvene::home::Home;
use reconvene::pool::Pool;
use reconvene::run::Lane;
use reconvene::settings::{LogFormat, WorkerRole, WorkerSettings};
use reconvene::stack::Stack;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::host::worker::Worker;
use crate::host::{heap, housekeeping};

/// Takes Reconvene's jobs from RabbitMQ and records their results in Postgres. Run any number, on any hosts.
#[derive(Parser)]
#[command(name = "reconvene-worker", version, after_help = EXAMPLE)]
struct Arguments {
    /// Holds caches and workspaces [default: the user's state directory]
    #[arg(long, env = "RECONVENE_HOME", value_name = "FOLDER")]
    home: Option<PathBuf>,
    /// [default: the private stack in the home]
    #[arg(long, env = "RECONVENE_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
    /// One address, or several with commas between [default: the private stack in the home]
    #[arg(long, env = "RECONVENE_AMQP_URL", value_name = "URL", hide_env_values = true)]
    amqp_url: Option<String>,
    /// The least that is logged
    #[arg(long, env = "RECONVENE_LOG", value_name = "LEVEL", default_value = "info", value_parser = level)]
    log: Level,
    #[command(flatten)]
    settings: WorkerSettings,
}

fn level(name: &str) -> Result<Level, &'static str> {
    name.to_lowercase().replace("warning", "warn").parse().map_err(|_| "give error, warn, info, debug or trace")
}

const EXAMPLE: &str =
    "Example:\n  reconvene-worker --roles turn,gate --slots 8 --allow-repo 'https://git.example.com/**'";

fn main() -> ! {
    reconvene::sandbox::take_over_if_first();
    heap::share_among_threads();
    start()
}

#[tokio::main]
async fn start() -> ! {
    let arguments = Arguments::parse();
    // Libraries' own details can hold what users sent, and lapin repeats the errors that it returns.
    let libraries = Targets::new().with_default(arguments.log.min(Level::WARN)).with_target("lapin", LevelFilter::OFF);
    let filter = libraries.with_target("reconvene", arguments.log);
    let logs = tracing_subscriber::fmt().with_max_level(arguments.log).with_writer(std::io::stderr).with_target(false);
    match arguments.settings.log_format {
        Some(LogFormat::Json) => logs.json().flatten_event(true).with_span_list(false).finish().with(filter).init(),
        Some(LogFormat::Text) | None => logs.with_ansi(std::io::stderr().is_terminal()).finish().with(filter).init(),
    }
    let served = serve(arguments).await.inspect_err(|error| tracing::error!("{error:#}"));
    // A job that could not be handed back may still hold a blocking thread, which the runtime would wait for.
    std::process::exit(served.is_err().into())
}

async fn serve(Arguments { home, database_url, amqp_url, settings, .. }: Arguments) -> Result<()> {
    let home = Home::new(home)?;
    let stack = Stack::find(&home)?.map(|stack| stack.addresses());
    let missing = |name| format!("set {name}, or run `reconvene up` to start the private stack");
    let database_url = database_url.or(stack.as_ref().map(|stack| stack.database_url.clone()));
    let database_url = database_url.with_context(|| missing("RECONVENE_DATABASE_URL"))?;
    let amqp_url = amqp_url.or(stack.as_ref().map(|stack| stack.amqp_url.clone()));
    let amqp_url = amqp_url.with_context(|| missing("RECONVENE_AMQP_URL"))?;

    let metrics = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder()?;
    let pool = Pool::new(&database_url, &amqp_url, settings.lease())?;
    let worker =
        Arc::new(Worker::new(Arc::clone(&pool), home, settings, stack.as_ref().map(|it| it.api_url.clone())).await?);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut told_to_end = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };

    web::server::start(&worker, stack.map(|stack| stack.api_url), metrics)?;
    tokio::select! {
        set_up = pool.set_up() => set_up?,
        () = told_to_end() => return Ok(()),
    }
    if worker.settings.has(WorkerRole::Coordinator) {
        pool.coordinate();
    }
    let lanes = [
        (WorkerRole::Turn, Lane::Turn),
        (WorkerRole::Assemble, Lane::Assemble),
        (WorkerRole::Gate, Lane::Gate),
        (WorkerRole::Gate, Lane::Preview),
        (WorkerRole::Merge, Lane::Merge),
    ];
    for (_, lane) in lanes.into_iter().filter(|&(role, _)| worker.settings.has(role)) {
        pool.serve_lane(jobs::dispatch::lane(&worker, lane));
    }
    if worker.forge.is_set() {
        pool.tasks.keep("pull requests", &worker, follow::for_ever);
    }
    pool.tasks.keep("hourly housekeeping", &worker, housekeeping::hourly);
    pool.tasks.keep("disk housekeeping", &worker, housekeeping::as_needed);
    // How the suite, which runs debug builds, kills the tasks of a real worker.
    let mut kill_tasks = cfg!(debug_assertions).then(|| signal(SignalKind::user_defined1())).transpose()?;
    tracing::info!(host = %worker.host, "the worker is ready");

    loop {
        tokio::select! {
            () = told_to_end() => break,
            error = pool.outdated() => return Err(error),
            Some(()) = async { kill_tasks.as_mut()?.recv().await } => pool.tasks.abort_all(),
        }
    }
    tracing::info!("draining; a second signal hands the running jobs back at once");
    pool.drain(async { drop(tokio::time::timeout(worker.settings.grace(), told_to_end()).await) }).await;
    let _ = tokio::time::timeout(Duration::from_secs(5), pool.tasks.drained()).await;
    pool.close().await;
    Ok(())
}
