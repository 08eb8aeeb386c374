//! From an approval to the target, which may have moved meanwhile.

use super::step::Step;
use super::*;
use crate::plan::{Deliver, GateKind};
use crate::support::limits;
use crate::support::text::{Text, list};

const MAX_MOVES: u32 = 3;

impl Run {
    /// For an approval that does not say. Whoever chose a branch, and was blocked, has not agreed to move the target.
    pub fn default_delivery(&self) -> Deliver {
        let chosen = self.state.delivery.as_ref().map(|approval| approval.deliver);
        chosen.filter(|&it| it == Deliver::Branch).unwrap_or(self.config.delivery.deliver)
    }
}

impl Step<'_> {
    /// Always from the approved round itself: a carried tree is only ever pushed straight after its checks.
    pub(super) fn start_delivery(&mut self, reason: DeliveryReason) {
        let Some(approval) = &mut self.run.state.delivery else { return };
        let (base, tree) = (self.run.rounds[approval.round].base, self.run.rounds[approval.round].tree);
        (approval.base, approval.tree, approval.moves, approval.started_at) = (base, tree, 0, self.now);
        self.run.state.card = None;
        self.run.state.stage = Stage::Merge;
        self.emit(EventKind::MergeStarted { tree_hash: tree, reason });
        self.enqueue(JobSpec::Merge);
    }

    pub(super) fn record_candidate(&mut self, attempt: Attempt, commit: Oid) -> Answer {
        let current = self.run.is_current(attempt);
        let Some(approval) = self.run.state.delivery.as_mut().filter(|_| current) else { return Answer::Ignored };
        if !approval.candidates.contains(&commit) {
            approval.candidates.push(commit);
        }
        Answer::Done
    }

    pub(super) fn delivered(&mut self, commit: Oid, pull_request_url: Option<Text>) {
        (self.run.state.merged_commit, self.run.state.pull_request_url) = (Some(commit), pull_request_url);
        self.emit(EventKind::MergeCompleted { commit_hash: commit });
        if self.run.config.scribe.agent.is_some() {
            self.run.state.stage = Stage::Scribe;
            self.enqueue(JobSpec::Scribe);
        } else {
            self.complete();
        }
    }

    /// A scribe's failure never undoes the delivery.
    pub(super) fn scribed(&mut self, failure: Option<Text>) {
        self.emit(EventKind::ScribeCompleted { commit_hash: self.run.state.merged_commit, reason: failure });
        self.complete();
    }

    fn complete(&mut self) {
        self.end(Ending::Completed, EventKind::RunCompleted { commit_hash: self.run.state.merged_commit });
    }

    pub(super) fn merge_blocked(&mut self, detail: Text) {
        self.emit(EventKind::MergeFailed { reason: detail.clone() });
        self.open_card(CardReason::MergeBlocked, detail);
    }

    /// What lands must have been gated, so the `build-test` gates run on the carried tree first.
    pub(super) fn carried(&mut self, tip: Oid, tree: Oid) {
        let gates = self.run.gates().filter(|(_, gate)| gate.kind == GateKind::BuildTest);
        let gates: Vec<_> = gates.map(|(gate, _)| gate).collect();
        let Some(approval) = &mut self.run.state.delivery else { return };
        (approval.base, approval.tree, approval.moves, approval.checks) = (tip, tree, approval.moves + 1, Vec::new());
        let round = approval.round;
        if approval.moves >= MAX_MOVES {
            return self.merge_blocked(format!("The target moved {MAX_MOVES} times during this delivery.").into());
        }
        for &gate in &gates {
            self.enqueue(JobSpec::Gate(GateSpec { gate, round, base: tip, tree }));
        }
        if gates.is_empty() {
            self.enqueue(JobSpec::Merge);
        }
    }

    pub(super) fn carried_tree_checked(&mut self, result: GateResult) {
        let Some(approval) = &mut self.run.state.delivery else { return };
        approval.checks.push(result);
        let (tip, tree, round, checks) = (approval.base, approval.tree, approval.round, approval.checks.clone());
        if !self.run.open_jobs().is_empty() {
            return;
        }
        // The person accepted the failures that they saw, and no others.
        let seen = |check: &GateResult| self.run.rounds[round].result(check.gate).map(|was| was.finding.verdict);
        let has_broken =
            |check: &&GateResult| check.finding.verdict == Verdict::Error && seen(check) != Some(Verdict::Error);
        if let Some(broken) = checks.iter().find(has_broken) {
            let name = &self.run.gate(broken.gate).name;
            let detail = format!("The target has moved, and `{name}` could not run on it: {}", broken.finding.feedback);
            return self.merge_blocked(detail.into());
        }
        let regressed = |check: &&GateResult| {
            check.finding.verdict != Verdict::Pass && seen(check).is_none_or(|was| was == Verdict::Pass)
        };
        let regressions: Vec<_> = checks.iter().filter(regressed).collect();
        if regressions.is_empty() {
            self.enqueue(JobSpec::Merge);
            return;
        }
        let names = list(regressions.iter().map(|check| &self.run.gate(check.gate).name));
        self.rebase(tip, format!("The target has moved, and on its new tip the work fails {names}."));
        // As a round of its own, the failure is looked into like any other.
        let carried = Round::new(tip, tree, self.run.rounds[round].included.clone(), self.now);
        self.announce_assembly(carried.subtasks());
        self.start_round(carried, &checks);
    }

    pub(super) fn overtaken(&mut self, tip: Oid, paths: &[RepoPath]) {
        let feedback = format!("The target has moved, and the work conflicts with it in {}.", list(paths));
        self.rebase(tip, feedback.clone());
        self.store_signal(Directive {
            target_files: Some(paths.iter().take(limits::FILE_HINTS).map(|path| path.as_str().into()).collect()),
            ..Directive::signal(
                self.run,
                Source::Coordinator,
                Severity::RequestChanges,
                "delivery".into(),
                feedback.into(),
            )
        });
        self.await_decision();
    }

    /// The approval is spent: whatever is revised on the new base needs a new one.
    fn rebase(&mut self, tip: Oid, reason: String) {
        (self.run.state.base, self.run.state.delivery) = (Some(tip), None);
        self.emit(EventKind::MergeFailed { reason: reason.into() });
    }
}
