//! Checking a round: all gates side by side, and their findings as signals.

use crate::run::blame::suspects::Blame;
use crate::run::step::Step;
use crate::run::{
    Check, CheckReason, Directive, DirectiveKind, EventKind, GateResult, Ground, Phase, Round, RoundNo, Run,
    SenderKind, Severity, Variation, Verdict,
};

impl Step<'_> {
    /// `checked` are results that are known for this very tree.
    pub(crate) fn start_round(&mut self, round: Round, checked: &[GateResult]) {
        let (base, tree) = (round.base, round.tree);
        let round = self.run.rounds.push(round);
        self.run.state.round = Some(round);
        self.enter(Phase::Gates);
        for gate in self.run.gates().map(|(gate, _)| gate).collect::<Vec<_>>() {
            let check = Check { gate, round, base, tree, reason: CheckReason::Round };
            match checked.iter().find(|it| it.gate == gate).cloned().or_else(|| self.run.kept_result(&check)) {
                Some(result) => self.record_result(&check, result),
                None => self.request_check(check),
            }
        }
        self.conclude_round(round);
    }

    pub(crate) fn record_result(&mut self, check: &Check, mut result: GateResult) {
        // The verdict is not final until its second run is in.
        let round = &self.run.rounds[check.round];
        if !self.run.calls_for_blame(round, &result) || result.experiment(&Variation::Again).is_some() {
            self.announce_result(check, &result);
        }
        self.start_experiments(check, &mut result);
        let results = &mut self.run.rounds[check.round].results;
        results.push(result);
        results.sort_by_key(|result| result.gate);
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
            ..Directive::new(
                self.run,
                DirectiveKind::Signal(gate.kind.into(), severity),
                SenderKind::Gate.named(gate.name.as_str()),
                feedback,
            )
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
    fn kept_result(&self, check: &Check) -> Option<GateResult> {
        let same = self.rounds.values().filter(|round| (round.base, round.tree) == (check.base, check.tree));
        let mut results = same.filter_map(|round| Some((round, round.result(check.gate)?)));
        let (round, result) = results.rfind(|(_, result)| result.finding.ground == Ground::Answer)?;
        // The same whole may be made of other parts.
        let has_same_parts = round.layers().eq(self.rounds[check.round].layers());
        let mut result = result.clone();
        result.experiments.retain(|it| it.has_answer() && (has_same_parts || it.variation.subtasks().is_empty()));
        Some(result)
    }
}
