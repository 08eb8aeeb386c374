//! The preview: a round's tree, served by the repository's own command, confined as a gate is.
//!
//! It listens on a port of its own, so to a browser it is another origin than the pages, whose sign-in it cannot read.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reconvene::git::{SlotClass, stand_in_commit};
use reconvene::pool::{Claim, Report};
use reconvene::run::{Claimed, Failure, FailureReason, Input, Outcome, Round, RoundNo};
use reconvene::sandbox::{Deadlines, Exit};
use reconvene::support::output::Excerpt;
use tokio::net::{TcpListener, TcpStream};
use url::Host;

use super::workspace::{Checkout, Workspace};
use crate::host::worker::Worker;

const LIFE: Duration = Duration::from_secs(30 * 60);

pub async fn run(worker: &Worker, claim: &Claim, round: &Claimed<RoundNo>) -> Result<Report> {
    let command = claim.run.config.preview.command.as_ref().context("there is no preview command")?;
    let Round { base, tree, .. } = claim.run.rounds[**round];
    let cache = worker.objects(&claim.run, base).await?;
    let head = cache.with(move |store| stand_in_commit(store, base, tree, "The work under review")).await?;
    let variables = [("RECONVENE_ROUND", round.to_string())];
    let mut workspace =
        Workspace::open(worker, claim, (&cache, SlotClass::Preview), Checkout { tree, head }, &variables).await?;
    match &workspace.setup_fault {
        _ if claim.stop.is_cancelled() => return Ok(Outcome::HandedBack { draft: None }.into()),
        Some(fault) => bail!("{fault}"),
        None => {}
    }

    let host = worker.settings.preview_host();
    let free =
        TcpListener::bind((host, 0)).await.with_context(|| format!("cannot listen on {host}; check --preview-host"));
    let port = free?.local_addr()?.port();
    workspace.place.set("HOST", host);
    workspace.place.set("PORT", port.to_string());
    let (mut output, mut has_listened) = (Excerpt::new(500, 1_500), false);
    let hear = |_, bytes: &[u8]| {
        claim.log.write(bytes);
        output.push(bytes);
    };
    let announce = async {
        while TcpStream::connect((host, port)).await.is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        has_listened = true;
        let url = format!("http://{}:{port}/", host.parse().map_or(Host::Domain(host), Host::Ipv6)).into();
        worker.pool.tell(claim.run.id, Input::PreviewListens { attempt: claim.attempt, url }).await?;
        std::future::pending::<Result<Exit>>().await
    };
    // No grace is long enough for it to finish.
    let leave_early = async {
        worker.pool.draining.cancelled().await;
        claim.stop.cancel();
        std::future::pending().await
    };
    let process = worker.sandbox.spawn(&command.words(), &workspace.place, true).await?;
    let exit = tokio::select! {
        exit = process.run(b"", Deadlines::within(LIFE), &claim.stop, hear) => exit?,
        failed = announce => failed?,
        never = leave_early => never,
    };

    let (reason, how) = match exit {
        Exit::Stopped => return Ok(Outcome::HandedBack { draft: None }.into()),
        Exit::TimedOut | Exit::FellSilent if has_listened => return Ok(Outcome::Previewed(round.clone()).into()),
        Exit::TimedOut | Exit::FellSilent => (FailureReason::Timeout, "never listened on $PORT".to_owned()),
        Exit::Status(status) => (FailureReason::ExitStatus, format!("exited with status {status}")),
    };
    Ok(Failure::new(reason, format!("the preview command {how}\n{}", output.text()).trim_end()).into())
}
