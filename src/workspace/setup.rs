//! The `setup` command: whether it must run, and what came of it.

use std::time::Duration;

use anyhow::Result;
use globset::{Glob, GlobSet};

use super::Site;
use crate::git::Slot;
use crate::plan::{self, CommandLine};
use crate::sandbox::{Deadlines, Exit, Place};
use crate::support::output::Excerpt;
use crate::support::text::Text;

const DEADLINE: Duration = Duration::from_secs(30 * 60);

const USUAL_SETUP_INPUTS: [&str; 6] = [
    "**/{package.json,package-lock.json,npm-shrinkwrap.json,yarn.lock,pnpm-lock.yaml,bun.lock,bun.lockb}",
    "**/{Cargo.toml,Cargo.lock,go.mod,go.sum}",
    "**/{pyproject.toml,setup.py,setup.cfg,requirements*.txt,poetry.lock,uv.lock,Pipfile,Pipfile.lock}",
    "**/{Gemfile,Gemfile.lock,composer.json,composer.lock}",
    "**/{pom.xml,build.gradle,build.gradle.kts}",
    "**/{mix.exs,mix.lock}",
];

/// What `setup` is taken to read.
pub fn setup_inputs(settings: &plan::Workspace) -> Result<GlobSet> {
    let globs = settings.setup_inputs.clone().unwrap_or_else(|| USUAL_SETUP_INPUTS.map(String::from).into());
    Ok(GlobSet::new(globs.iter().map(|glob| Glob::new(glob)).collect::<Result<Vec<_>, _>>()?)?)
}

pub(super) fn needed(slot: &Slot, settings: &plan::Workspace) -> Result<Option<String>> {
    let Some(command) = &settings.setup else { return Ok(None) };
    slot.setup_needed(&command.to_string(), &setup_inputs(settings)?)
}

/// Says why it failed, if it did.
pub(super) async fn run(site: &Site<'_>, command: &CommandLine, place: &Place) -> Result<Option<Text>> {
    let mut output = Excerpt::new(1_000, 4_000);
    let hear = |_, bytes: &[u8]| {
        site.log.write(bytes);
        output.push(bytes);
    };
    let process = site.sandbox.spawn(&command.words(), place, true).await?;
    let exit = process.run(b"", Deadlines::within(DEADLINE), site.stop, hear).await?;
    let tried = place.traffic.take();
    let how = match exit {
        Exit::Status(0) => return Ok(None),
        Exit::Status(status) => format!("exited with status {status}"),
        Exit::TimedOut | Exit::FellSilent => "did not finish within 30 minutes".to_owned(),
        Exit::Stopped => "was stopped".to_owned(),
        Exit::MetLimit(limit) => limit.to_string(),
    };
    Ok(Some(tried.explain(&format!("the setup command `{command}` {how}\n{}", output.text()))))
}
