//! Receiving a signal. It is recorded, and changes no subtask.

use super::decision::PendingDecision;
use crate::run::step::Step;
use crate::run::{
    Answer, Direction, Directive, DirectiveId, DirectiveKind, DirectiveStatus, EventKind, Refusal, Sender, Severity,
    Signal, Stage, TargetScope, Verb,
};

impl Step<'_> {
    pub(crate) fn receive_signal(&mut self, signal: &Signal, sender: &Sender) -> Result<Answer, Refusal> {
        signal.validate()?;
        self.require_steerable()?;
        let id = self.store_signal(Directive {
            named: self.run.resolve(&signal.subtask_ids, signal.child_run_id)?,
            tree_hash: signal.tree_hash.clone().filter(|hash| !hash.is_blank()),
            target_files: signal.target_files.clone(),
            ..Directive::new(
                self.run,
                DirectiveKind::Signal(signal.source, signal.severity),
                sender.clone(),
                signal.feedback.clone(),
            )
        });
        if signal.severity == Severity::Advisory {
            self.apply_advice(id);
        } else if let Some(card) = self.run.state.card() {
            let why = format!("{}: a card is open, so the signal is added to it", card.reason);
            self.run.directives[id].status = DirectiveStatus::Applied;
            self.announce(PendingDecision { directives: vec![id], ..PendingDecision::new(Direction::Proceed, why) });
        } else if self.run.state.stage() == Stage::PullRequest {
            self.await_decision();
        }
        Ok(Answer::Directive(id))
    }

    /// Stores the directive as awaiting a decision.
    pub(crate) fn store_signal(&mut self, directive: Directive) -> DirectiveId {
        self.emit(EventKind::SteeringReceived {
            directive_id: self.run.directives.next_id(),
            source: directive.source(),
            severity: directive.severity(),
            target_scope: match &directive.named[..] {
                [] => TargetScope::Run,
                named => TargetScope::Subtasks { subtask_ids: self.run.subtask_ids(named) },
            },
            feedback: directive.feedback.clone(),
            tree_hash: directive.tree_hash.clone(),
        });
        self.run.directives.push(directive)
    }

    pub(crate) fn apply_advice(&mut self, id: DirectiveId) {
        self.run.directives[id].status = DirectiveStatus::Applied;
        self.announce(PendingDecision {
            directives: vec![id],
            subtasks: self.run.directives[id].named.clone(),
            ..PendingDecision::new(Direction::Advisory, "advisory: it is shown on the card, and resets nothing".into())
        });
    }

    /// Hands the directive to its implicated subtasks, which makes them due.
    pub(crate) fn instruct(&mut self, id: DirectiveId) {
        self.run.directives[id].status = DirectiveStatus::Executing;
        let directive = self.run.directives[id].clone();
        for &target in &directive.implicated {
            let subtask = &mut self.run.subtasks[target];
            subtask.instructions.push(id);
            // What a person says to an author who has asked is taken for the answer, unless it is a steer for all.
            let is_for_it =
                directive.is_request_for_changes() || directive.verb().is_some() && !directive.named.is_empty();
            if let question @ Some(_) = subtask.question.take_if(|_| is_for_it)
                && directive.question.is_none()
            {
                let (kind, sender) = (DirectiveKind::Steer(Verb::Answer), directive.sender.clone());
                let answer = Directive::new(self.run, kind, sender, directive.feedback.clone());
                self.run.directives.push(Directive {
                    status: DirectiveStatus::Applied,
                    named: vec![target],
                    question,
                    ..answer
                });
            }
        }
    }
}
