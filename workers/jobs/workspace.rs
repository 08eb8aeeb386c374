//! A workspace made ready for one job: checked out, set up, and described to the sandbox.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use globset::{Glob, GlobSet};
use reconvene::agent::prompt::{Brief, FEEDBACK_FILE, full_feedback};
pub use reconvene::git::Checkout;
use reconvene::git::{RepoCache, Slot, SlotClass, blocking};
use reconvene::plan::{self, Agent, CommandLine};
use reconvene::pool::{Claim, WorkerFault};
use reconvene::sandbox::{Deadlines, Exit, Mount, Place};
use reconvene::support::output::Excerpt;
use reconvene::support::text::Text;
use tempfile::TempDir;

use crate::host::worker::Worker;

const SETUP_DEADLINE: Duration = Duration::from_secs(30 * 60);
const LESSONS_IN_A_PROMPT: i64 = 20;

/// Follows the fault of a `setup` that ran on agents' work.
pub const MAY_BE_THE_WORK: &str =
    "If the agents' work is the cause, request changes: the author then starts regardless.";

const USUAL_SETUP_INPUTS: [&str; 6] = [
    "**/{package.json,package-lock.json,npm-shrinkwrap.json,yarn.lock,pnpm-lock.yaml,bun.lock,bun.lockb}",
    "**/{Cargo.toml,Cargo.lock,go.mod,go.sum}",
    "**/{pyproject.toml,setup.py,setup.cfg,requirements*.txt,poetry.lock,uv.lock,Pipfile,Pipfile.lock}",
    "**/{Gemfile,Gemfile.lock,composer.json,composer.lock}",
    "**/{pom.xml,build.gradle,build.gradle.kts}",
    "**/{mix.exs,mix.lock}",
];

pub struct Workspace {
    pub slot: Slot,
    pub place: Place,
    /// Why `setup` failed, if it did.
    pub setup_fault: Option<Text>,
}

impl Workspace {
    /// `variables` are for `setup` as well as for the job's own program.
    pub async fn open(
        worker: &Worker,
        claim: &Claim,
        (cache, class): (&RepoCache, SlotClass),
        checkout: Checkout,
        variables: &[(&str, String)],
    ) -> Result<Self> {
        worker.sandbox.check().await?;
        let (run, home, settings) = (claim.run.clone(), worker.home.clone(), &claim.run.config.workspace);
        let mut slot = Slot::open(cache, class, checkout, &settings.keep, &|source| worker.serves(source)).await?;
        let (slot, recipe) = blocking(move || {
            let settings = &run.config.workspace;
            if let Some(source) = run.repo.local_path() {
                settings.copy.iter().try_for_each(|path| slot.bring(source, path, &home))?;
            }
            let recipe = setup_needed(&slot, settings)?;
            Ok((slot, recipe))
        })
        .await?;

        let mut place = Place {
            workspace: slot.files(),
            caches: cache.folder().join("packages").join(class.as_str()),
            hidden: claim.run.repo.local_path().map(PathBuf::from),
            mounts: cache.borrowed().map(|folder| Mount::read_only(&folder, &folder)).collect(),
            ..Place::default()
        };
        place.set("RECONVENE_RUN_ID", claim.run.id.to_string());
        variables.iter().for_each(|(name, value)| place.set(name, value));
        let mut workspace = Self { slot, place, setup_fault: None };
        let Some((command, recipe)) = settings.setup.as_ref().zip(recipe) else { return Ok(workspace) };
        workspace.setup_fault = set_up(worker, claim, command, &workspace.place).await?;
        blocking(move || {
            workspace.slot.note_planted()?;
            if workspace.setup_fault.is_none() {
                workspace.slot.record_setup(recipe)?;
            }
            Ok(workspace)
        })
        .await
    }

    /// Shares a folder with the texts that are too long for a prompt.
    pub async fn brief(&mut self, worker: &Worker, claim: &Claim) -> Result<Briefing> {
        let (folder, store, repo) = (worker.home.scratch()?, &worker.pool.store, claim.run.repo.id());
        std::fs::write(folder.path().join(FEEDBACK_FILE), full_feedback(&claim.run))?;
        let inside = worker.sandbox.share(&mut self.place, Mount::read_only(folder.path(), "/reconvene/brief"));
        let notes = store.patiently(|| store.notes(Some(&repo), None, LESSONS_IN_A_PROMPT)).await?;
        Ok(Briefing { folder, inside, lessons: notes.into_iter().rev().map(|note| note.note).collect() })
    }
}

/// Comes between a program's end and any judgement of it.
pub fn ensure_intact(slot: &Slot) -> Result<()> {
    ensure!(slot.is_intact(), WorkerFault("its workspace was deleted"));
    Ok(())
}

pub struct Briefing {
    pub folder: TempDir,
    inside: PathBuf,
    lessons: Vec<Text>,
}

impl Briefing {
    pub fn to<'a>(&'a self, agent: &'a Agent, claim: &'a Claim) -> Brief<'a> {
        Brief { run: &claim.run, agent, folder: &self.inside, lessons: &self.lessons }
    }
}

fn setup_needed(slot: &Slot, settings: &plan::Workspace) -> Result<Option<String>> {
    let Some(command) = &settings.setup else { return Ok(None) };
    let globs = settings.setup_inputs.clone().unwrap_or_else(|| USUAL_SETUP_INPUTS.map(String::from).into());
    let globs = GlobSet::new(globs.iter().map(|glob| Glob::new(glob)).collect::<Result<Vec<_>, _>>()?)?;
    slot.setup_needed(&command.to_string(), &globs)
}

/// Runs the setup command, and says why it failed if it did.
async fn set_up(worker: &Worker, claim: &Claim, command: &CommandLine, place: &Place) -> Result<Option<Text>> {
    let mut output = Excerpt::new(1_000, 4_000);
    let hear = |_, bytes: &[u8]| {
        claim.log.write(bytes);
        output.push(bytes);
    };
    let process = worker.sandbox.spawn(&command.words(), place, true).await?;
    let how = match process.run(b"", Deadlines::within(SETUP_DEADLINE), &claim.stop, hear).await? {
        Exit::Status(0) => return Ok(None),
        Exit::Status(status) => format!("exited with status {status}"),
        Exit::TimedOut | Exit::FellSilent => "did not finish within 30 minutes".to_owned(),
        Exit::Stopped => "was stopped".to_owned(),
    };
    Ok(Some(format!("the setup command `{command}` {how}\n{}", output.text()).trim_end().into()))
}
