//! The private stack's one worker.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Signal;
use sha2::{Digest, Sha256};

use super::Stack;
use super::daemon::held;
use crate::agent::PresetData;
use crate::home::{Home, remove, write_private};
use crate::plan::Preset;
use crate::sandbox::{REGISTRY_VARIABLES, inherited};
use crate::settings::{FORGE_TOKEN, WorkerRole};

/// A worker that runs already is replaced only if it would now differ: in its program, its settings or its variables.
pub(super) async fn start(home: &Home, stack: &Stack) -> Result<()> {
    let program = std::env::current_exe()?.with_file_name("reconvene-worker");
    let built = program.metadata().with_context(|| format!("{} is missing; build both programs", program.display()))?;
    let keys = Preset::ALL.iter().flat_map(|&preset| PresetData::of(preset).variables).copied();
    let surroundings =
        ["PATH", "{HTTP,HTTPS,ALL,NO}_PROXY", "{http,https,all,no}_proxy"].into_iter().chain(REGISTRY_VARIABLES);
    let mut variables =
        inherited(keys.chain(surroundings).chain(stack.settings.confinement.pass_env().iter().map(String::as_str)))?;
    variables.extend(std::env::var_os(FORGE_TOKEN).map(|token| (FORGE_TOKEN.into(), token)));
    variables.sort();
    let arguments = stack.settings.arguments();
    let identity = Sha256::digest(format!("{:?}", (built.modified()?, &arguments, variables, stack.addresses())));

    let (daemon, record) = (stack.daemon("worker"), identity_file(stack));
    if !std::fs::read(&record).is_ok_and(|running| running == identity[..]) {
        stop(stack).await?;
    }
    if !daemon.is_running() {
        remove(&record)?;
        let mut command = held(program);
        command.args(arguments).env("RECONVENE_HOME", home.path());
        daemon.start(command.env_remove("RECONVENE_DATABASE_URL").env_remove("RECONVENE_AMQP_URL"))?;
    }
    if stack.settings.has(WorkerRole::Web) {
        let (http, url) =
            (crate::support::http::client("http://127.0.0.1")?, format!("{}/readyz", stack.addresses().api_url));
        daemon.until_ready(async || Ok(http.get(&url).send().await?.error_for_status().map(drop)?)).await?;
    }
    write_private(&record, identity)
}

/// It is written once the worker is ready.
fn identity_file(stack: &Stack) -> PathBuf {
    stack.folder.join("worker.identity")
}

pub(super) fn is_ready(stack: &Stack) -> bool {
    stack.daemon("worker").is_running() && identity_file(stack).exists()
}

pub(super) async fn stop(stack: &Stack) -> Result<()> {
    // A second signal would cut the grace short.
    stack.daemon("worker").stop(Signal::TERM, stack.settings.grace() + Duration::from_secs(1)).await
}
