//! An operator's verbs, at a card and away from one.

use crate::run::scheduling::standings::Standing;
use crate::run::step::Step;
use crate::run::{
    Answer, CancelReason, CardReason, DeliveryReason, Directive, DirectiveId, DirectiveKind, DirectiveStatus,
    EventKind, GateResult, Input, JobStatus, Phase, Refusal, RefusalKind, Round, RunStatus, Sender, Stage, Steer,
    SteeringKind, SubtaskNo, Verb,
};
use crate::support::text::{Text, list};

impl Step<'_> {
    pub(crate) fn steer(&mut self, steer: &Steer, sender: &Sender) -> Result<Answer, Refusal> {
        steer.validate()?;
        match steer.kind {
            Verb::Send if self.run.state.stage() == Stage::Done => return Err(self.ended()),
            Verb::Send => {}
            _ => self.require_steerable()?,
        }
        let act = self.act(steer, sender)?;
        Ok(Answer::Directive(match steer.kind {
            Verb::Send => self.record_steer(act, Verb::Send, DirectiveStatus::Applied),
            verb @ (Verb::Amend | Verb::Redirect) if self.run.awaits_its_plan() => self.redraft(act, verb),
            verb @ (Verb::Amend | Verb::Redirect) => self.correct(act, verb),
            Verb::Retry => self.retry(act)?,
            Verb::Stop => self.stop(act),
            Verb::Answer => self.answer(act)?,
            Verb::Add | Verb::Drop if self.run.awaits_its_plan() => self.edit_proposal(act, steer)?,
            Verb::Add => self.add_subtask(act, steer)?,
            Verb::Drop => self.drop_subtask(act)?,
            Verb::Dismiss => self.dismiss(act)?,
            Verb::Push => self.push(act, steer)?,
            Verb::Start => self.start_proposal(act, steer.subtasks.as_deref())?,
        }))
    }

    /// The one thing that can be done to a run that cannot be read, at whichever stage it stands.
    pub(crate) fn stop_unreadable(&mut self, input: &Input, message: Text) -> Result<Answer, Refusal> {
        match input {
            _ if self.run.state.stage() == Stage::Done => Err(self.ended()),
            Input::Steer { steer, sender } if steer.kind == Verb::Stop => {
                steer.validate()?;
                let act = self.act(steer, sender)?;
                Ok(Answer::Directive(self.stop(act)))
            }
            _ => Err(RefusalKind::Unavailable.because(message)),
        }
    }

    fn act(&self, steer: &Steer, sender: &Sender) -> Result<Directive, Refusal> {
        let instruction = steer.instruction.clone().unwrap_or_default();
        let is_a_row = steer.kind != Verb::Add && !(steer.kind == Verb::Drop && self.run.awaits_its_plan());
        Ok(Directive {
            named: self
                .run
                .resolve(steer.subtask_id.clone().filter(|_| is_a_row).as_slice(), steer.target_child_run_id)?,
            findings: steer.finding.into_iter().collect(),
            ..Directive::new(self.run, DirectiveKind::Steer(steer.kind), sender.clone(), instruction)
        })
    }

    fn stop(&mut self, act: Directive) -> DirectiveId {
        let reason =
            if act.feedback.is_blank() { format!("stopped by {}", act.sender).into() } else { act.feedback.clone() };
        let id = self.record_steer(act, Verb::Stop, DirectiveStatus::Applied);
        self.enter(Phase::Stopped);
        self.emit(EventKind::Stopped { reason });
        id
    }

    pub(crate) fn record_steer(&mut self, act: Directive, verb: Verb, status: DirectiveStatus) -> DirectiveId {
        let id = self.run.directives.push(Directive { status, ..act });
        self.announce_act(id, verb.into());
        id
    }

    /// Puts what a person did on the timeline.
    pub(crate) fn announce_act(&mut self, id: DirectiveId, kind: SteeringKind) {
        let directive = &self.run.directives[id];
        self.emit(EventKind::Steering {
            directive_id: id,
            kind,
            status: directive.status,
            source: directive.source(),
            sender: directive.sender.name.clone(),
            note: directive.feedback.clone(),
            subtask_ids: self.run.subtask_ids(&directive.named),
            finding: directive.findings.first().copied(),
            human_review_round_trip: directive
                .is_request_for_changes()
                .then_some(self.run.state.human_review_round_trips),
        });
    }

    fn correct(&mut self, act: Directive, verb: Verb) -> DirectiveId {
        self.take_pending_decision();
        if self.run.state.status() != RunStatus::InProgress { self.relay(act, verb) } else { self.amend(act, verb) }
    }

    /// Then it is exactly as if the steer had arrived a moment later.
    pub(crate) fn take_pending_decision(&mut self) {
        // It is put off once more if gates that were held back have results already.
        while self.run.state.stage() == Stage::Steering {
            for job in self.run.open_jobs() {
                self.run_steering_job(job);
            }
        }
    }

    /// At a card or in a pull request, the steer is a request for changes to its target and to whoever changed the same files.
    fn relay(&mut self, act: Directive, verb: Verb) -> DirectiveId {
        let files = act.named.iter().flat_map(|&target| self.run.subtasks[target].paths()).collect();
        let mut named = self.run.authors_of(&files);
        named.retain(|&other| self.run.subtasks[other].pushed.is_none());
        named.extend(&act.named);
        let (sender, feedback) = (act.sender.clone(), act.feedback.clone());
        let id = self.record_steer(act, verb, DirectiveStatus::Relayed);
        self.request_changes(&sender, feedback, named.into_iter().collect(), None);
        id
    }

    fn amend(&mut self, act: Directive, verb: Verb) -> DirectiveId {
        let (all, standings) = (self.run.everyone(), self.run.standings());
        let unfinished = |&n: &SubtaskNo| !matches!(standings.of(n), Standing::Settled | Standing::Missing);
        let candidates = [act.named.clone(), all.iter().copied().filter(unfinished).collect()];
        let targets = candidates.into_iter().find(|set| !set.is_empty()).unwrap_or(all);
        let id = self.store_signal(Directive { implicated: targets.clone(), ..act });
        self.instruct(id);
        self.announce_act(id, verb.into());
        for target in targets {
            self.run.subtasks[target].revive();
            match self.run.subtasks[target].job.filter(|_| verb == Verb::Redirect) {
                Some(job) if self.run.jobs[job].turn().is_none() => {}
                Some(job) if self.run.jobs[job].status == JobStatus::Running => self.run.jobs[job].cut_short = true,
                Some(job) => self.cancel_job(job, CancelReason::Redirected),
                None => {}
            }
        }
        self.resume();
        id
    }

    fn retry(&mut self, act: Directive) -> Result<DirectiveId, Refusal> {
        let reason = self.require_card()?;
        let mut failed = self.run.subtasks.ids_where(|subtask| subtask.given_up);
        let unanswered = |round: &Round| !round.results.iter().all(GateResult::is_answered);
        let stuck = matches!(reason, CardReason::SetupFailed | CardReason::CostLimit | CardReason::MergeBlocked);
        let may_have_passed = reason == CardReason::BaseFailing
            || self.run.round().is_some_and(unanswered)
            || self.run.awaits_a_second_look();
        if !stuck && failed.is_empty() && !may_have_passed {
            let message = "nothing failed that could be run again; approve, decline or request changes";
            return Err(RefusalKind::NothingToRetry.because(message));
        }
        if !act.named.is_empty() {
            let whole = "send retry with no target";
            if stuck {
                let message = format!("what failed ({reason}) holds up the whole run, and not one subtask; {whole}");
                return Err(RefusalKind::Invalid.because(message));
            }
            if let Some(&sound) = act.named.iter().find(|target| !failed.contains(target)) {
                let others = if failed.is_empty() {
                    String::new()
                } else {
                    format!("name one of {}, or ", list(self.run.subtask_ids(&failed)))
                };
                let message = format!("`{}` has not failed; {others}{whole}", self.run.definition(sound).id);
                return Err(RefusalKind::NothingToRetry.because(message));
            }
            failed.clone_from(&act.named);
        }
        let blocked = self.run.state.approval().cloned();
        if let Some(approval) = &blocked {
            self.require_accepted(approval.round, &approval.accepted_risks)?;
        }
        let id = self.record_steer(act, Verb::Retry, DirectiveStatus::Applied);
        self.grant_cost();
        if let Some(approval) = blocked {
            self.start_delivery(approval, DeliveryReason::Retried);
        } else {
            failed.into_iter().for_each(|subtask| self.run.subtasks[subtask].revive());
            self.resume();
        }
        Ok(id)
    }
}
