//! When a job cannot stand on what it was given: work that breaks `setup`, or a base commit that is gone.

use std::collections::BTreeSet;

use crate::run::steering::decision::PendingDecision;
use crate::run::step::Step;
use crate::run::{CancelReason, CommitId, JobId, Notice, NoticeKind, RepoPath, Run, SenderKind, SubtaskNo, TurnSpec};
use crate::support::text::Text;

const SENDER: &str = "setup";

impl Run {
    /// Whether a turn should give way, when the work that it depends on breaks `setup`. If not, it starts regardless.
    pub fn gives_way_to_mend_setup(&self, turn: &TurnSpec, inputs: &[RepoPath]) -> bool {
        self.is_overtaken(turn) || !self.setup_suspects(turn, inputs).is_empty()
    }

    /// The work that it was to be built on has changed, or is about to.
    fn is_overtaken(&self, turn: &TurnSpec) -> bool {
        let is_unsettled =
            |&below: &SubtaskNo| self.subtasks[below].job.is_some() || self.is_due(&self.subtasks[below]);
        self.dependencies_of(turn.subtask).iter().any(is_unsettled)
            || !self.dependency_trees(&self.subtasks[turn.subtask]).eq(turn.built_on.iter().copied())
    }

    /// Each is sent back only once. Work that breaks `setup` only beside other work is for the dependent to mend.
    fn setup_suspects(&self, turn: &TurnSpec, inputs: &[RepoPath]) -> Vec<SubtaskNo> {
        if self.state.steering_iterations >= self.config.steering.max_plan_iterations {
            return Vec::new();
        }
        let inputs: BTreeSet<_> = inputs.iter().collect();
        let sender = SenderKind::Coordinator.named(SENDER);
        let earlier = self.directives.values().filter(|directive| directive.sender == sender);
        let asked: BTreeSet<_> = earlier.flat_map(|directive| &directive.implicated).collect();
        let is_suspect = |below: &SubtaskNo| {
            !asked.contains(below)
                && self.subtasks[*below].pushed.is_none()
                && self.subtasks[*below].paths().any(|it| inputs.is_empty() || inputs.contains(it))
        };
        self.dependencies_of(turn.subtask).into_iter().filter(is_suspect).collect()
    }
}

impl Step<'_> {
    /// It is charged as a conflict is: once to the plan, and to no subtask.
    pub(crate) fn setup_broken(&mut self, turn: &TurnSpec, fault: &Text, inputs: &[RepoPath]) {
        self.turn_cancelled(turn, CancelReason::SetupBroken, Some(fault));
        let suspects = self.run.setup_suspects(turn, inputs);
        if suspects.is_empty() || self.run.is_overtaken(turn) {
            return;
        }
        let dependent = &self.run.definition(turn.subtask).id;
        let feedback = format!("`{dependent}` cannot start. Setup passes on the base, but with this work {fault}");
        let id = self.instruct_before_assembly(SENDER, feedback.into(), &suspects);
        self.run.state.steering_iterations += 1;
        let why = "setup_broken: the work breaks setup for a subtask that depends on it";
        let pending = PendingDecision::new(self.go_on_in_place(&suspects), why.into());
        self.announce(PendingDecision { directives: vec![id], subtasks: suspects, ..pending });
    }

    /// The work is carried onto the target's tip, as when the target has moved, and at no charge.
    pub(crate) fn base_gone(&mut self, job: JobId, base: CommitId, tip: CommitId) {
        self.cancel_job(job, CancelReason::BaseRewritten);
        if self.run.state.base == Some(base) {
            self.run.state.base = Some(tip);
            let (base, tip) = (base.short(), tip.short());
            let detail = format!("The base commit {base} was rewritten away. The work is carried onto {tip}.");
            self.add_notice(Notice::new(NoticeKind::BaseRewritten, base, detail));
        }
        self.resume();
    }
}
