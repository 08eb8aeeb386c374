//! A gate's command on the base. Its results are got once, and serve every run with that base and those settings.

use std::sync::Arc;

use anyhow::Result;
use reconvene::git::{Checkout, Kept, RepoCache, Slot, SlotClass, tree_of};
use reconvene::plan::Gate;
use reconvene::pool::{Claim, Report};
use reconvene::run::{
    BaseCheck, Check, Claimed, CommitId, Failure, FailureReason, Finding, GateResult, Ground, Outcome, RoundNo, RunId,
    Test, Time, Verb, Verdict,
};
use reconvene::sandbox::network::Tried;
use reconvene::suite::{Results, compare};
use reconvene::support::output::Log;
use reconvene::support::text::Text;
use reconvene::workspace::{GateRun, Site, Workspace};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::workspace::{ensure_intact, gate_variables, site};
use crate::host::worker::Worker;

#[derive(Serialize, Deserialize)]
pub struct BaseResults {
    verdict: Verdict,
    ground: Ground,
    signature: Option<Text>,
    pub tests: Option<Results>,
    /// Results with either of these two are not stored, since their cure is outside the repository.
    #[serde(skip)]
    pub lacks: Option<Text>,
    #[serde(skip)]
    pub tried: Tried,
}

impl BaseResults {
    pub fn has_passed(&self) -> bool {
        self.verdict == Verdict::Pass
    }

    fn into_finding(self, watch: &[Test]) -> Finding {
        let tests = self.tests.as_ref().map(|tests| Arc::new(compare(tests, self.has_passed(), Some(tests), watch)));
        Finding { tests, signature: self.signature, ..Finding::new(self.verdict, self.ground, Text::default()) }
    }
}

/// One gate on one base, for the job that has claimed `claim`.
pub struct Base<'a> {
    pub worker: &'a Worker,
    pub claim: &'a Claim,
    pub site: &'a Site<'a>,
    pub cache: &'a RepoCache,
    pub gate: &'a Gate,
    pub commit: CommitId,
}

pub async fn run(worker: &Worker, claim: &Claim, check: &Claimed<BaseCheck>) -> Result<Report> {
    let (gate, cache) = (claim.run.gate(check.gate), worker.base_objects(&claim.run, check.base).await?);
    let site = site(worker, claim, &cache, gate_variables(gate, RoundNo(1))).await?;
    Base { worker, claim, site: &site, cache: &cache, gate, commit: check.base }.results_logged_to(&claim.log).await?;
    let is_stopped = claim.stop.is_cancelled();
    Ok(if is_stopped { Outcome::HandedBack { draft: None } } else { Outcome::BaseChecked(check.clone()) }.into())
}

/// The experiment on the base alone. It needs none of the run's work.
pub async fn experiment(worker: &Worker, claim: &Claim, check: &Claimed<Check>) -> Result<Report> {
    let (gate, cache) = (claim.run.gate(check.gate), worker.base_objects(&claim.run, check.base).await?);
    claim.log.write(b"[The base's results are shared between runs. `reconvene doctor --gates` shows its output.]\n");
    let site = site(worker, claim, &cache, gate_variables(gate, check.round)).await?;
    let base = Base { worker, claim, site: &site, cache: &cache, gate, commit: check.base };
    let is_doubted = claim.run.result_behind(check).is_some_and(GateResult::doubts_the_bases_results);
    let results = if is_doubted { base.renew(&Log::default()).await? } else { base.results().await? };
    Ok(match results {
        Some(results) => Outcome::Checked(check.clone(), results.into_finding(&claim.run.watched_by(check))).into(),
        None => Failure::new(FailureReason::SetupFailed, "the base could not be set up").into(),
    })
}

impl Base<'_> {
    /// None if the job was stopped, or the base cannot be set up. What it prints is no part of the job's log.
    pub async fn results(&self) -> Result<Option<BaseResults>> {
        self.results_logged_to(&Log::default()).await
    }

    async fn results_logged_to(&self, log: &Log) -> Result<Option<BaseResults>> {
        if let Some(stored) = self.stored().await? {
            return Ok(Some(stored));
        }
        // Another job of this worker may be getting them just now.
        let turn = self.worker.turns.slot(self.key(None)?);
        let Some(_turn) = self.claim.stop.run_until_cancelled(turn.lock()).await else { return Ok(None) };
        if let Some(stored) = self.stored().await? {
            return Ok(Some(stored));
        }
        self.renew(log).await
    }

    async fn renew(&self, log: &Log) -> Result<Option<BaseResults>> {
        let Some((GateRun { finding, results, lacks, tried, .. }, _)) = self.run_afresh(log).await? else {
            return Ok(None);
        };
        let Finding { verdict, ground, signature, .. } = finding;
        let results = BaseResults { verdict, ground, signature, tests: results, lacks, tried };
        let is_hindered = results.lacks.is_some() || !results.has_passed() && !results.tried.refused.is_empty();
        if !is_hindered {
            // A timeout may be the worker's doing, so it is kept only to spare this run's other checks the same wait.
            let key = self.key((ground != Ground::Answer).then_some(self.claim.run.id))?;
            let store = &self.worker.pool.store;
            let bytes = serde_json::to_vec(&results)?;
            store.patiently(|| store.keep_base_results(&key, &bytes)).await?;
        }
        Ok(Some(results))
    }

    /// Only what is in the store already.
    pub async fn stored(&self) -> Result<Option<BaseResults>> {
        let (keys, store) = ([self.key(None)?, self.key(Some(self.claim.run.id))?], &self.worker.pool.store);
        let Some((bytes, stored_at)) = store.patiently(|| store.base_results(&keys)).await? else { return Ok(None) };
        let stored = serde_json::from_slice::<BaseResults>(&bytes).ok();
        Ok(stored.filter(|stored| stored.has_passed() || self.retried_at().is_none_or(|at| at < stored_at)))
    }

    /// A person who retries does not want to hear of an earlier failure again. This is when the next round began.
    fn retried_at(&self) -> Option<Time> {
        let run = &self.claim.run;
        let retry = run.directives.values().rfind(|directive| directive.verb() == Some(Verb::Retry))?;
        Some(run.rounds.get(RoundNo(retry.round.0 + 1))?.created_at)
    }

    /// With the workspace as the command left it.
    pub async fn run_afresh(&self, log: &Log) -> Result<Option<(GateRun, Slot)>> {
        let (site, head) = (self.site.logging_to(log), self.commit);
        let checkout = Checkout { tree: self.cache.with(move |store| tree_of(store, head)).await?, head };
        let Workspace { slot, place, setup_fault: None } =
            site.open(self.cache, SlotClass::Gate, checkout, Kept::Emptied).await?
        else {
            return Ok(None);
        };
        let run = site.run_gate(self.gate, place, &[]).await;
        ensure_intact(&slot)?;
        Ok(run?.map(|run| (run, slot)))
    }

    fn key(&self, only_for: Option<RunId>) -> Result<Vec<u8>> {
        let (repo, site) = (self.claim.run.repo.id().to_string(), self.site);
        let all = (env!("CARGO_PKG_VERSION"), repo, self.commit, self.gate, site.settings, &site.hosts, only_for);
        Ok(Sha256::digest(serde_json::to_vec(&all)?).to_vec())
    }
}
