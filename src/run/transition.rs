//! Entering a phase, with what always goes with that.

use super::step::Step;
use crate::run::{Directive, DirectiveStatus, JobSpec, Phase, SenderKind};

impl Step<'_> {
    /// The only place where a run's phase changes.
    pub(crate) fn enter(&mut self, phase: Phase) {
        let left = std::mem::replace(&mut self.run.state.phase, phase.clone());
        if matches!(left, Phase::Assemble | Phase::Gates) {
            // The round is over, finished or not, and its late results will be ignored.
            self.cancel_open_jobs();
        }
        if matches!((&left, &phase), (Phase::Gates, Phase::Turns { .. })) {
            // They waited for gates that had been held back, and must not count against the next tree.
            for id in self.run.directives.ids_where(|it| it.is_queued() && it.sender.kind == SenderKind::Gate) {
                self.run.directives[id].status = DirectiveStatus::Applied;
            }
            // The others get their scope anew, since the plan may be another by then.
            for id in self.run.directives.ids_where(|it| it.is_queued() && !it.implicated.is_empty()) {
                self.run.directives[id].implicated.clear();
            }
        }
        match phase {
            Phase::Prepare if self.run.open_jobs().is_empty() => {
                self.enqueue(if self.run.state.base.is_some() { JobSpec::Draft } else { JobSpec::Prepare });
            }
            // `advance` starts whichever turns have become possible, after every step.
            Phase::Prepare | Phase::Turns { .. } | Phase::InPullRequest | Phase::Unreadable { .. } => {}
            // Their jobs depend on the work: `start_assembly` and `start_round` give them.
            Phase::Assemble | Phase::Gates => {}
            Phase::Steering => drop(self.enqueue(JobSpec::Steer)),
            Phase::Review(card) | Phase::MergeBlocked(card, _) => self.present(&card),
            Phase::Merge(approval) => self.check_or_merge(&approval),
            Phase::Scribe(_) => drop(self.enqueue(JobSpec::Scribe)),
            Phase::Completed(_) | Phase::Declined | Phase::Stopped => self.wind_up(),
        }
    }

    fn wind_up(&mut self) {
        self.cancel_open_jobs();
        self.cancel_base_checks();
        self.cancel_preview();
        let unsettled = |it: &Directive| matches!(it.status, DirectiveStatus::Queued | DirectiveStatus::Executing);
        for id in self.run.directives.ids_where(unsettled) {
            self.run.directives[id].status = DirectiveStatus::Superseded;
        }
    }
}
