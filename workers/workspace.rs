//! A workspace made ready for one job: checked out, set up, and described to the sandbox.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet};
use reconvene::agent::prompt::{Brief, FEEDBACK_FILE, full_feedback};
use reconvene::git::{RepoCache, Slot, SlotClass, blocking};
use reconvene::home::remove;
use reconvene::output::Excerpt;
use reconvene::plan::{self, Agent};
use reconvene::pool::Claim;
use reconvene::run::Oid;
use reconvene::sandbox::{Deadlines, Exit, Mount, Place};
use reconvene::text::Text;
use tempfile::TempDir;

use crate::worker::Worker;

const SETUP_DEADLINE: Duration = Duration::from_secs(30 * 60);
const LESSONS_IN_A_PROMPT: i64 = 20;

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

/// What to check out: the files, and the commit that git shows as `HEAD`.
#[derive(Clone, Copy)]
pub struct Checkout {
    pub tree: Oid,
    pub head: Oid,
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
        let (run, store) = (claim.run.clone(), cache.clone());
        let (slot, setup_inputs) = blocking(move || {
            let (mut slot, settings) = (Slot::acquire(&store, class)?, &run.config.workspace);
            slot.check_out(checkout.tree, checkout.head, &settings.keep)?;
            if let Some(source) = run.repo.local_path() {
                settings.copy.iter().try_for_each(|path| slot.bring(source, path))?;
            }
            let inputs = setup_inputs(&slot, settings)?;
            Ok((slot, inputs))
        })
        .await?;

        let mut place = Place {
            workspace: slot.files(),
            caches: cache.folder().join("packages").join(class.as_str()),
            hidden: claim.run.repo.local_path().map(PathBuf::from),
            mounts: vec![Mount::read_only(cache.objects(), cache.objects())],
            ..Place::default()
        };
        place.set("RECONVENE_RUN_ID", claim.run.id.to_string());
        variables.iter().for_each(|(name, value)| place.set(name, value));
        let mut workspace = Self { slot, place, setup_fault: None };
        if let Some(inputs) = setup_inputs {
            workspace.set_up(worker, claim, &inputs).await?;
            if class == SlotClass::Author {
                return blocking(move || workspace.slot.note_planted().map(|()| workspace)).await;
            }
        }
        Ok(workspace)
    }

    async fn set_up(&mut self, worker: &Worker, claim: &Claim, inputs: &str) -> Result<()> {
        let (settings, mark) = (&claim.run.config.workspace, self.slot.setup_mark());
        let command = settings.setup.as_ref().context("there is no setup command")?;
        if std::fs::read_to_string(&mark).is_ok_and(|earlier| earlier == inputs) {
            return Ok(());
        }
        remove(&mark)?;
        let mut output = Excerpt::new(1_000, 4_000);
        let hear = |_, bytes: &[u8]| {
            claim.log.write(bytes);
            output.push(bytes);
        };
        let process = worker.sandbox.spawn(&command.words(), &self.place, true).await?;
        let how = match process.run(b"", Deadlines::within(SETUP_DEADLINE), &claim.stop, hear).await? {
            Exit::Status(0) => return Ok(std::fs::write(mark, inputs)?),
            Exit::Status(status) => format!("exited with status {status}"),
            Exit::TimedOut | Exit::FellSilent => "did not finish within 30 minutes".to_owned(),
            Exit::Stopped => "was stopped".to_owned(),
        };
        self.setup_fault = Some(format!("the setup command `{command}` {how}\n{}", output.text()).trim_end().into());
        Ok(())
    }

    /// Shares a folder with the texts that are too long for a prompt.
    pub async fn brief(&mut self, worker: &Worker, claim: &Claim) -> Result<Briefing> {
        let (folder, store, repo) = (worker.home.scratch()?, &worker.pool.store, claim.run.repo.to_string());
        std::fs::write(folder.path().join(FEEDBACK_FILE), full_feedback(&claim.run))?;
        let inside = worker.sandbox.share(&mut self.place, Mount::read_only(folder.path(), "/reconvene/brief"));
        let notes = store.patiently(|| store.notes(Some(&repo), LESSONS_IN_A_PROMPT)).await?;
        Ok(Briefing { folder, inside, lessons: notes.into_iter().rev().map(|note| note.note).collect() })
    }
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

/// All that the result of `setup` is taken to depend on. None if there is no such command.
fn setup_inputs(slot: &Slot, settings: &plan::Workspace) -> Result<Option<String>> {
    let Some(command) = &settings.setup else { return Ok(None) };
    let globs = settings.setup_inputs.clone().unwrap_or_else(|| USUAL_SETUP_INPUTS.map(String::from).into());
    let globs = GlobSet::new(globs.iter().map(|glob| Glob::new(glob)).collect::<Result<Vec<_>, _>>()?)?;
    Ok(Some(format!("{command}\n{:?}\n{}", settings.keep, slot.fingerprint(&globs)?)))
}
