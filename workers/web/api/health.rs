//! The three routes that need no token. They tell nothing about any run.

use std::time::Duration;

use axum::extract::State as Shared;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use reconvene::run::{Lane, RefusalKind};

use crate::web::error::Answer;
use crate::web::state::State;

const DEADLINE: Duration = Duration::from_secs(2);

pub async fn alive() -> &'static str {
    "ok\n"
}

pub async fn ready(Shared(web): State) -> Answer<&'static str> {
    let pool = &web.worker.pool;
    let down = pool.tasks.down();
    let restarting = format!("these tasks ended, and are being started again: {}", down.join(", "));
    let fault = if pool.draining.is_cancelled() {
        "the worker is draining"
    } else if !down.is_empty() {
        &restarting
    } else if !matches!(tokio::time::timeout(DEADLINE, pool.store.ping()).await, Ok(Ok(()))) {
        "Postgres cannot be reached"
    } else if !pool.link.is_connected() {
        "RabbitMQ cannot be reached"
    } else if !pool.is_set_up() {
        "the worker is starting"
    } else if pool.is_blocked() {
        "RabbitMQ has a memory or disk alarm"
    } else if !web.worker.disk.has_room() {
        crate::host::disk::FULL
    } else {
        return Ok("ready\n");
    };
    Err(RefusalKind::Unavailable.because(fault).into())
}

/// The pool's figures are counted when they are asked for, so they cost nothing otherwise.
pub async fn metrics(Shared(web): State) -> impl IntoResponse {
    let depths = tokio::time::timeout(DEADLINE, web.store().depths()).await.ok().and_then(Result::ok);
    metrics::gauge!("reconvene_database_up").set(u8::from(depths.is_some()));
    if let Some(depths) = depths {
        for lane in Lane::ALL {
            let (jobs, oldest) = depths.queued.get(lane).copied().unwrap_or_default();
            metrics::gauge!("reconvene_backlog_jobs", "lane" => lane.as_str()).set(jobs as f64);
            metrics::gauge!("reconvene_oldest_job_age_seconds", "lane" => lane.as_str()).set(oldest);
        }
        metrics::gauge!("reconvene_open_cards").set(depths.open_cards as f64);
    }
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], web.metrics.render())
}
