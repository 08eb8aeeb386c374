//! The registries that the worker's own package managers use, learnt by watching each fetch one small package.
//!
//! Settings name only the first host. An index then points at another for the files, and only the tool knows which.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::launcher::Launcher;
use super::network::{Destination, Hosts, Policy};
use super::place::Place;
use super::process::{Deadlines, Exit};
use crate::home::{Home, private_dir, remove, write_private};
use crate::plan::HostPattern;
use crate::support::output::Excerpt;
use crate::support::text::list;

/// A program, and how it fetches a package into an empty folder. None runs code from what it fetches, or falls back on
/// a source that is no registry.
const TOOLS: [(&str, &str); 9] = [
    ("npm", "npm cache add --fetch-retries=0 ms@2.1.3"),
    ("pnpm", "echo {} > package.json && pnpm add --config.fetch-retries=0 --ignore-scripts ms@2.1.3"),
    (
        "yarn",
        "echo {} > package.json && YARN_IGNORE_SCRIPTS=1 YARN_ENABLE_SCRIPTS=0 YARN_ENABLE_TELEMETRY=0 yarn add ms@2.1.3",
    ),
    ("bun", "echo {} > package.json && bun add --ignore-scripts ms@2.1.3"),
    (
        "python3",
        "python3 -m pip --version || { python3 -m venv v && PATH=v/bin; } &&
         PIP_FIND_LINKS= python3 -m pip download --retries 0 --no-input --no-deps --only-binary :all: six==1.17.0",
    ),
    ("uv", "UV_HTTP_RETRIES=0 uv pip install --no-python-downloads --no-build --no-deps --target here six==1.17.0"),
    (
        "cargo",
        r#"printf '[package]\nname = "a"\nversion = "0.0.0"\n[lib]\npath = "a"\n[dependencies]\nitoa = "=1.0.11"' > Cargo.toml &&
           CARGO_NET_RETRY=0 cargo fetch"#,
    ),
    ("go", "go mod init a && GOVCS='*:off' go get github.com/google/uuid@v1.6.0"),
    ("mvn", "mvn -B -q org.apache.maven.plugins:maven-clean-plugin:3.4.0:help"),
];

const PATIENCE: Duration = Duration::from_secs(20);
/// A registry that a firewall hides must not make every refusal slow.
const PATIENCE_AFTER_A_FAILURE: Duration = Duration::from_secs(3);
const ANSWERS_LIFE: Duration = Duration::from_secs(7 * 24 * 3_600);
const FAILURES_LIFE: Duration = Duration::from_secs(5 * 60);

pub(super) struct Registries {
    launcher: Arc<Launcher>,
    home: Home,
    /// Held while a tool is asked.
    asking: [Mutex<()>; TOOLS.len()],
}

#[derive(Default, Serialize, Deserialize)]
struct Learnt {
    hosts: Vec<HostPattern>,
    has_fetched: bool,
}

/// Where the answer of one tool, with today's settings, is kept.
struct Memory {
    tool: usize,
    file: PathBuf,
}

impl Memory {
    /// With whether it is still fresh.
    fn recall(&self) -> (Learnt, bool) {
        let learnt: Learnt =
            fs::read(&self.file).ok().and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        let age = self.file.metadata().ok().and_then(|found| found.modified().ok()?.elapsed().ok());
        let is_fresh = age.is_some_and(|age| age < if learnt.has_fetched { ANSWERS_LIFE } else { FAILURES_LIFE });
        (learnt, is_fresh)
    }
}

impl Registries {
    pub fn new(launcher: Arc<Launcher>, home: Home) -> Self {
        Self { launcher, home, asking: Default::default() }
    }

    /// Asks the tools only if what is remembered does not say so, and answers as soon as one names the host.
    pub async fn include(self: Arc<Self>, host: Destination) -> bool {
        let memories: Vec<_> = self.memories().into_iter().map(|memory| (memory.recall(), memory)).collect();
        let is_known = memories.iter().any(|((learnt, _), _)| host.is_in(&learnt.hosts));
        let (awaited, mut patience) = (FuturesUnordered::new(), PATIENCE_AFTER_A_FAILURE);
        for ((earlier, is_fresh), memory) in memories {
            if is_fresh || is_known && !host.is_in(&earlier.hosts) {
                continue;
            }
            if !memory.file.exists() {
                patience = PATIENCE * 2;
            }
            // In a task of its own, since the answer is wanted even if this job goes away.
            let asked = tokio::spawn(Arc::clone(&self).learn(memory));
            // An old answer serves until the new one is in.
            if !earlier.has_fetched {
                awaited.push(asked);
            }
        }
        let is_named = awaited.any(|hosts| std::future::ready(hosts.is_ok_and(|hosts| host.is_in(&hosts))));
        is_known || tokio::time::timeout(patience, is_named).await.unwrap_or(false)
    }

    /// One for each tool that is installed.
    fn memories(&self) -> Vec<Memory> {
        let settings = self.launcher.tool_settings();
        let memory = |tool: usize| {
            let name = TOOLS[tool].0;
            let key = Sha256::digest(format!("{:?}", (which::which(name).ok()?, &settings.files, &settings.hosts)));
            Some(Memory { tool, file: self.home.registries().join(format!("{name}-{}.json", hex::encode(&key[..8]))) })
        };
        (0..TOOLS.len()).filter_map(memory).collect()
    }

    async fn learn(self: Arc<Self>, memory: Memory) -> Vec<HostPattern> {
        let (_alone, (name, script)) = (self.asking[memory.tool].lock().await, TOOLS[memory.tool]);
        let (earlier, is_fresh) = memory.recall();
        if is_fresh {
            return earlier.hosts;
        }
        let learn = async {
            let mut learnt = self.watch(name, script).await?;
            if !learnt.has_fetched {
                // A registry that is down for a moment is still the registry.
                let known: Vec<_> = earlier.hosts.iter().filter(|host| !learnt.hosts.contains(host)).cloned().collect();
                learnt.hosts.extend(known);
            }
            private_dir(self.home.registries())?;
            write_private(&memory.file, serde_json::to_vec(&learnt)?)?;
            anyhow::Ok(learnt.hosts)
        };
        learn
            .await
            .inspect_err(|error| tracing::warn!("cannot ask {name} for its registry: {error:#}"))
            .unwrap_or(earlier.hosts)
    }

    async fn watch(&self, name: &str, script: &str) -> Result<Learnt> {
        let (folder, (seen, mut hosts)) = (self.home.scratch()?, mpsc::unbounded_channel());
        let place = Place {
            workspace: private_dir(folder.path().join("empty"))?,
            caches: folder.path().join("caches"),
            ..Place::default()
        };
        let is_registry = Box::new(move |host: Destination| std::future::ready(seen.send(host).is_ok()).boxed());
        let policy = Policy { hosts: Hosts::default(), is_registry };
        let process = self.launcher.confined(&["sh", "-c", script].map(String::from), &place, true, policy).await?;
        let mut said = Excerpt::new(0, 500);
        let exit =
            process.run(b"", Deadlines::within(PATIENCE), &CancellationToken::new(), |_, it| said.push(it)).await?;
        remove(folder.path())?;

        let mut learnt = Learnt { hosts: Vec::new(), has_fetched: exit == Exit::Status(0) };
        while let Ok(host) = hosts.try_recv() {
            learnt.hosts.extend(host.pattern().filter(|_| !host.is_in(&learnt.hosts)));
        }
        if !learnt.has_fetched {
            tracing::info!("{name} could not fetch a small package: {}", said.text());
        } else if !learnt.hosts.is_empty() {
            tracing::info!("{name} uses {}", list(&learnt.hosts));
        }
        Ok(learnt)
    }
}
