//! From an approval to the target, which may have moved meanwhile.

use crate::plan::{Deliver, GateKind};
use crate::run::step::Step;
use crate::run::{
    Answer, Approval, Attempt, Batch, CardReason, Check, CheckReason, CommitId, Delivered, DeliveryReason, Directive,
    DirectiveId, EventKind, Experiment, GateNo, GateResult, JobSpec, MergeResult, Notice, NoticeKind, Phase, Queueing,
    RepoPath, Round, RoundNo, Run, Source, Test, Variation, Verdict,
};
use crate::support::limits;
use crate::support::text::{Text, list};

const MAX_MOVES: u32 = 3;

impl Run {
    /// For an approval that does not say. Whoever chose a branch, and was blocked, has not agreed to move the target.
    pub fn default_delivery(&self) -> Deliver {
        let chosen = self.state.approval().map(|approval| approval.deliver);
        let chosen = chosen.or(self.state.pull_request.as_ref().map(|_| Deliver::PullRequest));
        chosen.filter(|&it| it != Deliver::Merge).unwrap_or(self.config.delivery.deliver)
    }

    pub(crate) fn command_gates(&self) -> Vec<GateNo> {
        self.gates().filter(|(_, gate)| gate.kind == GateKind::BuildTest).map(|(gate, _)| gate).collect()
    }

    fn calls_for_a_second_run(&self, &Check { round: approved, tree, .. }: &Check, carried: &GateResult) -> bool {
        let has_failed_in_a_batch = self.state.approval().is_some_and(|it| it.queueing == Queueing::Suspected(tree));
        self.config.steering.blame
            && !has_failed_in_a_batch
            && self.calls_for_blame(&self.rounds[approved], carried)
            && self.regresses(approved, carried)
    }

    /// The person accepted the failures that they saw in the approved round, and no others.
    fn regresses(&self, approved: RoundNo, carried: &GateResult) -> bool {
        match self.rounds[approved].result(carried.gate).filter(|seen| !seen.has_passed()) {
            _ if carried.has_passed() => false,
            None => true,
            Some(seen) if seen.names_failures() => {
                let was_seen = |test: &Test| seen.faults().any(|(failure, _)| failure.test.name == test.name);
                !carried.names_failures() || carried.faults().any(|(failure, _)| !was_seen(&failure.test))
            }
            Some(_) => false,
        }
    }
}

impl Step<'_> {
    /// Always from the approved round itself: a carried tree is only ever pushed straight after its checks.
    pub(crate) fn start_delivery(&mut self, approval: Approval, reason: DeliveryReason) {
        self.emit(EventKind::MergeStarted { tree_hash: self.run.rounds[approval.round].tree, reason });
        self.deliver_afresh(Approval { moves: 0, started_at: self.now, queueing: Queueing::Open, ..approval });
    }

    fn deliver_afresh(&mut self, approval: Approval) {
        let Round { base, tree, .. } = self.run.rounds[approval.round];
        self.enter(Phase::Merge(Approval { base, tree, checks: Vec::new(), ..approval }));
    }

    /// What lands must have been gated, so the `build-test` gates run on a carried tree first.
    pub(crate) fn check_or_merge(&mut self, approval: &Approval) {
        if let Some(batch) = approval.batch() {
            return self.go_on_with_batch(approval, batch);
        }
        let &Approval { round, base, tree, .. } = approval;
        let gates = if base == self.run.rounds[round].base { Vec::new() } else { self.run.command_gates() };
        if gates.is_empty() {
            self.enqueue(JobSpec::Merge);
        }
        for gate in gates {
            self.request_check(Check { gate, round, base, tree, reason: CheckReason::Delivery });
        }
    }

    pub(crate) fn record_candidate(&mut self, attempt: Attempt, commit: CommitId) -> Answer {
        let (true, Phase::Merge(approval)) = (self.run.is_current(attempt), &mut self.run.state.phase) else {
            return Answer::Ignored;
        };
        if !approval.candidates.contains(&commit) {
            approval.candidates.push(commit);
        }
        Answer::Done
    }

    pub(crate) fn merge_finished(&mut self, claimed: &Approval, result: &MergeResult) {
        // The job may have recorded a candidate since it was claimed.
        let approval = self.run.state.approval().unwrap_or(claimed).clone();
        match *result {
            MergeResult::Delivered { commit, ref pull_request_url } => {
                self.delivered(Delivered { approval, commit, pull_request_url: pull_request_url.clone() });
            }
            MergeResult::Carried { tip, tree, by_the_queue, ref followers } => {
                let moves = approval.moves + u32::from(!by_the_queue);
                let queueing = match approval.queueing {
                    _ if !followers.is_empty() && moves < MAX_MOVES => Queueing::Leading(Batch::new(followers.clone())),
                    Queueing::Leading(_) => Queueing::Open,
                    ref kept => kept.clone(),
                };
                self.carried(Approval { base: tip, tree, moves, checks: Vec::new(), queueing, ..approval });
            }
            MergeResult::Proposed { number, ref url, head, ref replies } => {
                self.proposed(approval, (number, url), head, replies)
            }
            MergeResult::Overtaken(ref news) => self.overtaken(approval, news),
            MergeResult::Conflicted { tip, ref paths } => self.conflicts_with_target(tip, paths),
        }
    }

    pub(super) fn delivered(&mut self, delivered: Delivered) {
        self.emit(EventKind::MergeCompleted { commit_hash: delivered.commit });
        // A conflict teaches nothing about the repository.
        let teaches = |&id: &DirectiveId| self.run.directives[id].source() != Source::Coordinator;
        if self.run.config.scribe.agent.is_some() && self.run.all_feedback().iter().any(teaches) {
            self.enter(Phase::Scribe(delivered))
        } else {
            self.complete(delivered)
        }
    }

    /// A scribe's failure never undoes the delivery.
    pub(crate) fn scribed(&mut self, delivered: &Delivered, failure: Option<Text>) {
        self.emit(EventKind::ScribeCompleted { commit_hash: Some(delivered.commit), reason: failure });
        self.complete(delivered.clone());
    }

    fn complete(&mut self, delivered: Delivered) {
        let commit_hash = Some(delivered.commit);
        self.enter(Phase::Completed(delivered));
        self.emit(EventKind::RunCompleted { commit_hash });
    }

    pub(crate) fn merge_blocked(&mut self, approval: Approval, detail: Text) {
        // The cause may lie in another run's commits.
        if approval.batch().is_some() {
            return self.deliver_afresh(Approval { queueing: Queueing::Alone, ..approval });
        }
        self.emit(EventKind::MergeFailed { reason: detail.clone() });
        self.enter(Phase::MergeBlocked(self.card(CardReason::MergeBlocked, detail), approval));
    }

    fn carried(&mut self, approval: Approval) {
        if approval.moves < MAX_MOVES {
            self.enter(Phase::Merge(approval));
        } else {
            self.merge_blocked(approval, format!("The target moved {MAX_MOVES} times during this delivery.").into());
        }
    }

    pub(crate) fn delivery_checked(&mut self, check: &Check, result: GateResult) {
        match self.run.state.approval().cloned() {
            Some(approval) if approval.batch().is_some() => self.batch_checked(approval, check, result),
            _ => self.carried_tree_checked(check, result),
        }
    }

    /// A new failure gets a second run here, so that a flaky test does not cost the approval.
    fn carried_tree_checked(&mut self, check: &Check, mut result: GateResult) {
        if let Some(first) = self.run.result_behind(check) {
            let second = std::mem::replace(&mut result, first.clone()).finding;
            result.experiments = vec![Experiment::finished(Variation::Again, &second)];
            self.take_second_run(&mut result, second);
            self.announce_result(check, &result);
        } else if self.run.calls_for_a_second_run(check, &result) {
            self.request_check(check.clone());
        } else {
            self.announce_result(check, &result);
        }
        if result.flaky && !result.names_failures() {
            let gate = &self.run.gate(check.gate).name;
            let detail = format!("The gate `{gate}` failed on the moved target, and then passed on the same tree.");
            self.add_notice(Notice::new(NoticeKind::FlakyGate, gate.as_str(), detail));
        }
        let is_the_last = self.run.open_jobs().is_empty();
        if let Phase::Merge(approval) = &mut self.run.state.phase {
            approval.checks.retain(|first| first.gate != check.gate);
            approval.checks.push(result);
            if is_the_last {
                let approval = approval.clone();
                self.judge_carried_tree(&approval);
            }
        }
    }

    fn judge_carried_tree(&mut self, approval: &Approval) {
        let &Approval { base: tip, tree, round, ref checks, .. } = approval;
        let seen = |check: &GateResult| self.run.rounds[round].result(check.gate).map(|was| was.finding.verdict);
        let has_broken =
            |check: &&GateResult| check.finding.verdict == Verdict::Error && seen(check) != Some(Verdict::Error);
        if let Some(broken) = checks.iter().find(has_broken) {
            let name = &self.run.gate(broken.gate).name;
            let detail = format!("The target has moved, and `{name}` could not run on it: {}", broken.finding.feedback);
            return self.merge_blocked(approval.clone(), detail.into());
        }
        let regressions: Vec<_> = checks.iter().filter(|check| self.run.regresses(round, check)).collect();
        if regressions.is_empty() {
            self.enqueue(JobSpec::Merge);
            return;
        }
        let names = list(regressions.iter().map(|check| &self.run.gate(check.gate).name));
        self.rebase(tip, format!("The target has moved, and on its new tip the work fails {names}."));
        // As a round of its own, the failure is looked into like any other.
        let carried = Round::new(tip, tree, self.run.rounds[round].included.clone(), self.now);
        self.announce_assembly(carried.subtasks());
        self.start_round(carried, checks);
    }

    pub(super) fn conflicts_with_target(&mut self, tip: CommitId, paths: &[RepoPath]) {
        let feedback = format!("The target has moved, and the work conflicts with it in {}.", list(paths));
        self.rebase(tip, feedback.clone());
        self.store_signal(Directive {
            target_files: Some(paths.iter().take(limits::FILE_HINTS).map(|path| path.as_str().into()).collect()),
            ..Directive::from_coordinator(self.run, "delivery", feedback.into())
        });
        self.await_decision();
    }

    /// The approval is spent: whatever is revised on the new base needs a new one.
    fn rebase(&mut self, tip: CommitId, reason: String) {
        self.run.state.base = Some(tip);
        self.emit(EventKind::MergeFailed { reason: reason.into() });
    }
}
