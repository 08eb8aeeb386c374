//! Checking a round: all gates side by side, and their findings as signals.

use super::step::Step;
use super::*;
use crate::plan::GateKind;

impl Step<'_> {
    pub(super) fn start_gates(&mut self, round: RoundNo) {
        self.run.head.stage = Stage::Gates;
        let (base, tree) = (self.run.rounds[round].base, self.run.rounds[round].tree);
        for gate in self.run.gates().map(|(gate, _)| gate).collect::<Vec<_>>() {
            let spec = GateSpec { gate, round, base, tree };
            match self.run.kept_result(&spec).cloned() {
                Some(result) => self.record_result(&spec, result),
                None => drop(self.enqueue(JobSpec::Gate(spec))),
            }
        }
        self.conclude_round(round);
    }

    pub(super) fn gate_finished(&mut self, spec: &GateSpec, mut finding: Finding) {
        if finding.ground == Ground::Unreadable {
            finding.verdict = Verdict::Error;
            if self.run.gate(spec.gate).kind == GateKind::Rai {
                self.emit(What::RaiError { reason: RaiErrorReason::Unparseable });
                finding.verdict = Verdict::Blocking;
            }
        }
        let result = GateResult { gate: spec.gate, finding, flaky: false };
        if self.run.head.stage == Stage::Merge {
            self.announce_result(spec, &result);
            self.carried_tree_checked(result);
        } else {
            self.record_result(spec, result);
            self.conclude_round(spec.round);
        }
    }

    fn record_result(&mut self, spec: &GateSpec, result: GateResult) {
        self.announce_result(spec, &result);
        let results = &mut self.run.rounds[spec.round].results;
        results.push(result);
        results.sort_by_key(|result| result.gate);
    }

    fn announce_result(&mut self, spec: &GateSpec, result: &GateResult) {
        let gate = self.run.gate(spec.gate);
        self.emit(What::GateCompleted {
            gate: gate.name.clone(),
            gate_kind: gate.kind,
            round: spec.round,
            tree_hash: spec.tree,
            verdict: result.finding.verdict,
        });
    }

    /// Findings become signals only once all are in, so a round that is cancelled leaves none behind.
    fn conclude_round(&mut self, round: RoundNo) {
        if self.run.rounds[round].results.len() == self.run.config.gates.len() {
            self.run.rounds[round].results.clone().iter().for_each(|result| self.signal_finding(result));
            self.await_decision();
        }
    }

    pub(super) fn signal_finding(&mut self, result: &GateResult) {
        let severity = match result.finding.verdict {
            Verdict::Pass | Verdict::Error => return,
            Verdict::Advisory => Severity::Advisory,
            Verdict::RequestChanges => Severity::RequestChanges,
            Verdict::Blocking => Severity::Blocking,
        };
        let gate = self.run.gate(result.gate);
        let feedback = result.finding.feedback.clone();
        self.store_signal(Directive {
            tree_hash: self.run.tree().map(|tree| tree.to_string().into()),
            target_files: result.finding.target_files.clone(),
            ..Directive::signal(self.run, gate.kind.into(), severity, gate.name.as_str().into(), feedback)
        });
    }
}

impl Run {
    fn kept_result(&self, spec: &GateSpec) -> Option<&GateResult> {
        let same = self.rounds.values().filter(|round| (round.base, round.tree) == (spec.base, spec.tree));
        same.filter_map(|round| round.result(spec.gate)).find(|result| result.finding.ground == Ground::Answer)
    }
}
