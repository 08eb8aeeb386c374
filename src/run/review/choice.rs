//! A person's decision on the card.

use std::collections::{BTreeSet, HashMap};

use crate::plan::Deliver;
use crate::run::step::Step;
use crate::run::{
    Answer, Approval, CardDecision, CardReason, Choice, DeliveryReason, Directive, DirectiveId, DirectiveKind,
    DirectiveStatus, EventKind, Phase, Queueing, Refusal, RefusalKind, RiskKind, RoundNo, Run, Sender, Stage,
    SteeringKind, SubtaskNo, TreeId, Verb,
};
use crate::support::text::Text;

impl Run {
    /// Whom a request for changes is for if it names nobody. Empty where the card is about the whole work.
    fn subject_of_the_card(&self) -> Vec<SubtaskNo> {
        let live = self.live_subtasks();
        match self.state.card().map(|card| card.reason) {
            Some(CardReason::Question) => self.subtasks.ids_where(|subtask| subtask.question.is_some()),
            // The last has all the others in its files.
            Some(CardReason::PushRejected) => {
                Vec::from_iter(live.filter(|&it| self.subtasks[it].pushed.is_some()).last())
            }
            Some(CardReason::Dispute) => {
                let findings =
                    self.directives.ids_where(|it| it.is_a_reviewers() && Some(it.round) == self.state.round);
                let disputes: Vec<_> = self.held_disputes(&findings).flat_map(|(dispute, _)| &dispute.named).collect();
                live.filter(|it| disputes.contains(&it)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Step<'_> {
    pub(crate) fn review(&mut self, review: &CardDecision, sender: &Sender) -> Result<Answer, Refusal> {
        let reason = self.require_card()?;
        let round = review.round.or(self.run.state.round);
        let tree = match round.map(|number| self.run.rounds.get(number).ok_or(number)).transpose() {
            Ok(round) => round.map(|round| round.tree),
            Err(unknown) => return Err(RefusalKind::NoRound.because(format!("this run has no round {unknown}"))),
        };
        let require_seen = || self.require_seen(review, tree);
        match (&review.choice, round) {
            (Choice::Approve { .. }, None) if self.run.state.proposal.is_some() => {
                Err(RefusalKind::NoRound
                    .because("this card shows a plan, and no work yet; steer with `start` to run it"))
            }
            (Choice::RequestChanges { feedback, subtask_ids, .. }, _) if self.run.awaits_its_plan() => {
                require_seen()?;
                self.run.resolve(subtask_ids, None)?;
                let act = Directive::new(self.run, DirectiveKind::Steer(Verb::Amend), sender.clone(), feedback.clone());
                Ok(Answer::Directive(self.redraft(act, Verb::Amend)))
            }
            (Choice::Approve { .. }, None) => {
                let message = "nothing has been assembled, so there is nothing to approve; retry, or decline";
                Err(RefusalKind::NoRound.because(message))
            }
            (Choice::Approve { .. }, Some(round)) if reason == CardReason::Question && review.round.is_none() => {
                let message = format!(
                    "round {round} lacks all that was done since; answer the question, or name that `round` to deliver it as it is"
                );
                Err(RefusalKind::NoRound.because(message))
            }
            (Choice::Approve { accept_risks, deliver, .. }, Some(round)) => {
                require_seen()?;
                self.approve(round, accept_risks, *deliver, sender).map(|()| Answer::Done)
            }
            (Choice::Decline { feedback, .. }, _) => {
                require_seen()?;
                self.enter(Phase::Declined);
                self.emit(EventKind::Declined {
                    reviewer: sender.name.clone(),
                    tree_hash: tree,
                    feedback: feedback.clone(),
                });
                Ok(Answer::Done)
            }
            (Choice::RequestChanges { .. }, Some(earlier)) if round != self.run.state.round => {
                let message =
                    format!("changes are made to the newest round, not to round {earlier}; leave `round` out");
                Err(RefusalKind::Invalid.because(message))
            }
            (Choice::RequestChanges { feedback, subtask_ids, target_files, .. }, _) => {
                require_seen()?;
                let named = self.run.resolve(subtask_ids, None)?;
                Ok(Answer::Directive(self.request_changes(sender, feedback.clone(), named, target_files.clone())))
            }
        }
    }

    /// A decision that names a tree holds only for that one.
    fn require_seen(&self, review: &CardDecision, tree: Option<TreeId>) -> Result<(), Refusal> {
        let named = review.choice.tree();
        if let Some(named) = named.filter(|named| !tree.is_some_and(|tree| tree.is(named))) {
            let actual = tree.map_or("none".to_owned(), String::from);
            let cure =
                if actual.starts_with(&named.trim().to_lowercase()) { "give the whole hash" } else { "look again" };
            let whose = review.round.map_or("the card".to_owned(), |round| format!("round {round}"));
            let message = format!("the decision is for the tree {named}, but {whose}'s tree is {actual}; {cure}");
            return Err(RefusalKind::TreeMismatch.because(message));
        }
        Ok(())
    }

    pub(crate) fn require_card(&self) -> Result<CardReason, Refusal> {
        let state = &self.run.state;
        let message = || match state.stage() {
            Stage::Done => format!("no card is open: the run is already {}", state.status()),
            stage @ (Stage::Merge | Stage::Scribe) => format!("no card is open: the run is at the stage {stage}"),
            Stage::PullRequest => {
                "no card is open: merge or close the run's pull request, or steer with `amend`".to_owned()
            }
            stage => format!("no card is open: the run is at the stage {stage}; wait for one, or steer with `stop`"),
        };
        state.card().map(|card| card.reason).ok_or_else(|| RefusalKind::NoOpenCard.because(message()))
    }

    /// Checked again on a retried delivery, since a blocking signal may have joined the card meanwhile.
    pub(crate) fn require_accepted(&self, round: RoundNo, accepted: &[RiskKind]) -> Result<Vec<RiskKind>, Refusal> {
        let risks = self.run.risks(round);
        let unaccepted = risks.iter().filter(|risk| !accepted.contains(&risk.kind));
        let lines: String = unaccepted.map(|risk| format!("\n{}: {}", risk.kind, risk.detail)).collect();
        if lines.is_empty() {
            return Ok(risks.iter().map(|risk| risk.kind).collect());
        }
        let message =
            format!("to deliver this tree, approve it with each risk in accept_risks (--accept-risk):{lines}");
        Err(RefusalKind::UnacceptedRisk.because(message))
    }

    fn approve(
        &mut self,
        number: RoundNo,
        accepted: &[RiskKind],
        deliver: Option<Deliver>,
        sender: &Sender,
    ) -> Result<(), Refusal> {
        if deliver == Some(Deliver::Branch) && self.run.state.pull_request.is_some() {
            return Err(
                RefusalKind::Invalid.because("deliver: the branch belongs to the run's pull request; leave it out")
            );
        }
        let accepted_risks = self.require_accepted(number, accepted)?;
        self.restore(number);
        let (base, tree) = (self.run.rounds[number].base, self.run.rounds[number].tree);
        self.emit(EventKind::Approved {
            reviewer: sender.name.clone(),
            tree_hash: tree,
            round: number,
            accepted_risks: accepted_risks.clone(),
        });
        let deliver = deliver.unwrap_or(self.run.default_delivery());
        // A push that was reported as refused may have landed after all.
        let same = self.run.state.approval().filter(|earlier| earlier.round == number && earlier.deliver == deliver);
        let candidates = same.map(|earlier| earlier.candidates.clone()).unwrap_or_default();
        let approval = Approval {
            round: number,
            accepted_risks,
            deliver,
            started_at: self.now,
            base,
            tree,
            moves: 0,
            candidates,
            checks: Vec::new(),
            queueing: Queueing::Open,
        };
        self.start_delivery(approval, DeliveryReason::Approved);
        Ok(())
    }

    /// Makes the round's base and work the run's own again. What came after it is set aside.
    pub(crate) fn restore(&mut self, number: RoundNo) {
        let round = self.run.rounds[number].clone();
        self.run.state.round = Some(number);
        self.run.state.base = Some(round.base);
        let included: HashMap<_, _> = round.included.iter().cloned().collect();
        for subtask in self.run.subtasks.ids() {
            let state = &mut self.run.subtasks[subtask];
            state.question = None;
            if let Some(work) = included.get(&subtask) {
                state.dropped = false;
                if state.work.as_ref() != Some(work) {
                    state.work = Some(work.clone());
                    state.conversation = None;
                }
                state.revive();
                state.draft = None;
                state.instructions.clear();
                state.depends_on.clone_from(&work.depends_on);
            } else if !state.given_up
                && !state.dropped
                && state.depends_on.iter().all(|earlier| included.contains_key(earlier))
            {
                state.given_up = true;
                state.last_failure = Some(format!("round {number} was approved without it").into());
            }
        }
        for id in self.run.directives.ids_where(|directive| directive.status == DirectiveStatus::Executing) {
            self.run.directives[id].status = DirectiveStatus::Superseded;
        }
    }

    /// The one place where a budget is refilled.
    pub(crate) fn request_changes(
        &mut self,
        sender: &Sender,
        feedback: Text,
        named: Vec<SubtaskNo>,
        target_files: Option<Vec<Text>>,
    ) -> DirectiveId {
        let is_for_nobody = named.is_empty() && target_files.is_none();
        let id = self.store_signal(Directive {
            named: if is_for_nobody { self.run.subject_of_the_card() } else { named },
            target_files,
            tree_hash: self.run.tree().map(|tree| tree.to_string().into()),
            ..Directive::new(self.run, DirectiveKind::RequestForChanges, sender.clone(), feedback)
        });
        self.implicate(id);
        let implicated: BTreeSet<_> = self.run.directives[id].implicated.iter().copied().collect();
        for subtask in &implicated | &self.run.dependents_of(&implicated) {
            self.run.subtasks[subtask].recovery_attempts = 0;
        }
        self.run.state.steering_iterations = 0;
        self.run.state.human_review_round_trips += 1;
        self.grant_cost();
        self.announce_act(id, SteeringKind::RequestChanges);
        self.await_decision();
        id
    }

    /// Past the cost limit, allows the same amount again.
    pub(crate) fn grant_cost(&mut self) {
        if self.run.cost_limit_reached().is_some() {
            self.run.state.cost_forgiven = self.run.state.usage.cost.unwrap_or_default();
        }
    }
}
