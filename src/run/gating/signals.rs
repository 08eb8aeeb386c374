//! A round's findings as signals, with the failures first in their feedback.

use crate::run::blame::suspects::Blame;
use crate::run::step::Step;
use crate::run::{
    Directive, DirectiveKind, EventKind, FailureMark, GateResult, RoundNo, Severity, TestFailure, Verdict,
};
use crate::support::text::{Text, count, list};

/// Together they fit in a prompt uncut.
const ROOM_FOR_MESSAGES: usize = 10_000;
const ROOM_FOR_OUTPUT: usize = 3_000;

impl Step<'_> {
    pub(crate) fn signal_findings(&mut self, round: RoundNo) {
        self.run.rounds[round].results.clone().iter().for_each(|result| self.signal_finding(round, result));
    }

    fn signal_finding(&mut self, round: RoundNo, result: &GateResult) {
        let severity = match result.finding.verdict {
            Verdict::Pass | Verdict::Error => return,
            Verdict::RequestChanges if self.run.is_excused(round, result) => return,
            Verdict::Advisory => Severity::Advisory,
            Verdict::RequestChanges => Severity::RequestChanges,
            Verdict::Blocking => Severity::Blocking,
        };
        let gate = self.run.gate(result.gate);
        let sender = self.run.gate_sender(result.gate);
        // Gates that were held back end a round a second time.
        if self.run.directives.values().any(|earlier| earlier.round == round && earlier.sender == sender) {
            return;
        }
        let kind = DirectiveKind::Signal(gate.kind.into(), severity);
        let mut signal = Directive {
            tree_hash: self.run.tree().map(|tree| tree.to_string().into()),
            target_files: result.finding.target_files.clone(),
            ..Directive::new(self.run, kind, sender, result.feedback(self.run.sends_back_old_failures(round, result)))
        };
        if let Some(Blame { implicated, evidence, .. }) = self.run.blame(round, result) {
            if !implicated.is_empty() {
                self.emit(EventKind::BlameResolved {
                    gate: gate.name.clone(),
                    subtask_ids: self.run.subtask_ids(&implicated),
                    experiments: result.experiments.len(),
                    evidence: evidence.clone(),
                });
            }
            (signal.named, signal.evidence) = (implicated, Some(evidence).filter(|it| !it.is_blank()));
        }
        self.store_signal(signal);
    }
}

impl GateResult {
    /// For authors: the work's own failures, then the base's, then what the command printed.
    pub fn feedback(&self, must_mend_old_ones: bool) -> Text {
        if !self.names_failures() {
            return self.finding.feedback.clone();
        }
        let (mut parts, mut room) = (Vec::new(), ROOM_FOR_MESSAGES);
        let mut unexplained = Vec::new();
        let old = self.failures().filter(|&(_, mark)| mark == FailureMark::Old && must_mend_old_ones);
        for (failure, mark) in self.faults().chain(old) {
            let explained = explain(failure, mark);
            match room.checked_sub(explained.len()).filter(|_| unexplained.is_empty()) {
                Some(left) => {
                    room = left;
                    parts.push(explained);
                }
                None => unexplained.push(format!("{} ({mark})", failure.test.name)),
            }
        }
        parts.extend((!unexplained.is_empty()).then(|| format!("Also failing: {}.", list(unexplained))));
        if !must_mend_old_ones && self.old_failures().next().is_some() {
            let names = list(self.old_failures().map(|failure| &failure.test.name));
            parts.push(format!("These fail on the base too. Leave them, unless your subtask is about them: {names}."));
        }
        let failed = self.finding.tests.as_ref().map_or(0, |report| report.failed as usize);
        let output = self.finding.feedback.shortened(ROOM_FOR_OUTPUT);
        parts.push(format!("That is {} in all. From the whole command:\n{output}", count(failed, "failure")));
        parts.join("\n\n").into()
    }
}

fn explain(TestFailure { test, message, .. }: &TestFailure, mark: FailureMark) -> String {
    let lead = match mark {
        FailureMark::New => "New failure",
        FailureMark::Flaky => "New test, which failed and then passed on the same files",
        FailureMark::Old => "Fails on the base too",
    };
    format!("{lead}: {}\n{message}", test.name).trim_end().to_owned()
}
