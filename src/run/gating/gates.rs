//! Checking a round: each gate as soon as those that it comes after have let it.

use crate::run::step::Step;
use crate::run::{
    Check, CheckReason, Experiment, GateNo, GateResult, Ground, JobSpec, Phase, Round, RoundNo, Run, Variation, Verb,
};

impl Step<'_> {
    /// `checked` are results that are known for this very tree.
    pub(crate) fn start_round(&mut self, round: Round, checked: &[GateResult]) {
        let round = self.run.rounds.push(round);
        self.run.state.round = Some(round);
        self.enter(Phase::Gates);
        for result in checked {
            self.record_result(&self.run.round_check(round, result.gate), result.clone());
        }
        self.advance_round(round);
    }

    /// Findings become signals only once all are in, so a round that is cancelled leaves none behind.
    pub(crate) fn advance_round(&mut self, round: RoundNo) {
        while let Some(gate) = self.run.unstarted_gates(round).into_iter().find(|&it| self.run.may_start(round, it)) {
            self.start_gate(round, gate);
        }
        if self.run.open_jobs().is_empty() {
            self.signal_findings(round);
            self.await_decision();
        }
    }

    /// No card opens on a tree that a gate was kept from. True if there were any, and the decision is to be taken anew.
    pub(crate) fn run_held_gates(&mut self) -> bool {
        let Some(round) = self.run.state.round else { return false };
        let mut held = self.run.unstarted_gates(round);
        held.retain(|&gate| !self.run.gate(gate).after.is_empty());
        if held.is_empty() {
            return false;
        }
        self.enter(Phase::Gates);
        held.into_iter().for_each(|gate| self.start_gate(round, gate));
        self.advance_round(round);
        true
    }

    fn start_gate(&mut self, round: RoundNo, gate: GateNo) {
        // A round that was cancelled, and then approved, still has those of its first start.
        self.run.rounds[round].early_experiments.retain(|(other, _)| *other != gate);
        let check = self.run.round_check(round, gate);
        if let Some(result) = self.run.kept_result(&check) {
            return self.record_result(&check, result);
        }
        self.request_check(check.clone());
        // It counts only if the gate passes, but does not need to wait for that.
        if self.run.guards_protected_files(&self.run.rounds[round], gate) {
            self.run.rounds[round].early_experiments.push((gate, Experiment::new(Variation::Restored)));
            self.request_check(Check { reason: CheckReason::Experiment(Variation::Restored), ..check });
        }
    }

    pub(crate) fn record_result(&mut self, check: &Check, mut result: GateResult) {
        let round = &mut self.run.rounds[check.round];
        let early = round.early_experiments.extract_if(.., |(gate, _)| *gate == check.gate);
        result.experiments.extend(early.map(|(_, experiment)| experiment));
        self.follow_up(check, result, false);
    }

    /// Stores the result, with the experiments that it calls for now.
    pub(crate) fn follow_up(&mut self, check: &Check, mut result: GateResult, was_announced: bool) {
        self.adjust_experiments(check, &mut result);
        if !was_announced && result.is_final() {
            self.announce_result(check, &result);
        }
        let results = &mut self.run.rounds[check.round].results;
        results.retain(|other| other.gate != check.gate);
        results.push(result);
        results.sort_by_key(|result| result.gate);
    }
}

impl GateResult {
    /// Until then a second run, which any experiment may lead to, can overturn a failure.
    pub(crate) fn is_final(&self) -> bool {
        !self.has_failed() || self.observed(&Variation::Again).is_some() || !self.awaits_experiments()
    }
}

impl Run {
    fn round_check(&self, round: RoundNo, gate: GateNo) -> Check {
        let Round { base, tree, .. } = self.rounds[round];
        Check { gate, round, base, tree, reason: CheckReason::Round }
    }

    /// Those with neither a result nor a job.
    pub fn unstarted_gates(&self, round: RoundNo) -> Vec<GateNo> {
        let has_a_job = |gate| {
            let spec = JobSpec::Check(self.round_check(round, gate));
            self.jobs.values().rev().any(|job| job.is_open() && *job.spec == spec)
        };
        let gates = self.gates().map(|(gate, _)| gate);
        gates.filter(|&gate| self.rounds[round].result(gate).is_none() && !has_a_job(gate)).collect()
    }

    fn may_start(&self, round: RoundNo, gate: GateNo) -> bool {
        let lets_it = |result: &GateResult| result.has_passed() || self.is_excused(round, result);
        let mut before = self.gates().filter(|(_, other)| self.gate(gate).after.contains(&other.name));
        before.all(|(other, _)| self.rounds[round].result(other).is_some_and(lets_it))
    }

    /// The newest answer for this gate, base and tree, with those of its experiments that still hold.
    fn kept_result(&self, check: &Check) -> Option<GateResult> {
        let same = self.rounds.iter().filter(|(_, round)| (round.base, round.tree) == (check.base, check.tree));
        let mut results = same.filter_map(|(number, round)| Some((number, round, round.result(check.gate)?)));
        let (number, round, result) = results.rfind(|(.., result)| result.finding.ground == Ground::Answer)?;
        // What fails on the base may have failed for a passing cause, which is why a person would retry.
        let is_retried = self.directives.values().any(|it| it.verb() == Some(Verb::Retry) && it.round == number);
        if is_retried && self.is_excused(number, result) || self.is_challenged(number, result) {
            return None;
        }
        // The same whole may be made of other parts.
        let has_same_parts = round.layers().eq(self.rounds[check.round].layers());
        let mut result = result.clone();
        result.experiments.retain(|it| it.has_answer() && (has_same_parts || it.variation.subtasks().is_empty()));
        Some(result)
    }
}
