//! Listening for HTTP.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::serve::ListenerExt;
use metrics_exporter_prometheus::PrometheusHandle;
use reconvene::run::RefusalKind;
use reconvene::settings::WorkerRole;
use tokio::sync::OnceCell;

use super::error::{self, ApiError};
use super::state::Web;
use super::{api, pages};
use crate::host::worker::Worker;

const DEFAULT_PORT: u16 = 7420;

struct Server {
    address: SocketAddr,
    /// Kept here, so that it outlives a task that ends.
    listener: OnceCell<TcpListener>,
    routes: Router,
}

/// Serves in the background until the process ends.
pub fn start(worker: &Arc<Worker>, stack_url: Option<String>, metrics: PrometheusHandle) -> Result<()> {
    let (settings, is_web) = (&worker.settings, worker.settings.has(WorkerRole::Web));
    let stack_address = stack_url.and_then(|url| url.strip_prefix("http://")?.parse().ok());
    let default = stack_address.unwrap_or(SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_PORT)));
    let listener = match settings.listen {
        Some(address) => Some(bind(address).with_context(|| format!("cannot listen on {address}"))?),
        None if is_web => bind(default).ok(),
        None => return Ok(()),
    };
    let address = listener.as_ref().map_or(Ok(default), TcpListener::local_addr)?;
    let url = settings.public_url.clone().unwrap_or_else(|| format!("http://{address}"));
    let (web, tasks) = (Arc::new(Web::new(Arc::clone(worker), metrics, &url)), &worker.pool.tasks);
    if is_web {
        tasks.keep("web queue", &web, |web| async move { web.wakes.listen(&web.worker.pool).await });
        tasks.keep("page cache", &web, |web| async move { web.forget_idle().await });
    }
    let server = Server { address, listener: OnceCell::new_with(listener), routes: routes(is_web).with_state(web) };
    tasks.keep("http", &Arc::new(server), |server| async move {
        let Err(error) = server.serve().await;
        tracing::error!("cannot serve HTTP: {error}");
    });
    Ok(())
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    TcpListener::bind(address).and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
}

impl Server {
    async fn serve(&self) -> std::io::Result<!> {
        let listener = self.listener.get_or_init(|| take_over(self.address)).await;
        let listener = tokio::net::TcpListener::from_std(listener.try_clone()?)?;
        tracing::info!("listening on http://{}", self.address);
        axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), self.routes.clone()).await?;
        Err(std::io::Error::other("the server has stopped"))
    }
}

/// Workers on one host share the default address: whichever has it serves, and another takes over when it ends.
async fn take_over(address: SocketAddr) -> TcpListener {
    tracing::info!("{address} is in use; this worker will serve it once it is free");
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        if let Ok(listener) = bind(address) {
            return listener;
        }
    }
}

fn routes(is_web: bool) -> Router<Arc<Web>> {
    let health = api::routes::health();
    (if is_web { health.merge(api::routes::routes()).merge(pages::routes::routes()) } else { health })
        .fallback(async || ApiError::from(RefusalKind::NotFound.because("there is no such route")))
        .method_not_allowed_fallback(error::wrong_method)
        .layer(axum::middleware::map_response(never_sniffed))
}

/// Diffs and logs are agents' text, which a browser must not take for a page.
async fn never_sniffed(mut response: Response) -> Response {
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
