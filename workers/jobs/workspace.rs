//! What a claimed job needs to open a workspace, and to brief an agent there.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use reconvene::agent::prompt::{Brief, FEEDBACK_FILE, full_feedback, output_file};
use reconvene::git::{RepoCache, Slot};
use reconvene::plan::{Agent, Gate, HostPattern};
use reconvene::pool::{Claim, WorkerFault};
use reconvene::run::{GateNo, NoticeKind, RoundNo, Run, Source, Verdict};
use reconvene::sandbox::{Mount, Place};
use reconvene::support::text::Text;
use reconvene::workspace::Site;
use tempfile::TempDir;

use super::prepare::config_at;
use crate::host::worker::{Worker, target};

const LESSONS_IN_A_PROMPT: i64 = 20;

/// `variables` are for `setup` as well as for the job's own program.
pub async fn site<'a>(
    worker: &'a Worker,
    claim: &'a Claim,
    cache: &RepoCache,
    variables: impl IntoIterator<Item = (&'static str, String)>,
) -> Result<Site<'a>> {
    let run = &*claim.run;
    let variables = variables.into_iter().chain([("RECONVENE_RUN_ID", run.id.to_string())]).collect();
    let added = hosts_added_since(run, cache).await.inspect_err(|error| tracing::warn!("{error:#}"));
    Ok(Site {
        sandbox: &worker.sandbox,
        home: &worker.home,
        repo: &run.repo,
        target: target(run)?,
        settings: &run.config.workspace,
        hosts: [run.config.network.hosts.clone(), added.unwrap_or_default()].concat(),
        variables,
        may_read: Arc::new(|source| worker.serves(source)),
        log: &claim.log,
        notices: &claim.notices,
        stop: &claim.stop,
    })
}

pub fn gate_variables(gate: &Gate, round: RoundNo) -> [(&'static str, String); 2] {
    [("RECONVENE_GATE", gate.name.to_string()), ("RECONVENE_ROUND", round.to_string())]
}

/// A run's configuration is frozen, but a person who commits the cure for a refused host means it for this run too.
async fn hosts_added_since(run: &Run, cache: &RepoCache) -> Result<Vec<HostPattern>> {
    let was_refused = run.state.notices.iter().any(|notice| notice.kind == NoticeKind::BlockedHost);
    if !was_refused || !run.directives.values().any(|directive| directive.source() == Source::HumanReview) {
        return Ok(Vec::new());
    }
    let target = target(run)?;
    Ok(config_at(cache, cache.fetch_branch(target.as_str()).await?, target).await?.network.hosts)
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
    /// Shares a folder with the texts that are too long for a prompt.
    pub async fn in_place(worker: &Worker, claim: &Claim, place: &mut Place) -> Result<Self> {
        let (folder, store, repo) = (worker.home.scratch()?, &worker.pool.store, claim.run.repo.id());
        std::fs::write(folder.path().join(FEEDBACK_FILE), full_feedback(&claim.run))?;
        let inside = worker.sandbox.share(place, Mount::read_only(folder.path(), "/reconvene/brief"));
        let notes = store.patiently(|| store.notes(Some(&repo), None, LESSONS_IN_A_PROMPT)).await?;
        Ok(Self { folder, inside, lessons: notes.into_iter().rev().map(|note| note.note).collect() })
    }

    /// Adds all that the last round's failed gates printed, and returns those gates.
    pub async fn add_gate_outputs(&self, worker: &Worker, run: &Run) -> Result<Vec<GateNo>> {
        let (store, mut added) = (&worker.pool.store, Vec::new());
        let Some(round) = run.round() else { return Ok(added) };
        for result in round.results.iter().filter(|result| result.finding.verdict != Verdict::Pass) {
            if let Some(output) = store.patiently(|| store.gate_output(run.id, result.gate, round.tree)).await? {
                std::fs::write(self.folder.path().join(output_file(run.gate(result.gate))), output)?;
                added.push(result.gate);
            }
        }
        Ok(added)
    }

    pub fn to<'a>(&'a self, agent: &'a Agent, claim: &'a Claim) -> Brief<'a> {
        Brief { run: &claim.run, agent, folder: &self.inside, lessons: &self.lessons }
    }
}
