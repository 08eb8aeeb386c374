//! The worker's `--pull-request-command`.

use std::time::Duration;

use anyhow::{Result, bail};
use reconvene::pool::Claim;
use reconvene::run::CommitId;
use reconvene::sandbox::{Deadlines, Exit, Process, Stream};
use reconvene::settings::FORGE_TOKEN;
use reconvene::support::output::Excerpt;
use reconvene::support::text::Text;

use crate::host::worker::Worker;

const DEADLINE: Duration = Duration::from_secs(300);

/// The operator's own command, so it runs unconfined and with the worker's credentials.
pub async fn open_pull_request(worker: &Worker, claim: &Claim, commit: CommitId) -> Result<Option<Text>> {
    let Some(script) = &worker.settings.pull_request_command else { return Ok(None) };
    let mut view = claim.run.view();
    view.summary.merged_commit = Some(commit);
    let (folder, mut command) = (worker.home.scratch()?, tokio::process::Command::new("sh"));
    command.args(["-c", script]).current_dir(claim.run.repo.local_path().unwrap_or(folder.path()));
    command.env_remove("RECONVENE_DATABASE_URL").env_remove("RECONVENE_AMQP_URL").env_remove(FORGE_TOKEN);

    let (mut printed, mut complaints) = (Excerpt::new(0, 4_000), Excerpt::new(0, 4_000));
    let hear = |stream, bytes: &[u8]| if stream == Stream::Out { printed.push(bytes) } else { complaints.push(bytes) };
    let (input, deadlines) = (serde_json::to_vec(&view)?, Deadlines::within(DEADLINE));
    let how = match Process::spawn(command, false)?.run(&input, deadlines, &claim.stop, hear).await? {
        Exit::Status(0) => return Ok(printed.text().lines().last().map(|url| url.trim().into())),
        Exit::Status(status) => format!("exited with status {status}"),
        Exit::TimedOut | Exit::FellSilent | Exit::Stopped | Exit::MetLimit(_) => "did not finish".to_owned(),
    };
    bail!("the branch is pushed, but the pull-request command {how}\n{}\n{}", complaints.text(), printed.text())
}
