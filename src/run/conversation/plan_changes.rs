//! Adding a subtask to a run, and dropping one. The others keep their work.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::plan::{Invalid, Plan, Role, SubtaskPlan};
use crate::run::step::Step;
use crate::run::{
    CancelReason, Directive, DirectiveId, DirectiveStatus, JobStatus, Refusal, RefusalKind, Run, Severity, Steer,
    Subtask, SubtaskNo, Verb,
};
use crate::support::limits;

impl Run {
    /// `code`, unless it is not known that an agent has that.
    pub(crate) fn usual_role(&self) -> Role {
        let is_served = self.config.agents.iter().any(|agent| agent.roles.contains(&Role::default()));
        let first = self.subtasks.values().next().map(|subtask| &*subtask.definition);
        let first = first.or_else(|| self.state.proposal.as_ref()?.first());
        first.filter(|_| !is_served).map(|planned| planned.role.clone()).unwrap_or_default()
    }

    /// The subtask that an `add` describes.
    pub(crate) fn added_by(&self, steer: &Steer) -> Result<SubtaskPlan, Refusal> {
        Ok(SubtaskPlan {
            id: steer.subtask_id.clone().ok_or_else(|| RefusalKind::Invalid.because("add needs a subtask"))?,
            title: steer.title.clone(),
            prompt: steer.instruction.clone().unwrap_or_default(),
            depends_on: steer.depends_on.clone(),
            role: steer.role.clone().unwrap_or_else(|| self.usual_role()),
            agent: None,
        })
    }

    pub(crate) fn require_room_for(&self, more: usize) -> Result<(), Refusal> {
        let message = "the run would be over the limit of 2,000 subtasks, dropped ones included; submit another";
        if self.subtasks.len() + more > limits::SUBTASKS { Err(RefusalKind::TooLarge.because(message)) } else { Ok(()) }
    }

    fn require_fitting(&self, added: &SubtaskPlan, names_a_role: bool) -> Result<(), Refusal> {
        self.require_room_for(1)?;
        self.resolve(&added.depends_on, None)?;
        if self.subtasks.values().any(|subtask| subtask.definition.id == added.id) {
            return Err(RefusalKind::Invalid.because(format!("the id `{}` is taken; choose another", added.id)));
        }
        match self.state.base {
            None if names_a_role => {
                Err(RefusalKind::Invalid.because("role: the roster is not read yet; send it again shortly"))
            }
            None => Ok(()),
            Some(_) => Ok(self.validate_subtasks(vec![SubtaskPlan { depends_on: Vec::new(), ..added.clone() }])?),
        }
    }

    /// As a plan of their own, under this run's configuration.
    pub fn validate_subtasks(&self, subtasks: Vec<SubtaskPlan>) -> Result<(), Invalid> {
        let plan = &self.submission;
        Plan { goal: plan.goal.clone(), labels: plan.labels.clone(), subtasks, ..Plan::default() }
            .validate_with(&self.config)
    }
}

impl Step<'_> {
    pub(crate) fn add_subtask(&mut self, act: Directive, steer: &Steer) -> Result<DirectiveId, Refusal> {
        let added = self.run.added_by(steer)?;
        self.run.require_fitting(&added, steer.role.is_some())?;
        self.take_pending_decision();
        let named = vec![self.run.subtasks.next_id()];
        self.run.add_subtasks(vec![added]);
        if self.run.state.base.is_some() {
            self.assign_first_authors();
        }
        let id = self.record_steer(Directive { named, ..act }, Verb::Add, DirectiveStatus::Applied);
        self.resume();
        Ok(id)
    }

    pub(crate) fn drop_subtask(&mut self, act: Directive) -> Result<DirectiveId, Refusal> {
        let Some(&number) = act.named.first().filter(|_| self.run.live_subtasks().count() > 1) else {
            return Err(RefusalKind::Invalid.because("it is the only subtask; add another first, or end the run"));
        };
        self.take_pending_decision();
        let id = self.record_steer(act, Verb::Drop, DirectiveStatus::Applied);
        let above = self.run.dependents_of(&BTreeSet::from([number]));
        let waiting = above.iter().filter_map(|&dependent| self.run.subtasks[dependent].job);
        let waiting = waiting.filter(|&job| self.run.jobs[job].status == JobStatus::Queued);
        for job in waiting.chain(self.run.subtasks[number].job).collect::<Vec<_>>() {
            self.cancel_job(job, CancelReason::PlanChanged);
        }

        let subtask = &mut self.run.subtasks[number];
        (subtask.draft, subtask.work) = (subtask.earlier_work(), None);
        (subtask.dropped, subtask.question, subtask.conversation) = (true, None, None);
        subtask.instructions.clear();
        subtask.revive();
        let below = std::mem::take(&mut subtask.depends_on);
        for dependent in self.run.subtasks.ids_where(|subtask| subtask.depends_on.contains(&number)) {
            self.run.subtasks[dependent].depends_on.retain(|&other| other != number);
            self.depend_on(dependent, below.iter().copied());
            // Its work may come to a round as it is: a person's commit does, and so does what stood on no change.
            let Subtask { work, depends_on, .. } = &mut self.run.subtasks[dependent];
            work.iter_mut().for_each(|work| Arc::make_mut(work).depends_on.clone_from(depends_on));
        }
        self.forget_feedback_about(number);
        self.resume();
        Ok(id)
    }

    /// What awaits a decision, and is only about work that is gone, must not send everyone else back.
    fn forget_feedback_about(&mut self, dropped: SubtaskNo) {
        for id in self.run.directives.ids_where(Directive::is_queued) {
            let signal = &self.run.directives[id];
            let is_gone =
                |about: &[SubtaskNo]| !about.is_empty() && about.iter().all(|&it| self.run.subtasks[it].dropped);
            let is_moot = is_gone(&signal.implicated) || is_gone(&signal.named) && signal.target_files.is_none();
            let signal = &mut self.run.directives[id];
            signal.implicated.retain(|&other| other != dropped);
            if is_moot && signal.severity() != Severity::Blocking {
                signal.status = DirectiveStatus::Applied;
            }
        }
    }
}
