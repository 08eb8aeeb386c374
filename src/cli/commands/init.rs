use anyhow::{Context as _, Result, ensure};
use clap::Args;

use crate::agent::PresetData;
use crate::agent::opencode;
use crate::cli::client::context::Context;
use crate::cli::project::Project;
use crate::cli::toolchain::Toolchain;
use crate::plan::{CONFIG_FILE, Preset};
use crate::support::text::list;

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
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene init")]
pub struct Init {
    /// Replace a reconvene.toml that is there already
    #[arg(long)]
    force: bool,
}

impl Init {
    pub async fn run(self, context: &Context) -> Result<()> {
        let root = Project::find(None).await?.working_tree.context("this repository has no working tree")?;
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
        let toolchains = Toolchain::all_in(&root);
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
        context.print(
            &serde_json::json!({ "written": written, "agents": agents, "tests": tests, "advice": advice }),
            || {
                let tests: String = tests.iter().map(|test| format!("\n  tests   {test}")).collect();
                let advice: String = advice.iter().map(|line| format!("{line}\n")).collect();
                let next = "Next\n  reconvene doctor\n  reconvene run -m \"what you want done\"";
                format!("Wrote {}.\n  agents  {}{tests}\n{advice}\n{next}", written.join(" and "), list(&agents))
            },
        )
    }
}

fn configuration(agents: &[Preset], has_agent: bool, toolchains: &[Toolchain]) -> String {
    let mut tables = vec!["# The order of the agents decides who takes over after a rejection.".to_owned()];
    tables.extend(agents.iter().map(|preset| format!("[[agents]]\nname = \"{preset}\"\npreset = \"{preset}\"")));
    let gate =
        |name: &str, kind: &str, rest: String| format!("[[gates]]\nname = \"{name}\"\nkind = \"{kind}\"\n{rest}");
    for toolchain in toolchains {
        let name = if toolchains.len() == 1 { "tests".to_owned() } else { format!("{}-tests", toolchain.gate) };
        tables.push(gate(&name, "build-test", format!("command = {:?}{}", toolchain.test, toolchain.gate_env())));
    }
    if let Some(reviewer) = agents.last().filter(|_| has_agent) {
        tables.extend(
            [("review", "rubberduck"), ("safety", "rai")]
                .map(|(name, kind)| gate(name, kind, format!("agent = \"{reviewer}\""))),
        );
    }
    let setup: Vec<_> = toolchains.iter().filter_map(|toolchain| toolchain.setup.as_deref()).collect();
    let keep: Vec<_> = toolchains.iter().filter_map(|toolchain| toolchain.keep).collect();
    if !keep.is_empty() {
        let setup = if setup.is_empty() { String::new() } else { format!("setup = {:?}\n", setup.join(" && ")) };
        tables.push(format!("[workspace]\n{setup}keep = {keep:?}"));
    }
    tables.join("\n\n") + "\n"
}
