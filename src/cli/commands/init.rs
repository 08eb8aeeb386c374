use anyhow::{Context as _, Result, ensure};
use clap::Args;

use crate::agent::PresetData;
use crate::agent::opencode;
use crate::cli::client::context::Context;
use crate::cli::local_agent::LocalOptions;
use crate::cli::project::Project;
use crate::cli::render::output;
use crate::cli::surroundings::try_gate;
use crate::cli::toolchain::Toolchain;
use crate::plan::{CONFIG_FILE, Config, Format, Preset, parse};
use crate::support::text::{Text, list};

const PLAN_FILE: &str = "plan.toml";

const SAMPLE_PLAN: &str = r#"# A sample. `reconvene run plan.toml` submits it, and `reconvene plan "GOAL" -o plan.toml` drafts one for you.
goal = "Make this project easier to join"

[[subtasks]]
id = "contributing"
title = "Explain how to build and test"
prompt = "Write or improve CONTRIBUTING.md, so that it says how to build this project and run its tests."

[[subtasks]]
id = "readme"
title = "Point newcomers to the guide"
prompt = "Add a link to CONTRIBUTING.md to the README."
depends_on = ["contributing"]
"#;

/// Write reconvene.toml and a sample plan, from the agents that are installed and the kind of project
///
/// It runs the formatter, linter and type checker that the project configures, and adds those that pass as gates.
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene init")]
pub struct Init {
    /// Replace a reconvene.toml that is there already
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    options: LocalOptions,
}

impl Init {
    pub async fn run(self, context: &Context) -> Result<()> {
        let project = Project::find(None).await?;
        let root = project.working_tree.as_ref().context("this repository has no working tree")?;
        let (config, plan) = (root.join(CONFIG_FILE), root.join(PLAN_FILE));
        ensure!(self.force || !config.exists(), "{} is there already; --force replaces it", config.display());

        let has = |program| which::which(program).is_ok();
        let is_ready = |preset: &Preset| has(PresetData::of(*preset).command[0]);
        let mut agents: Vec<_> = Preset::ALL.iter().copied().filter(is_ready).collect();
        let lacking = Preset::ALL
            .iter()
            .copied()
            .filter(|preset| !is_ready(preset) && has(PresetData::of(*preset).native_program));
        let mut lacking: Vec<_> = lacking.collect();
        let has_agent = !agents.is_empty() || !lacking.is_empty();
        let mut advice = Vec::new();
        if !has_agent {
            advice.push(format!("No agent was found. The presets are {}.", list(Preset::ALL)));
            lacking.push(Preset::Claude);
        }
        advice.extend(
            lacking.iter().map(|&preset| format!("To use {preset}, run: {}", PresetData::of(preset).install_command())),
        );
        if agents.is_empty() {
            agents = lacking;
        }
        if agents.contains(&Preset::Opencode) && !opencode::has_own_model() {
            if agents.len() > 1 {
                agents.retain(|&preset| preset != Preset::Opencode);
                advice
                    .push(format!("opencode has no model, so it is left out. Add it, and {}.", opencode::NAME_A_MODEL));
            } else {
                advice.push(format!("opencode has no model: {}.", opencode::NAME_A_MODEL));
            }
        }
        let mut toolchains = Toolchain::all_in(root);
        advice.extend(self.leave_out_failing_linters(context, &project, &mut toolchains).await?);
        advice.extend(toolchains.iter().filter_map(Toolchain::advice));
        if toolchains.is_empty() {
            advice.push(format!("No test command was found. Add yours to {CONFIG_FILE}, as a build-test gate."));
        }

        std::fs::write(&config, configuration(&agents, has_agent, &toolchains))?;
        let mut written = vec![CONFIG_FILE];
        if !plan.exists() {
            std::fs::write(&plan, SAMPLE_PLAN)?;
            written.push(PLAN_FILE);
        }
        let tests: Vec<_> = toolchains.iter().map(|toolchain| toolchain.test).collect();
        let linters: Vec<_> = toolchains.iter().flat_map(|it| &it.linters).map(|linter| &linter.command).collect();
        context.print(
            &serde_json::json!({ "written": written, "agents": agents, "tests": tests, "linters": linters, "advice": advice }),
            || {
                let linters = linters.iter().map(|command| format!("\n  checks  {command}"));
                let tests: String = linters.chain(tests.iter().map(|test| format!("\n  tests   {test}"))).collect();
                let advice: String = advice.iter().map(|line| format!("{line}\n")).collect();
                let next = "Next\n  reconvene doctor\n  reconvene run -m \"what you want done\"";
                format!("Wrote {}.\n  agents  {}{tests}\n{advice}\n{next}", written.join(" and "), list(&agents))
            },
        )
    }

    /// Each runs on the last commit as a worker would run it. Returns why some were left out.
    async fn leave_out_failing_linters(
        &self,
        context: &Context,
        project: &Project,
        toolchains: &mut [Toolchain],
    ) -> Result<Vec<String>> {
        let (mut failing, mut advice) = (Vec::new(), Vec::new());
        if toolchains.iter().all(|toolchain| toolchain.linters.is_empty()) {
            return Ok(advice);
        }
        let local = self.options.set_up(context)?;
        let config: Config = parse(configuration(&[], false, toolchains).as_bytes(), Format::Toml)?;
        // The linters are the first gates.
        for (linter, gate) in toolchains.iter().flat_map(|toolchain| &toolchain.linters).zip(&config.gates) {
            output::note(format!("Trying `{}`.", linter.command));
            let tried =
                async { try_gate(&local, project, &config, &local.last_commit(project).await?, Some(gate)).await };
            if let Err(error) = tried.await {
                advice.push(format!("`{}` is left out: {}", linter.command, Text::from(&error).headline(200)));
                failing.push(linter.command.clone());
            }
        }
        toolchains.iter_mut().for_each(|it| it.linters.retain(|linter| !failing.contains(&linter.command)));
        Ok(advice)
    }
}

fn configuration(agents: &[Preset], has_agent: bool, toolchains: &[Toolchain]) -> String {
    let mut tables = vec!["# The order of the agents decides who takes over after a rejection.".to_owned()];
    tables.extend(agents.iter().map(|preset| format!("[[agents]]\nname = \"{preset}\"\npreset = \"{preset}\"")));
    let gate =
        |name: &str, kind: &str, rest: String| format!("[[gates]]\nname = \"{name}\"\nkind = \"{kind}\"\n{rest}");
    let name = |toolchain: &Toolchain, job: &str| {
        if toolchains.len() == 1 { job.to_owned() } else { format!("{}-{job}", toolchain.gate) }
    };
    let mut linters = Vec::new();
    for (toolchain, linter) in toolchains.iter().flat_map(|it| it.linters.iter().map(move |linter| (it, linter))) {
        let name = name(toolchain, linter.name);
        tables.push(gate(&name, "build-test", format!("command = {:?}{}", linter.command, toolchain.gate_env())));
        linters.push(name);
    }
    let after = if linters.is_empty() { String::new() } else { format!("\nafter = {linters:?}") };
    for toolchain in toolchains {
        let rest = format!("command = {:?}{}{after}", toolchain.test, toolchain.gate_env());
        tables.push(gate(&name(toolchain, "tests"), "build-test", rest));
    }
    if let Some(reviewer) = agents.last().filter(|_| has_agent) {
        tables.extend(
            [("review", "rubberduck"), ("safety", "rai")]
                .map(|(name, kind)| gate(name, kind, format!("agent = \"{reviewer}\"{after}"))),
        );
    }
    let setup: Vec<_> = toolchains.iter().filter_map(Toolchain::setup).collect();
    let keep: Vec<_> = toolchains.iter().filter_map(|toolchain| toolchain.keep).collect();
    if !keep.is_empty() {
        let setup = if setup.is_empty() { String::new() } else { format!("setup = {:?}\n", setup.join(" && ")) };
        tables.push(format!("[workspace]\n{setup}keep = {keep:?}"));
    }
    tables.join("\n\n") + "\n"
}
