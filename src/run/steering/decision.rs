//! What a round's findings lead to: the decision table of `docs/steering.md`.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::run::scheduling::standings::Standing;
use crate::run::step::Step;
use crate::run::{
    Answer, CardReason, Decision, Direction, Directive, DirectiveId, DirectiveStatus, Disposition, Escalation,
    EventKind, GateResult, Ground, JobId, JobSpec, Phase, Rotation, RoundNo, Run, Severity, Source, SubtaskNo,
    SubtaskStatus, Verdict, Work,
};
use crate::support::text::{Text, list};

/// A decision, before it is put on the timeline.
pub(crate) struct PendingDecision {
    pub direction: Direction,
    pub rationale: String,
    pub directives: Vec<DirectiveId>,
    pub subtasks: Vec<SubtaskNo>,
    pub rotations: Vec<Rotation>,
}

impl PendingDecision {
    pub fn new(direction: Direction, rationale: String) -> Self {
        Self { direction, rationale, directives: Vec::new(), subtasks: Vec::new(), rotations: Vec::new() }
    }
}

impl Step<'_> {
    pub(crate) fn announce(&mut self, pending: PendingDecision) {
        let rejects =
            |&id: &DirectiveId| self.run.directives[id].verb().is_none() && self.run.directives[id].is_rejection();
        self.emit(EventKind::Decision(Decision {
            decision: pending.direction,
            rationale: pending.rationale,
            subtask_ids: self.run.subtask_ids(&pending.subtasks),
            attempt: self.run.state.steering_iterations,
            disposition: if pending.directives.iter().any(rejects) {
                Disposition::Rejection
            } else {
                Disposition::Guidance
            },
            escalation: (pending.direction == Direction::Proceed).then_some(Escalation::HumanReview),
            rotations: pending.rotations,
            directive_ids: pending.directives,
        }));
    }

    /// Leaves the queued directives to a steering job. With none there is nothing to record first.
    pub(crate) fn await_decision(&mut self) {
        if self.run.directives.values().any(Directive::is_queued) {
            self.enter(Phase::Steering);
        } else {
            self.decide_round();
        }
    }

    pub(crate) fn run_steering_job(&mut self, id: JobId) -> Answer {
        if !self.run.jobs.get(id).is_some_and(|job| job.is_open() && *job.spec == JobSpec::Steer) {
            return Answer::Ignored;
        }
        self.close(id);
        let asked =
            self.run.directives.ids_where(|directive| directive.is_queued() && directive.is_request_for_changes());
        if asked.is_empty() {
            self.decide_round()
        } else {
            self.revise(&asked)
        }
        Answer::Done
    }

    fn decide_round(&mut self) {
        let mut findings = Vec::new();
        for id in self.run.directives.ids_where(Directive::is_queued) {
            self.run.directives[id].round = self.run.state.round.unwrap_or(RoundNo(1));
            if self.run.directives[id].severity() == Severity::Advisory {
                self.apply_advice(id)
            } else {
                findings.push(id)
            }
        }
        let is_stale = |&id: &DirectiveId| match (&self.run.directives[id].tree_hash, self.run.tree()) {
            (Some(theirs), Some(ours)) => !ours.is(theirs),
            _ => false,
        };
        let (stale, current): (Vec<_>, Vec<_>) = findings.iter().copied().partition(is_stale);

        // A revision might change the files that a stale `RED` named, and so lift its risk before anyone had looked.
        let stale_reds =
            stale.iter().filter(|&&id| !current.is_empty() && self.run.directives[id].source() == Source::Rai);
        let weighed: Vec<_> = current.iter().chain(stale_reds).copied().collect();

        let missing = self.run.standings().all(Standing::Missing);
        if let Some((reason, detail)) = self.run.blocker(&weighed).or_else(|| self.run.shortfall(&missing)) {
            self.escalate(reason, detail, Vec::new());
        } else if findings.is_empty() {
            let (reason, detail) = self.run.with_no_findings();
            self.open_card(reason, detail);
        } else if current.is_empty() {
            let detail = "The only feedback left is about another tree, so nothing was sent back.";
            self.escalate(CardReason::StaleFeedback, detail.into(), Vec::new());
        } else {
            for id in stale {
                self.run.directives[id].status = DirectiveStatus::Applied;
                let why = "stale_feedback: it is about another tree, so it starts no revision";
                self.announce(PendingDecision {
                    directives: vec![id],
                    ..PendingDecision::new(Direction::Advisory, why.into())
                });
            }
            // A decision that was put off for gates that had been held back has its scope already.
            for &id in &current {
                if self.run.directives[id].implicated.is_empty() {
                    self.implicate(id);
                }
            }
            self.revise(&current);
        }
    }

    /// The last three rows of the table, for findings whose scope is stored.
    fn revise(&mut self, findings: &[DirectiveId]) {
        let by_person = findings.iter().any(|&id| self.run.directives[id].is_request_for_changes());
        if !by_person
            && let Some((reason, detail)) = self.run.held_dispute(findings).or_else(|| self.spare_commits(findings))
        {
            return self.escalate(reason, detail, Vec::new());
        }
        let implicated: BTreeSet<_> =
            findings.iter().flat_map(|&id| &self.run.directives[id].implicated).copied().collect();
        let in_scope = || implicated.iter().copied().collect();
        if let Some(detail) = self.run.exhausted_budget(&implicated).filter(|_| !by_person) {
            return self.escalate(CardReason::BudgetExhausted, detail, in_scope());
        }
        let Some(pending) = self.choose_authors(findings, &implicated) else {
            let detail = "The work was rejected with no feedback, and no other agent can take it over.";
            return self.escalate(CardReason::LockoutNoContext, detail.into(), in_scope());
        };

        for (later, earlier) in self.run.orderings(findings) {
            self.depend_on(later, [earlier]);
        }
        self.run.state.steering_iterations += 1;
        implicated.iter().for_each(|&subtask| self.run.subtasks[subtask].recovery_attempts += 1);
        if let Some(round) = self.run.state.round {
            self.run.rounds[round].rejected |= findings.iter().any(|&id| self.run.directives[id].is_rejection());
        }
        let mut revised = implicated.clone();
        if by_person {
            let failed = self.run.subtasks.ids_where(|subtask| subtask.given_up);
            failed.iter().for_each(|&subtask| self.run.subtasks[subtask].revive());
            revised.extend(failed.into_iter().filter(|&subtask| self.run.subtasks[subtask].pushed.is_none()));
            findings.iter().for_each(|&id| self.run.directives[id].implicated = revised.iter().copied().collect());
        }
        findings.iter().for_each(|&id| self.instruct(id));
        self.announce(PendingDecision { directives: findings.to_vec(), subtasks: in_scope(), ..pending });
        self.announce_changes(findings, &revised);
        self.resume();
    }

    fn announce_changes(&mut self, findings: &[DirectiveId], implicated: &BTreeSet<SubtaskNo>) {
        let run = &*self.run;
        let dependents = run.dependents_of(implicated);
        let all = implicated | &dependents;
        let feedback: Vec<_> =
            findings.iter().map(|&id| run.directives[id].feedback.shortened(8_000).to_string()).collect();
        self.emit(EventKind::ChangesRequested {
            work_plan_id: run.id,
            implicated_subtask_ids: run.subtask_ids(implicated),
            dependent_subtask_ids: run.subtask_ids(&dependents),
            redispatch_subtask_ids: run.subtask_ids(&all),
            redispatched_subtask_ids: run
                .subtask_ids(all.iter().filter(|&&n| run.subtasks[n].status != SubtaskStatus::Pending)),
            feedback: Text::from(feedback.join("\n\n")).shortened(64_000),
        });
    }
}

impl Run {
    /// The first row.
    fn blocker(&self, findings: &[DirectiveId]) -> Option<(CardReason, Text)> {
        let blocking = findings.iter().map(|&id| &self.directives[id]).filter(|d| d.severity() == Severity::Blocking);
        let gravest = blocking.min_by_key(|directive| directive.source() != Source::Rai)?;
        let reason = if gravest.source() == Source::Rai { CardReason::RaiRed } else { CardReason::BlockingFeedback };
        Some((reason, format!("`{}` blocked the work: {}", gravest.sender, gravest.feedback.headline(200)).into()))
    }

    /// The second row: the round is not whole, or not wholly checked.
    fn shortfall(&self, missing: &[SubtaskNo]) -> Option<(CardReason, Text)> {
        if !missing.is_empty() {
            let cause = |&n: &SubtaskNo| {
                let failure = self.subtasks[n].last_failure.as_ref().filter(|_| self.subtasks[n].given_up)?;
                let (run, id) = (self.id.short(), &self.definition(n).id);
                let kept = self.subtasks[n].earlier_work().filter(|span| span.base != span.tree);
                let kept = kept.map(|_| format!("\nIts files are kept: `reconvene checkout {run} --subtask {id}`"));
                Some(format!("\n`{id}` failed: {}{}", failure.shortened(1_000).trim(), kept.unwrap_or_default()))
            };
            let causes: String = missing.iter().filter_map(cause).take(8).collect();
            return Some((
                CardReason::TurnFailed,
                format!("Missing: {}.{causes}", list(self.subtask_ids(missing))).into(),
            ));
        }
        let broken = self.round()?.results.iter().filter(|result| result.finding.verdict == Verdict::Error);
        let describe = |result: &GateResult| {
            format!(
                "`{}` could not run: {}",
                self.gate(result.gate).name,
                result.finding.feedback.shortened(2_000).trim()
            )
        };
        let is_set_up = broken.clone().all(|result| result.finding.ground != Ground::NotSetUp);
        let reason = if is_set_up { CardReason::GateError } else { CardReason::SetupFailed };
        let lines: Vec<_> = broken.map(describe).collect();
        (!lines.is_empty()).then(|| (reason, lines.join("\n").into()))
    }

    /// The fourth row: nothing asks for changes.
    fn with_no_findings(&self) -> (CardReason, Text) {
        if self.round().is_some_and(|round| round.files().next().is_none()) {
            let said = |(subtask, work): &(SubtaskNo, Arc<Work>)| {
                let words = if work.summary.is_blank() { "(nothing)".into() } else { work.summary.shortened(1_000) };
                format!("\n`{}`: {}", self.definition(*subtask).id, words.trim())
            };
            let words: String =
                self.round().iter().flat_map(|round| round.included.iter()).take(12).map(said).collect();
            (CardReason::NoChanges, format!("No author changed a file. Their last words:{words}").into())
        } else if let Some(detail) = self.state.round.and_then(|round| self.describe_base_failures(round)) {
            (CardReason::BaseFailing, detail)
        } else if self.config.gates.is_empty() {
            (CardReason::GatesPassed, "No gates are configured.".into())
        } else {
            (CardReason::GatesPassed, "Every gate passed.".into())
        }
    }

    /// The subtasks that the gates behind these findings want rebuilt on others.
    fn orderings(&self, findings: &[DirectiveId]) -> Vec<(SubtaskNo, SubtaskNo)> {
        let Some(round) = self.state.round else { return Vec::new() };
        let is_among_them = |result: &&GateResult| {
            let gate = self.gate_sender(result.gate);
            findings.iter().any(|&id| self.directives[id].sender == gate)
        };
        let results = self.rounds[round].results.iter().filter(is_among_them);
        results.filter_map(|result| self.blame(round, result)).flat_map(|blame| blame.orderings).collect()
    }

    fn exhausted_budget(&self, implicated: &BTreeSet<SubtaskNo>) -> Option<Text> {
        let (plan_limit, subtask_limit) =
            (self.config.steering.max_plan_iterations, self.config.steering.max_recovery_attempts);
        let spent: Vec<_> =
            implicated.iter().filter(|&&n| self.subtasks[n].recovery_attempts >= subtask_limit).collect();
        if !spent.is_empty() {
            let (has, its) = if spent.len() == 1 { ("has", "its") } else { ("have", "their") };
            let names = list(self.subtask_ids(spent));
            Some(
                format!("The work is still rejected, and {names} {has} used all {subtask_limit} of {its} revisions.")
                    .into(),
            )
        } else if self.state.steering_iterations >= plan_limit {
            Some(format!("The work is still rejected, and the plan has used all {plan_limit} of its revisions.").into())
        } else {
            None
        }
    }
}
