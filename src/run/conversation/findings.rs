//! A reviewer's finding that an author disputes, or a person dismisses. Either way the reviewer looks again.

use crate::run::step::Step;
use crate::run::{
    CancelReason, CardReason, Directive, DirectiveId, DirectiveKind, DirectiveStatus, EventKind, GateResult, JobStatus,
    Refusal, RefusalKind, RoundNo, Run, SenderKind, Severity, Source, TurnSpec, Verb, Verdict,
};
use crate::support::text::{Text, list};

impl Run {
    /// Each finding that is set aside, with the act that did that.
    pub fn dismissals(&self) -> impl Iterator<Item = (DirectiveId, &Directive)> {
        let acts = self.directives.values().filter(|act| act.verb() == Some(Verb::Dismiss));
        acts.flat_map(|act| act.findings.iter().map(move |&finding| (finding, act)))
    }

    /// One of its gate's findings was disputed or dismissed in or after this round.
    pub(crate) fn is_challenged(&self, round: RoundNo, result: &GateResult) -> bool {
        let gate = self.gate_sender(result.gate);
        let mut findings = self.directives.values().filter(|it| it.round >= round).flat_map(|it| &it.findings);
        result.finding.verdict != Verdict::Pass && findings.any(|&finding| self.directives[finding].sender == gate)
    }

    /// Whether `retry` would have a reviewer judge the current round again.
    pub fn awaits_a_second_look(&self) -> bool {
        self.state.round.is_some_and(|round| self.rounds[round].results.iter().any(|it| self.is_challenged(round, it)))
    }

    /// The card, if a reviewer has read a dispute for the first time and rejects its author's work all the same.
    pub(crate) fn held_dispute(&self, findings: &[DirectiveId]) -> Option<(CardReason, Text)> {
        let both_sides = |(dispute, finding): (&Directive, DirectiveId)| {
            let (held, subtask) = (&self.directives[finding], list(self.subtask_ids(&dispute.named)));
            format!(
                "The author of `{subtask}` ({}) says: {}\n\n`{}` has read that, and holds to its finding ({finding}): {}",
                dispute.sender,
                dispute.feedback.shortened(1_500).trim(),
                held.sender,
                held.feedback.shortened(1_500).trim()
            )
        };
        let sides: Vec<_> = self.held_disputes(findings).map(both_sides).collect();
        (!sides.is_empty()).then(|| (CardReason::Dispute, Text::from(sides.join("\n\n")).shortened(16_000)))
    }

    /// Each dispute that one of the findings answers, with that finding.
    pub(crate) fn held_disputes<'a>(
        &'a self,
        findings: &'a [DirectiveId],
    ) -> impl Iterator<Item = (&'a Directive, DirectiveId)> {
        let disputes = self.directives.values().filter(|directive| directive.is_dispute());
        let pairs = disputes.flat_map(move |dispute| findings.iter().map(move |&finding| (dispute, finding)));
        pairs.filter(|&(dispute, finding)| self.is_the_reply_to(dispute, &self.directives[finding]))
    }

    fn is_the_reply_to(&self, dispute: &Directive, finding: &Directive) -> bool {
        let between = self.rounds.iter().filter(|&(number, _)| number > dispute.round && number < finding.round);
        let mut judged_since = between.flat_map(|(_, round)| &round.results);
        dispute.findings.iter().any(|&earlier| self.directives[earlier].sender == finding.sender)
            && dispute.named.iter().any(|subtask| finding.implicated.contains(subtask))
            && !judged_since.any(|it| it.is_answered() && self.gate_sender(it.gate) == finding.sender)
    }
}

impl Step<'_> {
    /// Of a command's result or a person's word it changes nothing, but is still shown.
    pub(crate) fn dispute(&mut self, turn: &TurnSpec, dispute: &Text) {
        let is_disputable = |id: &DirectiveId| {
            let finding = &self.run.directives[*id];
            finding.is_a_reviewers() && finding.sender.kind == SenderKind::Gate
        };
        let findings: Vec<_> = turn.consumes.iter().copied().filter(is_disputable).collect();
        self.emit(EventKind::Disputed {
            turn: self.run.turn_ref(turn),
            dispute: dispute.clone(),
            findings: findings.clone(),
        });
        let (kind, author) = (DirectiveKind::Signal(Source::Agent, Severity::Advisory), turn.agent.as_str());
        let reply = Directive::new(self.run, kind, SenderKind::Author.named(author), dispute.clone());
        self.run.directives.push(Directive {
            status: DirectiveStatus::Applied,
            named: vec![turn.subtask],
            findings,
            ..reply
        });
    }

    /// A card stays open, and every risk stays on it.
    pub(crate) fn dismiss(&mut self, mut act: Directive) -> Result<DirectiveId, Refusal> {
        let known = self.run.directives.ids_where(Directive::is_a_reviewers);
        let Some(&id) = act.findings.first().filter(|id| known.contains(id)) else {
            let cure =
                if known.is_empty() { "this run has none".to_owned() } else { format!("use one of {}", list(known)) };
            return Err(RefusalKind::Invalid.because(format!("finding: only a reviewer's can be dismissed; {cure}")));
        };
        self.take_pending_decision();
        let (run, held) = (&*self.run, &self.run.directives[id]);
        let disputes = run
            .directives
            .values()
            .filter(|it| it.is_dispute() && it.round < held.round && run.is_the_reply_to(it, held));
        act.findings
            .extend(disputes.flat_map(|it| &it.findings).filter(|&&it| run.directives[it].sender == held.sender));
        let dismissal = self.record_steer(act, Verb::Dismiss, DirectiveStatus::Applied);
        // A gate's own finding must still be decided, or its round would pass for one in which every gate had.
        let finding = &mut self.run.directives[id];
        if finding.is_queued() && finding.severity() != Severity::Blocking && finding.sender.kind != SenderKind::Gate {
            finding.status = DirectiveStatus::Applied;
        }
        for number in self.run.subtasks.ids_where(|subtask| subtask.instructions.contains(&id)) {
            self.run.subtasks[number].instructions.retain(|&other| other != id);
            if let Some(job) =
                self.run.subtasks[number].job.filter(|&job| self.run.jobs[job].status == JobStatus::Queued)
            {
                self.cancel_job(job, CancelReason::PlanChanged);
            }
        }
        Ok(dismissal)
    }
}
