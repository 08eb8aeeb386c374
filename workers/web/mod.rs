//! The `web` role: the HTTP API and the pages. It stores and delivers requests, and a coordinator applies them.

mod api;
mod auth;
mod diff;
mod error;
mod extract;
mod memo;
mod pages;
mod wakes;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::routing::{delete, get, post};
use axum::serve::ListenerExt;
use metrics_exporter_prometheus::PrometheusHandle;
use reconvene::run::{RefusalKind, Run};
use reconvene::settings::WorkerRole;
use reconvene::store::{Edition, Store};
use tokio::net::TcpListener;

use self::api::{changes, health, logs, notes, preview, requests, runs, stream};
use self::error::ApiError;
use self::memo::Memo;
use self::wakes::Wakes;
use crate::host::worker::Worker;

const DEFAULT_PORT: u16 = 7420;

pub struct Web {
    worker: Arc<Worker>,
    wakes: Arc<Wakes>,
    runs: Memo<Edition, Arc<Run>>,
    kept: pages::Kept,
    metrics: PrometheusHandle,
    /// How people reach this role, with no slash at the end.
    url: String,
}

type State = axum::extract::State<Arc<Web>>;

impl Web {
    fn store(&self) -> &Store {
        &self.worker.pool.store
    }
}

/// Serves in the background until the process ends.
pub async fn start(worker: &Arc<Worker>, stack_url: Option<String>, metrics: PrometheusHandle) -> Result<()> {
    let (settings, is_web) = (&worker.settings, worker.settings.has(WorkerRole::Web));
    let stack_address = stack_url.and_then(|url| url.strip_prefix("http://")?.parse().ok());
    let default = stack_address.unwrap_or(SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_PORT)));
    let listener = match settings.listen {
        Some(address) => Some(TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?),
        None if is_web => TcpListener::bind(default).await.ok(),
        None => return Ok(()),
    };
    let address = listener.as_ref().map_or(Ok(default), TcpListener::local_addr)?;
    let url = settings.public_url.clone().unwrap_or_else(|| format!("http://{address}"));
    let web = Web {
        worker: Arc::clone(worker),
        wakes: Arc::default(),
        runs: Memo::new(8),
        kept: pages::Kept::new(),
        metrics,
        url: url.trim_end_matches('/').into(),
    };
    if is_web {
        tokio::spawn(Arc::clone(&web.wakes).listen(Arc::clone(&worker.pool)));
    }
    let routes = routes(is_web).with_state(Arc::new(web));
    tokio::spawn(async move {
        let listener = match listener {
            Some(listener) => listener,
            None => take_over(address).await,
        };
        tracing::info!("listening on http://{address}");
        axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), routes).await
    });
    Ok(())
}

/// Workers on one host share the default address: whichever has it serves, and another takes over when it ends.
async fn take_over(address: SocketAddr) -> TcpListener {
    tracing::info!("{address} is in use; this worker will serve it once it is free");
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        if let Ok(listener) = TcpListener::bind(address).await {
            return listener;
        }
    }
}

fn routes(is_web: bool) -> Router<Arc<Web>> {
    let health = Router::new()
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(health::metrics));
    let api = Router::new()
        .route("/api/runs", get(runs::list).post(requests::run))
        .route("/api/runs/{id}", get(runs::show))
        .route("/api/runs/{id}/events", get(runs::events))
        .route("/api/runs/{id}/stream", get(stream::events))
        .route("/api/runs/{id}/logs", get(logs::list))
        .route("/api/runs/{id}/diff", get(changes::diff))
        .route("/api/runs/{id}/bundle", get(changes::bundle))
        .route("/api/runs/{id}/signals", post(requests::signal))
        .route("/api/runs/{id}/steer", post(requests::steer))
        .route("/api/runs/{id}/assembly/review", post(requests::review))
        .route("/api/runs/{id}/preview", post(preview::start))
        .route("/api/sign-in", post(auth::sign_in).delete(auth::sign_out))
        .route("/api/sign-in/link", post(auth::make_link))
        .route("/api/notes", get(notes::list))
        .route("/api/notes/{id}", delete(notes::delete));
    (if is_web { health.merge(api).merge(pages::routes()) } else { health })
        .fallback(async || ApiError::from(RefusalKind::NotFound.because("there is no such route")))
        .method_not_allowed_fallback(error::wrong_method)
        .layer(axum::middleware::map_response(never_sniffed))
}

/// Diffs and logs are agents' text, which a browser must not take for a page.
async fn never_sniffed(mut response: Response) -> Response {
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
