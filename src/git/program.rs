//! Running the `git` program, with the user's own credentials and settings.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::text::Text;

const DEADLINE: Duration = Duration::from_secs(3_600);

/// Set when Reconvene is started from a hook or an alias, and then they would point git at another repository.
const LOCATION_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"];

/// Runs git in `folder` and returns what it printed. An error is git's own words.
pub async fn git<S: AsRef<OsStr>>(folder: &Path, arguments: &[S], input: &[u8]) -> Result<String> {
    let mut command = Command::new("git");
    for name in LOCATION_VARIABLES {
        command.env_remove(name);
    }
    command.arg("-C").arg(folder).args(arguments).env("GIT_TERMINAL_PROMPT", "0").kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run git; install it")?;
    let mut stdin = child.stdin.take().context("git has no standard input")?;
    let feed = async move { stdin.write_all(input).await };
    let (_, output) = tokio::time::timeout(DEADLINE, futures::future::join(feed, child.wait_with_output()))
        .await
        .context("git did not finish within an hour")?;
    let output = output?;
    if !output.status.success() {
        bail!("{}", Text::from_bytes(output.stderr.trim_ascii()).shortened(4_000));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}
