use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use serde::Serialize;

use crate::agent::Probe;
use crate::broker::Link;
use crate::cli::client::context::Context;
use crate::cli::local_agent::{Local, LocalOptions};
use crate::cli::misuse;
use crate::cli::project::Project;
use crate::cli::render::output::{self, table, toned};
use crate::cli::surroundings::{find_programs, try_gate};
use crate::git::git;
use crate::narrate::Tone;
use crate::plan::{Agent, CONFIG_FILE, CommandLine, Config};
use crate::sandbox::ToolSettings;
use crate::stack::Stack;
use crate::store::Store;
use crate::support::text::{Text, count, list};
use crate::wire::RunPage;

/// Check git, the servers, the sandbox, each agent and each gate. No model is called
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene doctor --gates")]
pub struct Doctor {
    /// Check this Postgres instead of the private one
    #[arg(long, env = "RECONVENE_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
    /// Check this RabbitMQ instead of the private one
    #[arg(long, env = "RECONVENE_AMQP_URL", value_name = "URL", hide_env_values = true)]
    amqp_url: Option<String>,
    /// Also run `setup` and each command gate on the last commit, in the sandbox
    #[arg(long)]
    gates: bool,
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

fn server(name: &str, setting: &str, answered: Result<()>) -> Check {
    let with_cure = |error| match format!("{error:#}") {
        said if said.contains(setting) => error,
        said => anyhow!("{said}; start it, or correct {setting}"),
    };
    check(name, answered.map(|()| "it answers").map_err(with_cure))
}

impl Doctor {
    pub async fn run(self, context: &Context) -> Result<()> {
        let local = self.options.set_up(context)?;
        let mut checks = vec![check("git", git(Path::new("/"), &["--version"], b"").await)];
        checks.extend(self.servers(context, &local).await?);
        let confined = if local.sandbox.confines() { "bubblewrap works" } else { "none: agents run unconfined" };
        checks.push(check("sandbox", local.sandbox.check().await.map(|()| confined)));

        let project = Project::find(None).await.ok();
        let config = configuration(project.as_ref());
        let found = config.as_ref().ok().cloned().flatten().unwrap_or_default();
        let valid =
            |config: Option<Config>| config.map_or("there is none here; `reconvene init` writes one", |_| "valid");
        checks.push(check(CONFIG_FILE, config.map(valid)));
        if let Some(project) = &project
            && git(Path::new("."), &["rev-parse", "--quiet", "--verify", "HEAD"], b"").await.is_err()
        {
            checks.push(check("repository", project.target(None).await.map(|_| "it has a commit")));
        }
        let can_run = async |command: &CommandLine| {
            if let Some(project) = &project {
                project.check_script(command, "HEAD", &found).await?;
            }
            find_programs(&local, command).await
        };
        for agent in &found.agents {
            let tried = match &agent.command {
                Some(command) => can_run(command).await,
                None => probe(&local, agent, &found).await,
            };
            checks.push(check(&format!("agent {}", agent.name), tried));
        }
        let gates = found.gates.iter().map(|gate| (format!("gate {}", gate.name), &gate.command));
        for (name, command) in gates.chain([("setup".to_owned(), &found.workspace.setup)]) {
            if let Some(command) = command {
                checks.push(check(&name, can_run(command).await));
            }
        }
        checks.extend(registries(&local));
        let looks = checks.len();
        if self.gates {
            checks.extend(try_gates(&local, project.as_ref(), &found).await?);
        }

        let rows = checks.iter().enumerate().flat_map(|(place, check)| {
            let mark = if check.ok { toned(Tone::Good, "ok") } else { toned(Tone::Bad, "FAILED") };
            // A gate's output keeps its lines.
            let detail = if place < looks { check.detail.replace('\n', " ") } else { check.detail.to_string() };
            let mut start = [mark, check.name.clone()];
            Vec::from_iter(detail.lines().map(|line| {
                let [mark, name] = std::mem::take(&mut start);
                [mark, name, line.to_owned()]
            }))
        });
        let notices = local.notices.after(0);
        let rows = rows.chain(
            notices.iter().map(|it| [toned(Tone::Notable, "notice"), it.kind.to_string(), it.detail.to_string()]),
        );
        let failed = checks.iter().filter(|check| !check.ok).count();
        let report = serde_json::json!({ "ok": failed == 0, "checks": checks, "notices": notices });
        let printed = context.print(&report, || table("", rows));
        ensure!(failed == 0, "{} failed", count(failed, "check"));
        printed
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
            let answered = async { Store::new(url, 1)?.ping().await }.await;
            checks.push(server("Postgres", "RECONVENE_DATABASE_URL", answered));
        }
        if let Some(url) = self.amqp_url.as_ref().or(stack.as_ref().map(|stack| &stack.amqp_url)) {
            let answered = async { Link::new(url, "doctor")?.channel().await.map(drop) }.await;
            checks.push(server("RabbitMQ", "RECONVENE_AMQP_URL", answered));
        }
        if context.url.is_some() || stack.is_some() {
            let listed = async { context.api().await?.get::<RunPage>("runs", &[("limit", 1)]).await };
            checks.push(check("API", listed.await.map(|_| "it takes the token")));
        }
        Ok(checks)
    }
}

fn configuration(project: Option<&Project>) -> Result<Option<Config>> {
    let Some(project) = project else { return Ok(None) };
    let config = project.config()?;
    config.iter().try_for_each(Config::validate).map_err(|fault| anyhow!("{fault}"))?;
    Ok(config)
}

async fn probe(local: &Local, agent: &Agent, config: &Config) -> Result<String> {
    let (folder, session) = (local.home.scratch()?, local.session()?);
    let Probe { opened, advice } = local.call(agent, local.place(folder.path(), config), &session).probe().await;
    let advice: String = advice.iter().map(|advice| format!("; {advice}")).collect();
    opened.map_err(|error| anyhow!("{error:#}{advice}"))?;
    Ok(format!("it starts and opens a conversation{advice}"))
}

/// None if there is nothing to say.
fn registries(local: &Local) -> Option<Check> {
    let ToolSettings { hosts, withheld, .. } = local.sandbox.tool_settings();
    let hosts: BTreeSet<_> = hosts.iter().map(ToString::to_string).collect();
    let mut said = Vec::from_iter((!hosts.is_empty()).then(|| format!("jobs use your {}", list(hosts))));
    said.extend(withheld.iter().map(|file| {
        format!("jobs get no login from {0}; if they need one, give the worker `--readable {0}`", file.display())
    }));
    (!said.is_empty()).then(|| check("registries", Ok(said.join("; "))))
}

async fn try_gates(local: &Local, project: Option<&Project>, config: &Config) -> Result<Vec<Check>> {
    let project = project.ok_or_else(|| misuse("--gates needs a repository; go to your project"))?;
    let (last, mut checks) = (local.last_commit(project).await?, Vec::new());
    let mut gates: Vec<_> = config.gates.iter().filter(|gate| gate.command.is_some()).map(Some).collect();
    gates.extend((gates.is_empty() && config.workspace.setup.is_some()).then_some(None));
    for gate in gates {
        let name = gate.map_or("setup".to_owned(), |gate| format!("gate {}", gate.name));
        output::note(format!("Running the {name}."));
        checks.push(check(&format!("{name}, run"), try_gate(local, project, config, &last, gate).await));
    }
    Ok(checks)
}
