//! A worker's settings. `reconvene up` takes the same ones, and remembers them for the worker that it starts.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::Args;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::forge::ForgeAddress;
use crate::home::Home;
use crate::plan::{HostPattern, Period};
use crate::sandbox::network::is_loopback;
use crate::sandbox::{Grants, Limits, Sandbox, SandboxKind};
use crate::support::flag::OneOf;
use crate::support::keyword::keywords;

/// It has no flag, since other users can list a command line.
pub const FORGE_TOKEN: &str = "RECONVENE_FORGE_TOKEN";

keywords! {
    pub enum WorkerRole {
        Coordinator = "coordinator",
        Turn = "turn",
        Assemble = "assemble",
        Gate = "gate",
        Merge = "merge",
        Web = "web",
    }
}

keywords! {
    pub enum LogFormat {
        Text = "text",
        Json = "json",
    }
}

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[command(next_help_heading = "Worker settings")]
#[serde(default, rename_all = "kebab-case")]
pub struct WorkerSettings {
    /// What it does [default: all]
    #[arg(long, env = "RECONVENE_ROLES", value_delimiter = ',', value_parser = OneOf(WorkerRole::ALL, WorkerRole::as_str))]
    roles: Option<Vec<WorkerRole>>,
    /// How many turns to run at once, and how many gates, and previews [default: 4]
    #[arg(long, env = "RECONVENE_SLOTS", value_parser = clap::value_parser!(u16).range(1..))]
    slots: Option<u16>,
    /// How long jobs may go on after SIGTERM before they are saved and handed back [default: 30s]
    #[arg(long, env = "RECONVENE_GRACE", value_name = "DURATION")]
    grace: Option<Period>,
    /// Where to serve HTTP. Without the web role: only /healthz, /readyz and /metrics [default: loopback]
    #[arg(long, env = "RECONVENE_LISTEN", value_name = "IP:PORT")]
    pub listen: Option<SocketAddr>,
    /// The address by which people reach the web role, if a proxy stands before it
    #[arg(long, env = "RECONVENE_PUBLIC_URL", value_name = "URL", value_parser = web_address)]
    pub public_url: Option<String>,
    /// The name or address of this host on which previews listen, with no sign-in [default: localhost]
    #[arg(long, env = "RECONVENE_PREVIEW_HOST", value_name = "HOST")]
    preview_host: Option<String>,
    /// Repositories to serve [default: any if the home holds the private stack, else none]
    #[arg(long, env = "RECONVENE_ALLOW_REPO", value_name = "GLOB", value_delimiter = ',')]
    pub allow_repo: Option<Vec<String>>,
    #[command(flatten)]
    #[serde(flatten)]
    pub confinement: Confinement,
    /// Where pull requests are opened, such as github=https://github.com. KIND is github, gitea or forgejo, and the
    /// token is in RECONVENE_FORGE_TOKEN [default: GitHub with gh's token, if the home holds the private stack]
    #[arg(long, env = "RECONVENE_FORGE", value_name = "KIND=URL")]
    pub forge: Option<ForgeAddress>,
    /// How often the forge is asked about a repository's pull requests [default: 30s]
    #[arg(long, env = "RECONVENE_FORGE_POLL", value_name = "DURATION")]
    forge_poll: Option<Period>,
    /// Runs after a branch is delivered: reads the run as JSON, and prints the pull request's URL
    #[arg(long, env = "RECONVENE_PULL_REQUEST_COMMAND", value_name = "COMMAND")]
    pub pull_request_command: Option<String>,
    /// How old an unowned index.lock must be before it is deleted; at least 1 [default: 15]
    #[arg(long, env = "RECONVENE_STALE_LOCK_THRESHOLD_SECONDS", value_name = "SECONDS")]
    stale_lock_threshold_seconds: Option<u32>,
    /// The most that one turn may add to the repository [default: 64]
    #[arg(long, env = "RECONVENE_MAX_TURN_MIB", value_name = "MIB", value_parser = clap::value_parser!(u16).range(1..=900))]
    max_turn_mib: Option<u16>,
    /// How long a worker may be silent before its jobs go to another. Give all workers the same [default: 10s]
    #[arg(long, env = "RECONVENE_LEASE", value_name = "DURATION")]
    lease: Option<Period>,
    /// How it logs [default: text]
    #[arg(long, env = "RECONVENE_LOG_FORMAT", value_name = "FORMAT", value_parser = OneOf(LogFormat::ALL, LogFormat::as_str))]
    pub log_format: Option<LogFormat>,
}

/// What agents and gates may touch. A plan cannot widen it.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[command(about = None, long_about = None)]
#[serde(default, rename_all = "kebab-case")]
pub struct Confinement {
    /// What confines agents and gates [default: bubblewrap]
    #[arg(long, env = "RECONVENE_SANDBOX", value_name = "KIND", value_parser = OneOf(SandboxKind::ALL, SandboxKind::as_str))]
    sandbox: Option<SandboxKind>,
    /// Variables that agents and gates inherit, by name or glob
    #[arg(long, env = "RECONVENE_PASS_ENV", value_name = "NAME", value_delimiter = ',')]
    pass_env: Option<Vec<String>>,
    /// Folders that agents and gates may write to, beside their own package caches
    #[arg(long, env = "RECONVENE_WRITABLE", value_name = "FOLDER", value_delimiter = ',', value_parser = absolute)]
    writable: Option<Vec<PathBuf>>,
    /// Files and folders that agents and gates may read, beside the system's and the usual toolchains
    #[arg(long, env = "RECONVENE_READABLE", value_name = "PATH", value_delimiter = ',', value_parser = absolute)]
    readable: Option<Vec<PathBuf>>,
    /// Hosts that jobs may reach, beside their agent's and the package registries. `*` is every public host, and
    /// localhost:PORT lends them that port of this machine's
    #[arg(long, env = "RECONVENE_ALLOW_HOST", value_name = "HOST[:PORT]", value_delimiter = ',', value_parser = host)]
    allow_host: Option<Vec<HostPattern>>,
    /// The most memory that one job may use, such as 8GiB [default: three quarters of the machine's]
    #[arg(long, env = "RECONVENE_JOB_MEMORY", value_name = "SIZE", value_parser = memory)]
    job_memory: Option<u64>,
    /// The most processes and threads that one job may have [default: 8192]
    #[arg(long, env = "RECONVENE_JOB_PROCESSES", value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    job_processes: Option<u32>,
    /// A job is ended if it goes on writing with less than this free [default: 1GiB, or 5% of a small disk]
    #[arg(long, env = "RECONVENE_MIN_FREE_DISK", value_name = "SIZE", value_parser = size)]
    min_free_disk: Option<u64>,
}

impl Confinement {
    pub fn pass_env(&self) -> &[String] {
        self.pass_env.as_deref().unwrap_or_default()
    }

    pub fn sandbox(&self, home: &Home) -> Result<Sandbox> {
        let grants = Grants {
            variables: self.pass_env(),
            readable: self.readable.as_deref().unwrap_or_default(),
            writable: self.writable.as_deref().unwrap_or_default(),
            hosts: self.allow_host.as_deref().unwrap_or_default(),
            limits: Limits::new(self.job_memory, self.job_processes, self.min_free_disk),
        };
        Sandbox::new(self.sandbox.unwrap_or(SandboxKind::Bubblewrap), home, &grants)
    }
}

fn host(text: &str) -> Result<HostPattern> {
    let host: HostPattern = text.parse()?;
    ensure!(host.port().is_some() || !is_loopback(host.host()), "name the port too, as in localhost:5432");
    Ok(host)
}

fn size(text: &str) -> Result<u64, &'static str> {
    text.trim().parse().map(|ByteSize(bytes)| bytes).map_err(|_| "give a size such as 500MiB or 8GiB")
}

fn memory(text: &str) -> Result<u64, &'static str> {
    Some(size(text)?).filter(|&bytes| bytes >= 16 << 20).ok_or("give at least 16MiB, with its unit")
}

fn absolute(path: &str) -> std::io::Result<PathBuf> {
    std::path::absolute(path)
}

fn web_address(text: &str) -> Result<String, &'static str> {
    let is_web = url::Url::parse(text).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    is_web.then(|| text.to_owned()).ok_or("give an address that starts with https:// or http://")
}

impl WorkerSettings {
    pub fn has(&self, role: WorkerRole) -> bool {
        self.roles.as_ref().is_none_or(|roles| roles.contains(&role))
    }

    pub fn slots(&self) -> usize {
        self.slots.unwrap_or(4).into()
    }

    pub fn preview_host(&self) -> &str {
        self.preview_host.as_deref().unwrap_or("localhost")
    }

    pub fn grace(&self) -> Duration {
        self.grace.map_or(Duration::from_secs(30), |period| period.0)
    }

    pub fn lease(&self) -> Duration {
        self.lease.map_or(Duration::from_secs(10), |period| period.0.max(Duration::from_secs(1)))
    }

    pub fn forge_poll(&self) -> Duration {
        self.forge_poll.map_or(Duration::from_secs(30), |period| period.0.max(Duration::from_millis(100)))
    }

    pub fn stale_lock(&self) -> Duration {
        Duration::from_secs(self.stale_lock_threshold_seconds.unwrap_or(15).max(1).into())
    }

    pub fn max_turn_bytes(&self) -> u64 {
        u64::from(self.max_turn_mib.unwrap_or(64)) << 20
    }

    /// The command line that gives a worker these settings.
    pub fn arguments(&self) -> Vec<String> {
        let flags = |(name, value): (String, Value)| {
            let values = if let Value::Array(values) = value { values } else { vec![value] };
            values.into_iter().map(move |value| format!("--{name}={}", value.as_str().unwrap_or(&value.to_string())))
        };
        given(self).flat_map(flags).collect()
    }
}

/// The settings that are given, by the names of their flags.
fn given(settings: &impl Serialize) -> impl Iterator<Item = (String, Value)> {
    let fields = if let Value::Object(fields) = serde_json::json!(settings) { fields } else { Default::default() };
    fields.into_iter().filter(|(_, value)| !value.is_null())
}

/// The `later` settings, and the `earlier` ones where those give none.
pub fn overlay<T: Serialize + DeserializeOwned>(earlier: &T, later: &T) -> Result<T> {
    serde_json::from_value(given(earlier).chain(given(later)).collect()).context("the settings do not combine")
}
