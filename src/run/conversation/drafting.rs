//! From a goal to a plan: an agent drafts it, and a person may start it, edit it or send it back.

use std::sync::Arc;

use crate::plan::{Drafting, SubtaskPlan};
use crate::run::step::Step;
use crate::run::{
    CancelReason, CardReason, Directive, DirectiveId, DirectiveStatus, EventKind, JobSpec, Phase, Refusal, RefusalKind,
    Steer, Verb,
};
use crate::support::text::{Text, count, list};

impl Step<'_> {
    pub(crate) fn drafted(&mut self, subtasks: &[SubtaskPlan]) {
        self.emit(EventKind::PlanDrafted { subtasks: subtasks.to_vec() });
        if self.run.submission.draft == Some(Drafting::Run) {
            return self.adopt(subtasks.to_vec());
        }
        self.run.state.proposal = Some(Arc::new(subtasks.to_vec()));
        self.open_card(CardReason::PlanReview, outline(subtasks));
    }

    fn adopt(&mut self, subtasks: Vec<SubtaskPlan>) {
        self.run.state.proposal = None;
        self.run.add_subtasks(subtasks);
        self.assign_first_authors();
        // A card has cancelled them.
        if let (Some(_), Some(base)) = (self.run.state.card(), self.run.state.base) {
            self.request_base_checks(base);
        }
        self.resume();
    }

    fn proposal_on_the_card(&self) -> Result<Vec<SubtaskPlan>, Refusal> {
        let shown = self.run.state.proposal.as_deref().filter(|_| self.run.state.card().is_some());
        let why = if self.run.awaits_its_plan() { "it is not drafted yet" } else { "this run has started already" };
        shown.cloned().ok_or_else(|| RefusalKind::NoOpenCard.because(format!("no plan awaits a review: {why}")))
    }

    fn require_runnable(&self, subtasks: &[SubtaskPlan]) -> Result<(), Refusal> {
        if subtasks.is_empty() {
            return Err(RefusalKind::Invalid.because("the plan would have no subtask; decline the run instead"));
        }
        Ok(self.run.validate_subtasks(subtasks.to_vec())?)
    }

    pub(crate) fn start_proposal(
        &mut self,
        act: Directive,
        edited: Option<&[SubtaskPlan]>,
    ) -> Result<DirectiveId, Refusal> {
        let drafted = self.proposal_on_the_card()?;
        let subtasks = edited.map_or(drafted, <[_]>::to_vec);
        self.require_runnable(&subtasks)?;
        let id = self.record_steer(act, Verb::Start, DirectiveStatus::Applied);
        self.adopt(subtasks);
        Ok(id)
    }

    /// An `add` or a `drop`. The card stays open.
    pub(crate) fn edit_proposal(&mut self, mut act: Directive, steer: &Steer) -> Result<DirectiveId, Refusal> {
        let mut subtasks = self.proposal_on_the_card()?;
        if steer.kind == Verb::Add {
            subtasks.push(self.run.added_by(steer)?);
        } else {
            let place = subtasks.iter().position(|it| Some(&it.id) == steer.subtask_id.as_ref());
            let unknown = || format!("unknown subtask; use one of {}", list(subtasks.iter().map(|it| &it.id)));
            let dropped = subtasks.remove(place.ok_or_else(|| RefusalKind::Invalid.because(unknown()))?);
            for dependent in subtasks.iter_mut().filter(|it| it.depends_on.contains(&dropped.id)) {
                dependent.depends_on.retain(|id| *id != dropped.id && !dropped.depends_on.contains(id));
                dependent.depends_on.extend(dropped.depends_on.iter().cloned());
            }
        }
        self.require_runnable(&subtasks)?;
        // It has no row to name.
        if let Some(id) = &steer.subtask_id {
            act.feedback = id.as_str().into();
        }
        let id = self.record_steer(act, steer.kind, DirectiveStatus::Applied);
        self.emit(EventKind::PlanDrafted { subtasks: subtasks.clone() });
        if let Phase::Review(card) = &mut self.run.state.phase {
            card.detail = outline(&subtasks);
        }
        self.run.state.proposal = Some(Arc::new(subtasks));
        Ok(id)
    }

    /// The planner starts again, with what the person has said and its last draft.
    pub(crate) fn redraft(&mut self, act: Directive, verb: Verb) -> DirectiveId {
        let id = self.record_steer(act, verb, DirectiveStatus::Applied);
        for job in self.run.jobs.ids_where(|job| job.is_open() && *job.spec == JobSpec::Draft) {
            self.cancel_job(job, CancelReason::Redirected);
        }
        self.resume();
        id
    }
}

fn outline(subtasks: &[SubtaskPlan]) -> Text {
    let line = |subtask: &SubtaskPlan| {
        let after = Some(list(&subtask.depends_on)).filter(|it| !it.is_empty()).map(|it| format!(" (after {it})"));
        let title = subtask.title.as_ref().unwrap_or(&subtask.prompt).headline(120);
        format!("\n`{}`: {title}{}", subtask.id, after.unwrap_or_default())
    };
    let lines: String = subtasks.iter().map(line).collect();
    Text::from(format!("The plan has {}:{lines}", count(subtasks.len(), "subtask"))).shortened(8_000)
}
