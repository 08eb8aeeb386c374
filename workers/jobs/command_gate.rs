//! A gate that is a command. Its exit status is its verdict, and the base's results say what that means.

use std::sync::Arc;

use anyhow::Result;
use reconvene::git::blocking;
use reconvene::run::{
    Approval, Attempt, BaseCheck, Batch, Check, CheckReason, Claimed, Failure, FailureReason, Finding, JobSpec, Member,
    Observation, Outcome, TestReport, TreeId, Variation,
};
use reconvene::suite::{Results, compare};
use reconvene::support::text::Text;
use reconvene::workspace::{GateRun, Workspace};

use super::base::{Base, BaseResults};
use super::rewrites::unless_it_rewrote_the_work;
use super::workspace::ensure_intact;

pub struct Trial<'a> {
    pub base: Base<'a>,
    pub check: &'a Claimed<Check>,
    pub tree: TreeId,
}

impl Trial<'_> {
    /// None if it was stopped.
    pub async fn run(&self, Workspace { slot, place, .. }: Workspace) -> Result<Option<Outcome>> {
        let Base { claim, site, gate, .. } = self.base;
        let is_narrowed = self.check.reason.is_narrowed();
        let only = if is_narrowed { claim.run.watched_by(self.check) } else { Vec::new() };
        let run = site.run_gate(gate, place, &only).await;
        ensure_intact(&slot)?;
        let Some(mut run) = run? else { return Ok(None) };
        self.log_for_the_batch(&run).await?;
        if !run.has_passed() || is_narrowed {
            drop(slot);
        } else if let Some(finding) = unless_it_rewrote_the_work(&self.base, slot, self.tree).await? {
            return Ok(Some(Outcome::Checked(self.check.clone(), finding)));
        }

        let is_verdict = self.check.reason.is_verdict();
        let is_hindered = is_verdict && !run.has_passed() && (run.lacks.is_some() || !run.tried.refused.is_empty());
        let base = match &run.results {
            // A delivery asks only whether anything fails, so a pass needs no run of the target.
            _ if is_narrowed || self.check.reason == CheckReason::Delivery && run.has_passed() => {
                self.base.stored().await?
            }
            None if run.has_passed() && gate.report.is_none() => self.base_if_asked_for().await?,
            None if !is_hindered => None,
            _ => self.base.results().await?,
        };
        if let Some(failure) = base.as_ref().filter(|_| is_hindered).and_then(|base| shared_hindrance(&run, base)) {
            return Ok(Some(Outcome::Failed { failure }));
        }
        // A runner that gives results on the base, and passes here without a word, has run none of those tests.
        let has_fallen_silent = run.has_passed() && !is_narrowed && base.as_ref().is_some_and(|it| it.tests.is_some());
        if let Some(results) = run.results.take().or(has_fallen_silent.then(Results::default)) {
            run.finding.tests = Some(Arc::new(self.report(results, run.has_passed(), base).await?));
        }
        let store = &self.base.worker.pool.store;
        if is_verdict && !run.has_passed() {
            store.patiently(|| store.keep_gate_output(claim.run.id, self.check.gate, self.tree, &run.output)).await?;
        }
        self.count_flakes(&run.finding).await?;
        Ok(Some(Outcome::Checked(self.check.clone(), run.finding)))
    }

    async fn log_for_the_batch(&self, run: &GateRun) -> Result<()> {
        let Base { worker, claim, gate, .. } = self.base;
        let Some(followers) = claim.run.state.approval().and_then(Approval::batch).map(Batch::under_check) else {
            return Ok(());
        };
        let (runs, lead) = (followers.len() + 1, claim.run.id.short());
        let (what, result) = (
            if self.check.reason.is_narrowed() { "the failed tests of " } else { "" },
            if run.has_passed() { "passes" } else { "fails" },
        );
        let log = Text::from(format!(
            "[{what}`{}`, on {runs} runs in the batch of {lead}: it {result}]\n{}\n",
            gate.name,
            run.output.shortened(64_000)
        ));
        let store = &worker.pool.store;
        for &Member { run, job, .. } in followers {
            store.patiently(|| store.append_log(run, Attempt { job, number: 0 }, 0, &log)).await?;
        }
        Ok(())
    }

    /// No run of the base is started for this.
    async fn base_if_asked_for(&self) -> Result<Option<BaseResults>> {
        let asked = JobSpec::Base(BaseCheck { gate: self.check.gate, base: self.check.base });
        let is_on_its_way = self.base.claim.run.jobs.values().any(|job| job.is_open() && *job.spec == asked);
        if is_on_its_way { self.base.results().await } else { self.base.stored().await }
    }

    async fn report(&self, results: Results, has_passed: bool, base: Option<BaseResults>) -> Result<TestReport> {
        let (claim, store) = (self.base.claim, &self.base.worker.pool.store);
        let (base, watch) = (base.and_then(|base| base.tests), claim.run.watched_by(self.check));
        let mut report = blocking(move || Ok(compare(&results, has_passed, base.as_ref(), &watch))).await?;
        if !report.failures.is_empty() && self.check.reason.is_verdict() {
            let names: Vec<_> = report.failures.iter().map(|failure| &*failure.test.name).collect();
            let known = store.patiently(|| store.flakes(&claim.run, &names)).await?;
            for failure in &mut report.failures {
                failure.flaked_before = known.get(&*failure.test.name).map_or(0, |&times| times as u32);
            }
        }
        Ok(report)
    }

    /// If this is a second run, the first one's failures that are gone now have flaked.
    async fn count_flakes(&self, second: &Finding) -> Result<()> {
        let (run, store) = (&self.base.claim.run, &self.base.worker.pool.store);
        let is_again = matches!(self.check.reason, CheckReason::Delivery | CheckReason::Experiment(Variation::Again));
        let observed = Observation::of(second);
        let Some(first) = run.result_behind(self.check).filter(|_| is_again && observed.is_clean()) else {
            return Ok(());
        };
        let gone = first.failures().filter(|(it, _)| observed == Observation::Passed || !it.fails_on_the_base());
        let names: Vec<_> = gone.map(|(failure, _)| &*failure.test.name).collect();
        if names.is_empty() { Ok(()) } else { store.patiently(|| store.count_flakes(run, self.tree, &names)).await }
    }
}

/// A program or a host that the base lacks too. No author can mend that.
fn shared_hindrance(run: &GateRun, base: &BaseResults) -> Option<Failure> {
    let cause = match &run.lacks {
        Some(program) if base.lacks == run.lacks => format!(
            "`{program}` is not found, on the base either. Install it on the workers, or have `workspace.setup` do so."
        ),
        _ if !base.has_passed() && base.tried.shares_a_refusal_with(&run.tried) => {
            run.tried.explain("it fails on the base too, where it is also refused a host").to_string()
        }
        _ => return None,
    };
    Some(Failure::new(FailureReason::SetupFailed, format!("{cause}\n{}", run.finding.feedback.shortened(1_000))))
}
