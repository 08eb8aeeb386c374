//! Checking a round: all gates side by side, and their findings as signals.

use crate::plan::GateKind;
use crate::run::blame::suspects::Blame;
use crate::run::step::Step;
use crate::run::*;

impl Step<'_> {
    /// `checked` are results that are known for this very tree.
    pub(crate) fn start_round(&mut self, round: Round, checked: &[GateResult]) {
        let (base, tree) = (round.base, round.tree);
        let round = self.run.rounds.push(round);
        (self.run.state.round, self.run.state.stage) = (Some(round), Stage::Gates);
        for gate in self.run.gates().map(|(gate, _)| gate).collect::<Vec<_>>() {
            let spec = GateSpec { gate, round, base, tree };
            match checked.iter().find(|it| it.gate == gate).cloned().or_else(|| self.run.kept_result(&spec)) {
                Some(result) => self.record_result(&spec, result),
                None => drop(self.enqueue(JobSpec::Gate(spec))),
            }
        }
        self.conclude_round(round);
    }

    pub(crate) fn gate_finished(&mut self, spec: &GateSpec, mut finding: Finding) {
        if finding.ground == Ground::Unreadable {
            finding.verdict = Verdict::Error;
            if self.run.gate(spec.gate).kind == GateKind::Rai {
                self.emit(EventKind::RaiError { reason: RaiErrorReason::Unparseable });
                finding.verdict = Verdict::Blocking;
            }
        }
        let result = GateResult { gate: spec.gate, finding, flaky: false, experiments: Vec::new() };
        if self.run.state.stage == Stage::Merge {
            self.announce_result(spec, &result);
            self.carried_tree_checked(result);
        } else {
            self.record_result(spec, result);
            self.conclude_round(spec.round);
        }
    }

    fn record_result(&mut self, spec: &GateSpec, result: GateResult) {
        // The verdict is not final until its second run is in.
        let round = &self.run.rounds[spec.round];
        if !self.run.calls_for_blame(round, &result) || result.experiment(&Variation::Again).is_some() {
            self.announce_result(spec, &result);
        }
        let results = &mut self.run.rounds[spec.round].results;
        results.push(result);
        results.sort_by_key(|result| result.gate);
        self.start_experiments(spec);
    }

    pub(crate) fn announce_result(&mut self, spec: &GateSpec, result: &GateResult) {
        let gate = self.run.gate(spec.gate);
        self.emit(EventKind::GateCompleted {
            gate: gate.name.clone(),
            gate_kind: gate.kind,
            round: spec.round,
            tree_hash: spec.tree,
            verdict: result.finding.verdict,
            flaky: result.flaky,
        });
    }

    /// Findings become signals only once all are in, so a round that is cancelled leaves none behind.
    pub(crate) fn conclude_round(&mut self, round: RoundNo) {
        let results = &self.run.rounds[round].results;
        if results.len() == self.run.config.gates.len() && !results.iter().any(GateResult::awaits_experiments) {
            results.clone().iter().for_each(|result| self.signal_finding(round, result));
            self.await_decision();
        }
    }

    fn signal_finding(&mut self, round: RoundNo, result: &GateResult) {
        let severity = match result.finding.verdict {
            Verdict::Pass | Verdict::Error => return,
            Verdict::Advisory => Severity::Advisory,
            Verdict::RequestChanges => Severity::RequestChanges,
            Verdict::Blocking => Severity::Blocking,
        };
        let gate = self.run.gate(result.gate);
        let feedback = result.finding.feedback.clone();
        let mut signal = Directive {
            tree_hash: self.run.tree().map(|tree| tree.to_string().into()),
            target_files: result.finding.target_files.clone(),
            ..Directive::signal(self.run, gate.kind.into(), severity, gate.name.as_str().into(), feedback)
        };
        if let Some(Blame { implicated, evidence }) = self.run.blame(round, result) {
            if !implicated.is_empty() {
                self.emit(EventKind::BlameResolved {
                    gate: gate.name.clone(),
                    subtask_ids: self.run.subtask_ids(&implicated),
                    experiments: result.experiments.len(),
                    evidence: evidence.clone(),
                });
            }
            (signal.named, signal.evidence) = (implicated, Some(evidence));
        }
        self.store_signal(signal);
    }
}

impl Run {
    /// The newest answer for this gate, base and tree, with those of its experiments that still hold.
    fn kept_result(&self, spec: &GateSpec) -> Option<GateResult> {
        let same = self.rounds.values().filter(|round| (round.base, round.tree) == (spec.base, spec.tree));
        let mut results = same.filter_map(|round| Some((round, round.result(spec.gate)?)));
        let (round, result) = results.rfind(|(_, result)| result.finding.ground == Ground::Answer)?;
        // The same whole may be made of other parts.
        let has_same_parts = round.layers().eq(self.rounds[spec.round].layers());
        let mut result = result.clone();
        result.experiments.retain(|it| it.has_answer() && (has_same_parts || it.variation.subtasks().is_empty()));
        Some(result)
    }
}
