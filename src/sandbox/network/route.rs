//! From an allowed name to a connection: direct, or through the worker's own proxy.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::select_ok;
use hyper::header::HeaderValue;
use hyper::http::uri::Scheme;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use super::destination::{Destination, is_loopback, loopback_addresses};
use super::policy::{Permit, Policy};
use super::traffic::Refusal;
use crate::sandbox::init::control::Control;

const CONNECTING: Duration = Duration::from_secs(30);

static WORKERS_PROXY: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

pub(super) enum Route {
    /// To the job's own loopback, from a tool that sends even that to its proxy.
    Inside(TcpStream),
    Direct(TcpStream),
    /// To the worker's own proxy, with the login that it wants.
    Upstream(TcpStream, Option<HeaderValue>),
}

pub(super) async fn open(
    policy: &Policy,
    job: &Control,
    scheme: Scheme,
    to: &Destination,
) -> Result<Result<Route, Refusal>> {
    if is_loopback(&to.host) {
        for address in loopback_addresses(&to.host, to.port) {
            if let Ok(stream) = job.connect(address).await {
                return Ok(Ok(Route::Inside(stream)));
            }
        }
        bail!("nothing listens there on the job's own loopback");
    }
    let permit = match policy.permit(to).await {
        Ok(permit) => permit,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let upstream = WORKERS_PROXY.intercept(&format!("{scheme}://{to}").parse()?);
    let look_up = async || lookup_host((&*to.host, to.port)).await.map(Vec::from_iter);
    let addresses = match (&upstream, permit) {
        (None, _) => look_up().await.context("its name cannot be looked up")?,
        (Some(_), Permit::AnyAddress) => Vec::new(),
        // Behind a proxy, it may be that only the proxy can look up a name outside.
        (Some(_), Permit::PublicAddresses) => {
            timeout(Duration::from_secs(2), look_up()).await.ok().and_then(Result::ok).unwrap_or_default()
        }
    };
    let is_allowed = permit == Permit::AnyAddress || addresses.iter().all(|&it| policy.allows_address(it));
    if !is_allowed && !policy.is_registry(to).await {
        return Ok(Err(Refusal::NotPublic));
    }
    Ok(Ok(match upstream {
        Some(proxy) => through(&proxy).await.context("the worker's own proxy cannot be used")?,
        // To the addresses that were checked: a second look-up could give others.
        None => Route::Direct(first_to_answer(addresses).await?),
    }))
}

async fn through(proxy: &Intercept) -> Result<Route> {
    let uri = proxy.uri();
    ensure!(uri.scheme() == Some(&Scheme::HTTP), "its address must start with http://");
    let addresses = lookup_host(format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80))).await?;
    Ok(Route::Upstream(first_to_answer(addresses.collect()).await?, proxy.basic_auth().cloned()))
}

/// Each gets a head start on the next, so that a network with broken IPv6 costs little.
async fn first_to_answer(addresses: Vec<SocketAddr>) -> Result<TcpStream> {
    ensure!(!addresses.is_empty(), "it has no address");
    let attempts = addresses.into_iter().zip(0..).map(|(address, place)| {
        Box::pin(async move {
            if place > 0 {
                sleep(Duration::from_millis(200) * place).await;
            }
            TcpStream::connect(address).await
        })
    });
    Ok(timeout(CONNECTING, select_ok(attempts)).await.map_err(|_| anyhow!("it does not answer"))??.0)
}
