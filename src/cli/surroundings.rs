//! For `doctor` and `init`: how the project fares in the sandbox, and where that differs from the user's own shell.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::process::Command;

use super::local_agent::{LastCommit, Local};
use super::project::{Project, is_in_workspace, program};
use crate::git::{Kept, SlotClass};
use crate::plan::{CommandLine, Config, Gate};
use crate::sandbox::{Deadlines, Exit};
use crate::support::output::Excerpt;
use crate::support::text::Text;

const PATIENCE: Duration = Duration::from_secs(60);

/// Programs that version managers stand in for. Each is known to do no more than answer when asked for its version.
const TOOLCHAINS: [&str; 14] =
    ["node", "npm", "pnpm", "yarn", "bun", "python", "python3", "uv", "cargo", "go", "java", "mvn", "ruby", "bundle"];

async fn run_inside(local: &Local, words: &[&str]) -> Result<(Exit, Text)> {
    let (folder, mut said) = (local.home.scratch()?, Excerpt::new(500, 0));
    let words: Vec<_> = words.iter().map(ToString::to_string).collect();
    let process = local.sandbox.spawn(&words, &local.place(folder.path(), &Config::default()), true).await?;
    let exit = process.run(b"", Deadlines::within(PATIENCE), &local.stop, |_, bytes| said.push(bytes)).await?;
    Ok((exit, said.text()))
}

/// Looks for the command's first program as the sandbox shows the machine, and compares the toolchains that it names.
pub async fn find_programs(local: &Local, command: &CommandLine) -> Result<String> {
    let Some(program) = program(command).filter(|program| !is_in_workspace(program)) else {
        return Ok("not checked: it can only be tried in a workspace".to_owned());
    };
    if run_inside(local, &["sh", "-c", r#"command -v "$0""#, &program]).await?.0 != Exit::Status(0) {
        let cure = which::which(&program).map_or("install it in a folder on PATH".to_owned(), |path| show_it(&path));
        bail!("{program} is not found where agents and gates run; {cure}");
    }
    let line = command.to_string();
    let mut named: BTreeSet<_> = line.split_whitespace().filter(|word| TOOLCHAINS.contains(word)).collect();
    named.extend(named.iter().any(|name| matches!(*name, "npm" | "pnpm" | "yarn")).then_some("node"));
    for name in named {
        compare(local, name).await?;
    }
    Ok(format!("{program} is there"))
}

fn show_it(program: &Path) -> String {
    let real = program.canonicalize().unwrap_or(program.to_owned());
    let folder = real.parent().map(|bin| if bin.ends_with("bin") { bin.parent().unwrap_or(bin) } else { bin });
    format!("yours is {}, so give the worker `--readable {}`", real.display(), folder.unwrap_or(&real).display())
}

/// Both are asked in an empty folder, so that only the user's own choice of version counts.
async fn compare(local: &Local, name: &str) -> Result<()> {
    let (folder, question) = (local.home.scratch()?, if name == "go" { "version" } else { "--version" });
    let mut users_own = Command::new(name);
    let asked = users_own.arg(question).current_dir(&folder).stdin(Stdio::null()).kill_on_drop(true).output();
    let Ok(Ok(outside)) = tokio::time::timeout(PATIENCE, asked).await else { return Ok(()) };
    let (yours, (_, inside)) =
        (Text::from_bytes(&outside.stdout).headline(100), run_inside(local, &[name, question]).await?);
    ensure!(
        !outside.status.success() || inside.contains(yours.trim_end_matches('…')),
        "{name} says `{yours}` in your shell, and `{}` where agents and gates run. Give the worker `--readable` for \
         the files that {} needs, and `--pass-env` for the variables that choose its version",
        inside.headline(200),
        which::which(name)?.display(),
    );
    Ok(())
}

/// Runs `setup` and, if there is one, the gate, as a worker would for a verdict.
pub async fn try_gate(
    local: &Local,
    project: &Project,
    config: &Config,
    last: &LastCommit,
    gate: Option<&Gate>,
) -> Result<String> {
    let (mut site, commit) = (local.site(project, &last.branch, config), last.checkout.head.short());
    site.variables.extend(gate.map(|gate| ("RECONVENE_GATE", gate.name.to_string())));
    let workspace = site.open(&last.cache, SlotClass::Gate, last.checkout, Kept::Emptied).await?;
    if let Some(fault) = workspace.setup_fault {
        bail!("on {commit}, {fault}");
    }
    if let Some(gate) = gate {
        let run = site.run_gate(gate, workspace.place, &[]).await?.context("it was stopped")?;
        ensure!(run.has_passed(), "it fails on {commit}\n{}", run.finding.feedback.shortened(3_000));
    }
    Ok(format!("it passes on {commit}"))
}
