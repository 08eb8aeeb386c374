//! A person's decision on the card.

use std::collections::{BTreeSet, HashMap};

use crate::run::step::Step;
use crate::run::*;
use crate::support::text::Text;

impl Step<'_> {
    pub(crate) fn review(&mut self, review: &Review, sender: &Text) -> Result<Answer, Refusal> {
        review.validate()?;
        self.require_card()?;
        let round = review.round.or(self.run.state.round);
        let tree = round.and_then(|round| self.run.rounds.get(round)).map(|round| round.tree);
        if (review.approved || review.round.is_some()) && tree.is_none() {
            let message = match round {
                Some(round) => format!("this run has no round {round}"),
                None => "nothing has been assembled, so there is nothing to approve; retry, or decline".to_owned(),
            };
            return Err(RefusalKind::NoRound.because(message));
        }
        let named = review.tree_hash.as_ref().filter(|named| !named.is_blank());
        if let Some(named) = named.filter(|named| !tree.is_some_and(|tree| tree.is(named))) {
            let actual = tree.map_or("none".to_owned(), String::from);
            let cure =
                if actual.starts_with(&named.trim().to_lowercase()) { "give the whole hash" } else { "look again" };
            let whose = review.round.map_or("the card".to_owned(), |round| format!("round {round}"));
            let message = format!("the decision is for the tree {named}, but {whose}'s tree is {actual}; {cure}");
            return Err(RefusalKind::TreeMismatch.because(message));
        }

        if let (true, Some(round)) = (review.approved, round) {
            self.approve(round, review, sender)?;
        } else if review.declined {
            let last =
                EventKind::Declined { reviewer: sender.clone(), tree_hash: tree, feedback: review.feedback.clone() };
            self.end(Ending::Declined, last);
        } else if let Some(earlier) = round.filter(|_| round != self.run.state.round) {
            let message = format!("changes are made to the newest round, not to round {earlier}; leave `round` out");
            return Err(RefusalKind::Invalid.because(message));
        } else {
            let named = self.run.resolve(&review.subtask_ids, None)?;
            let feedback = review.feedback.clone().unwrap_or_default();
            return Ok(Answer::Directive(self.request_changes(sender, feedback, named, review.target_files.clone())));
        }
        Ok(Answer::Done)
    }

    pub(crate) fn require_card(&self) -> Result<CardReason, Refusal> {
        let state = &self.run.state;
        let message = || match state.stage {
            Stage::Done => format!("no card is open: the run is already {}", state.status()),
            stage @ (Stage::Merge | Stage::Scribe) => format!("no card is open: the run is at the stage {stage}"),
            stage => format!("no card is open: the run is at the stage {stage}; wait for one, or steer with `stop`"),
        };
        state.card.as_ref().map(|card| card.reason).ok_or_else(|| RefusalKind::NoOpenCard.because(message()))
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

    fn approve(&mut self, number: RoundNo, review: &Review, sender: &Text) -> Result<(), Refusal> {
        let accepted_risks = self.require_accepted(number, &review.accept_risks)?;
        self.restore(number);
        let (base, tree) = (self.run.rounds[number].base, self.run.rounds[number].tree);
        self.emit(EventKind::Approved {
            reviewer: sender.clone(),
            tree_hash: tree,
            round: number,
            accepted_risks: accepted_risks.clone(),
        });
        let deliver = review.deliver.unwrap_or(self.run.default_delivery());
        // A push that was reported as refused may have landed after all.
        let same =
            self.run.state.delivery.take().filter(|earlier| earlier.round == number && earlier.deliver == deliver);
        let candidates = same.map(|earlier| earlier.candidates).unwrap_or_default();
        self.run.state.delivery = Some(Approval {
            round: number,
            accepted_risks,
            deliver,
            started_at: self.now,
            base,
            tree,
            moves: 0,
            candidates,
            checks: Vec::new(),
        });
        self.start_delivery(DeliveryReason::Approved);
        Ok(())
    }

    /// Makes the round's base and work the run's own again. What came after it is set aside.
    fn restore(&mut self, number: RoundNo) {
        let round = self.run.rounds[number].clone();
        (self.run.state.round, self.run.state.base) = (Some(number), Some(round.base));
        let included: HashMap<_, _> = round.included.iter().cloned().collect();
        for subtask in self.run.subtasks.ids() {
            let state = &mut self.run.subtasks[subtask];
            if let Some(work) = included.get(&subtask) {
                if state.work.as_ref() != Some(work) {
                    (state.work, state.conversation) = (Some(work.clone()), None);
                }
                state.revive();
                (state.draft, state.instructions, state.depends_on) = (None, Vec::new(), work.depends_on.clone());
            } else if !state.given_up && state.depends_on.iter().all(|earlier| included.contains_key(earlier)) {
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
        sender: &Text,
        feedback: Text,
        named: Vec<SubtaskNo>,
        target_files: Option<Vec<Text>>,
    ) -> DirectiveId {
        let id = self.store_signal(Directive {
            named,
            target_files,
            tree_hash: self.run.tree().map(|tree| tree.to_string().into()),
            ..Directive::signal(self.run, Source::HumanReview, Severity::RequestChanges, sender.clone(), feedback)
        });
        self.implicate(id);
        let implicated: BTreeSet<_> = self.run.directives[id].implicated.iter().copied().collect();
        for subtask in &implicated | &self.run.dependents_of(&implicated) {
            self.run.subtasks[subtask].recovery_attempts = 0;
        }
        self.run.state.steering_iterations = 0;
        self.run.state.human_review_round_trips += 1;
        self.run.state.delivery = None;
        self.grant_cost();
        self.announce_steer(id);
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
