//! Running the `git` program, with the user's own credentials and settings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::plan::{RepoAddress, without_passwords};
use crate::support::text::Text;

const DEADLINE: Duration = Duration::from_secs(3_600);

/// Set when Reconvene is started from a hook or an alias, and then they would point git at another repository.
const LOCATION_VARIABLES: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_SHALLOW_FILE",
    "GIT_NAMESPACE",
];

const CREDENTIAL_HELPER: &str = r#"!answer() { [ "$1" != get ] ||
    printf 'username=%s\npassword=%s\n' "$RECONVENE_GIT_USER" "$RECONVENE_GIT_PASSWORD"; }; answer"#;

/// Runs git in `folder` and returns what it printed. An error is git's own words.
pub async fn git<S: AsRef<OsStr>>(folder: &Path, arguments: &[S], input: &[u8]) -> Result<String> {
    Git::new(folder, arguments).text(input).await
}

/// From one tree or commit to another. `options` go to git itself.
pub async fn patch_between(folder: &Path, options: &[&str], old: &str, new: &str) -> Result<Vec<u8>> {
    Git::new(folder, &[options, &["diff-tree", "--patch", "--binary", "--no-renames", old, new]].concat())
        .output(b"")
        .await
}

pub(super) struct Git {
    command: Command,
    /// An exit status that is an answer and no failure.
    harmless: i32,
}

impl Git {
    pub fn new<S: AsRef<OsStr>>(folder: &Path, arguments: &[S]) -> Self {
        let mut command = Command::new("git");
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command.arg("-C").arg(folder).args(arguments).env("GIT_TERMINAL_PROMPT", "0").kill_on_drop(true);
        Self { command, harmless: 0 }
    }

    /// Gives git the login that is in the address, for that server alone. This way it is in no argument that other users
    /// can list and in none of git's messages, and the user's own helpers do not save it.
    pub fn signed_in(folder: &Path, address: &RepoAddress, arguments: &[&str]) -> Self {
        let Some(login) = address.login() else { return Self::new(folder, arguments) };
        let [no_other, ours] = ["", CREDENTIAL_HELPER].map(|it| format!("credential.{}.helper={it}", login.server));
        let mut git = Self::new(folder, &[&["-c", &no_other, "-c", &ours], arguments].concat());
        git.command.env("RECONVENE_GIT_USER", OsStr::from_bytes(&login.user));
        git.command.env("RECONVENE_GIT_PASSWORD", OsStr::from_bytes(&login.password));
        git
    }

    /// Without the user's settings, and with no broken ref passed over.
    pub fn strictly(mut self) -> Self {
        self.command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_REF_PARANOIA", "1");
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn or_status(self, harmless: i32) -> Self {
        Self { harmless, ..self }
    }

    pub async fn text(self, input: &[u8]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(input).await?).trim_end_matches('\n').to_owned())
    }

    pub async fn output(mut self, input: &[u8]) -> Result<Vec<u8>> {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().context("cannot run git; install it")?;
        let mut stdin = child.stdin.take().context("git has no standard input")?;
        let feed = async move { stdin.write_all(input).await };
        let (_, output) = tokio::time::timeout(DEADLINE, futures::future::join(feed, child.wait_with_output()))
            .await
            .context("git did not finish within an hour")?;
        let output = output?;
        if !output.status.success() && output.status.code() != Some(self.harmless) {
            let said = if output.stderr.trim_ascii().is_empty() { &output.stdout } else { &output.stderr };
            bail!("{}", Text::from(without_passwords(&Text::from_bytes(said.trim_ascii()))).shortened(4_000));
        }
        Ok(output.stdout)
    }
}
