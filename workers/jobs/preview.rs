//! The preview: a round's tree, served by the repository's own command, confined as a gate is.
//!
//! It has a port of its own, so to a browser it is another origin than the pages, whose sign-in it cannot read.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reconvene::git::{Checkout, Kept, SlotClass, stand_in_commit};
use reconvene::pool::{Claim, Report};
use reconvene::run::{Claimed, Failure, FailureReason, Input, Outcome, Round, RoundNo};
use reconvene::sandbox::network::{Network, relay};
use reconvene::sandbox::{Deadlines, Exit};
use reconvene::support::output::Excerpt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use url::Host;

use super::workspace::site;
use crate::host::worker::Worker;

const LIFE: Duration = Duration::from_secs(30 * 60);
const STARTING: Duration = Duration::from_secs(5 * 60);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub async fn run(worker: &Worker, claim: &Claim, round: &Claimed<RoundNo>) -> Result<Report> {
    let settings = &claim.run.config.preview;
    let command = settings.command.as_ref().context("there is no preview command")?;
    let Round { base, tree, .. } = claim.run.rounds[**round];
    let cache = worker.objects(&claim.run, base).await?;
    let head = cache.with(move |store| stand_in_commit(store, base, tree, "The work under review")).await?;
    let site = site(worker, claim, &cache, [("RECONVENE_ROUND", round.to_string())]).await?;
    let mut workspace = site.open(&cache, SlotClass::Preview, Checkout { tree, head }, Kept::Reused).await?;
    match &workspace.setup_fault {
        _ if claim.stop.is_cancelled() => return Ok(Outcome::HandedBack { draft: None }.into()),
        Some(fault) => bail!("{fault}"),
        None => {}
    }

    let (host, is_confined) = (worker.settings.preview_host(), worker.sandbox.confines());
    let door =
        TcpListener::bind((host, 0)).await.with_context(|| format!("cannot listen on {host}; check --preview-host"))?;
    let port = door.local_addr()?.port();
    // Unconfined, the command takes the port itself.
    let door = is_confined.then_some(door);
    workspace.place.set("HOST", if is_confined { "localhost" } else { host });
    workspace.place.set("PORT", port.to_string());
    let mut output = Excerpt::new(500, 1_500);
    let hear = |_, bytes: &[u8]| {
        claim.log.write(bytes);
        output.push(bytes);
    };
    let process = worker.sandbox.spawn(&command.words(), &workspace.place, true).await?;
    let (way_in, patience) = (door.zip(process.network()), settings.timeout.map_or(STARTING, |period| period.0));
    let mut has_listened = false;
    let serve = async {
        let found = async {
            loop {
                match &way_in {
                    Some((_, network)) if let Some(server) = find_server(network, port).await => return Some(server),
                    None if TcpStream::connect((host, port)).await.is_ok() => return None,
                    _ => sleep(BETWEEN_LOOKS).await,
                }
            }
        };
        let Ok(found) = timeout(patience, found).await else { return anyhow::Ok(Exit::TimedOut) };
        has_listened = true;
        let url = format!("http://{}:{port}/", host.parse().map_or(Host::Domain(host), Host::Ipv6)).into();
        worker.pool.tell(claim.run.id, Input::PreviewListens { attempt: claim.attempt, url }).await?;
        match way_in.zip(found) {
            Some(((door, network), found)) => {
                relay::serve(door, |visitor| lead_in(visitor, network.clone(), port, found)).await
            }
            None => std::future::pending().await,
        }
    };
    // No grace is long enough for it to finish.
    let leave_early = async {
        worker.pool.draining.cancelled().await;
        claim.stop.cancel();
        std::future::pending().await
    };
    let exit = tokio::select! {
        exit = process.run(b"", Deadlines::within(LIFE), &claim.stop, hear) => exit?,
        exit = serve => exit?,
        never = leave_early => never,
    };

    let (reason, how) = match exit {
        Exit::Stopped => return Ok(Outcome::HandedBack { draft: None }.into()),
        Exit::TimedOut | Exit::FellSilent if has_listened => return Ok(Outcome::Previewed(round.clone()).into()),
        Exit::TimedOut | Exit::FellSilent => {
            let patience = humantime::format_duration(patience.min(LIFE));
            (
                FailureReason::Timeout,
                format!(
                    "served nothing within {patience}; have it listen on $PORT, or raise `timeout` under [preview]"
                ),
            )
        }
        Exit::Status(status) => (FailureReason::ExitStatus, format!("exited with status {status}")),
        Exit::MetLimit(limit) => (FailureReason::LimitExceeded, limit.to_string()),
    };
    let error = format!("the preview command {how}\n{}", output.text());
    Ok(Failure::new(reason, workspace.place.traffic.take().explain(&error)).into())
}

/// Where the job's servers can be reached, lowest port first.
async fn servers(network: &Network) -> Vec<SocketAddr> {
    let mut servers = network.servers().await.unwrap_or_default();
    for server in servers.iter_mut().filter(|server| server.ip().is_unspecified()) {
        server.set_ip(if server.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    servers.sort_by_key(SocketAddr::port);
    servers
}

/// The one on `$PORT`, or else one that speaks HTTP: the command may start a database first.
async fn find_server(network: &Network, port: u16) -> Option<SocketAddr> {
    let servers = servers(network).await;
    if let Some(&server) = servers.iter().find(|server| server.port() == port) {
        return Some(server);
    }
    for server in servers {
        let ask = async {
            let (mut stream, mut start) = (network.connect(server).await?, [0; 5]);
            stream.write_all(b"OPTIONS * HTTP/1.0\r\nHost: localhost\r\n\r\n").await?;
            stream.read_exact(&mut start).await.map(|_| &start == b"HTTP/")
        };
        if let Ok(Ok(true)) = timeout(Duration::from_secs(2), ask).await {
            return Some(server);
        }
    }
    None
}

/// A server on `$PORT` wins even if it came after the one that was found.
async fn lead_in(visitor: TcpStream, network: Network, port: u16, found: SocketAddr) -> std::io::Result<()> {
    let later =
        if found.port() == port { None } else { servers(&network).await.into_iter().find(|it| it.port() == port) };
    relay::join(visitor, network.connect(later.unwrap_or(found)).await?).await
}
