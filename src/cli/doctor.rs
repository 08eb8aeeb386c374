use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use serde::Serialize;

use super::context::Context;
use super::local_agent::{Local, LocalOptions};
use super::output::{table, toned};
use super::project::Project;
use crate::broker::Link;
use crate::git::git;
use crate::narrate::Tone;
use crate::plan::{Agent, CONFIG_FILE, Config};
use crate::stack::Stack;
use crate::store::Store;
use crate::text::{Text, count};
use crate::wire::RunPage;

/// Check git, the servers, the sandbox and each agent. No model is called
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene doctor")]
pub struct Doctor {
    /// Check this Postgres instead of the private one
    #[arg(long, env = "RECONVENE_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
    /// Check this RabbitMQ instead of the private one
    #[arg(long, env = "RECONVENE_AMQP_URL", value_name = "URL", hide_env_values = true)]
    amqp_url: Option<String>,
    #[command(flatten)]
    options: LocalOptions,
}

#[derive(Serialize)]
struct Check {
    name: String,
    ok: bool,
    /// For a failure, with its cure.
    detail: Text,
}

fn check(name: &str, result: Result<impl Into<Text>>) -> Check {
    Check { name: name.to_owned(), ok: result.is_ok(), detail: result.map_or_else(|error| (&error).into(), Into::into) }
}

impl Doctor {
    pub async fn run(self, context: &Context) -> Result<()> {
        let local = self.options.set_up(context)?;
        let mut checks = vec![check("git", git(Path::new("/"), &["--version"], b"").await)];
        checks.extend(self.servers(context, &local).await?);
        let confined = if local.sandbox.confines() { "bubblewrap works" } else { "none: agents run unconfined" };
        checks.push(check("sandbox", local.sandbox.check().await.map(|()| confined)));

        let config = configuration().await;
        let agents = config.as_ref().map(|config| config.iter().flat_map(|config| config.agents.clone()).collect());
        let agents: Vec<Agent> = agents.unwrap_or_default();
        let valid =
            |config: Option<Config>| config.map_or("there is none here; `reconvene init` writes one", |_| "valid");
        checks.push(check(CONFIG_FILE, config.map(valid)));
        for agent in &agents {
            checks.push(check(&format!("agent {}", agent.name), probe(&local, agent).await));
        }

        let row = |check: &Check| {
            let mark = if check.ok { toned(Tone::Good, "ok") } else { toned(Tone::Bad, "FAILED") };
            [mark, check.name.clone(), check.detail.replace('\n', " ")]
        };
        let failed = checks.iter().filter(|check| !check.ok).count();
        context
            .print(&serde_json::json!({ "ok": failed == 0, "checks": checks }), || table("", checks.iter().map(row)))?;
        ensure!(failed == 0, "{} failed", count(failed, "check"));
        Ok(())
    }

    async fn servers(&self, context: &Context, local: &Local) -> Result<Vec<Check>> {
        let is_private = context.url.is_none() && self.database_url.is_none() && self.amqp_url.is_none();
        let stack =
            Stack::find(&local.home)?.filter(|stack| is_private && stack.is_up()).map(|stack| stack.addresses());
        if is_private && stack.is_none() {
            let installed = Stack::check_installed(&local.home);
            return Ok(vec![check(
                "servers",
                installed.map(|()| "Postgres and RabbitMQ are installed, and start when needed"),
            )]);
        }
        let mut checks = Vec::new();
        if let Some(url) = self.database_url.as_ref().or(stack.as_ref().map(|stack| &stack.database_url)) {
            checks.push(check("Postgres", async { Store::new(url, 1)?.ping().await.map(|()| "it answers") }.await));
        }
        if let Some(url) = self.amqp_url.as_ref().or(stack.as_ref().map(|stack| &stack.amqp_url)) {
            checks.push(check(
                "RabbitMQ",
                async { Link::new(url, "doctor")?.channel().await.map(|_| "it answers") }.await,
            ));
        }
        if context.url.is_some() || stack.is_some() {
            let listed = async { context.api().await?.get::<RunPage>("runs", &[("limit", 1)]).await };
            checks.push(check("API", listed.await.map(|_| "it takes the token")));
        }
        Ok(checks)
    }
}

async fn configuration() -> Result<Option<Config>> {
    let Ok(project) = Project::find(None).await else { return Ok(None) };
    let config = project.config()?;
    config.iter().try_for_each(Config::validate).map_err(|fault| anyhow!("{fault}"))?;
    Ok(config)
}

async fn probe(local: &Local, agent: &Agent) -> Result<&'static str> {
    let (folder, session) = (local.home.scratch()?, local.session()?);
    local.talk(agent, local.place(folder.path()), &session).probe().await?;
    Ok(if agent.command.is_some() { "its program is there" } else { "it starts and opens a conversation" })
}
