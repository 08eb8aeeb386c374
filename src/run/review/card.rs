//! Opening the card: the one place where a run turns to a person.

use crate::run::steering::decision::PendingDecision;
use crate::run::step::Step;
use crate::run::{Card, CardReason, Direction, Directive, DirectiveStatus, EventKind, Phase, Round, Source, SubtaskNo};
use crate::support::text::Text;

impl Step<'_> {
    pub(crate) fn card(&self, reason: CardReason, detail: Text) -> Card {
        Card { reason, detail, opened_at: self.now }
    }

    pub(crate) fn open_card(&mut self, reason: CardReason, detail: Text) {
        self.enter(Phase::Review(self.card(reason, detail)));
    }

    /// Opens the card as a steering decision about these subtasks, once every gate has seen the tree.
    pub(crate) fn escalate(&mut self, reason: CardReason, detail: Text, subtasks: Vec<SubtaskNo>) {
        if self.run_held_gates() {
            return;
        }
        let card = self.card(reason, detail);
        self.proceed(&card, subtasks);
        self.enter(Phase::Review(card));
    }

    /// The direction `proceed`: the queued directives settle.
    fn proceed(&mut self, Card { reason, detail, .. }: &Card, subtasks: Vec<SubtaskNo>) {
        let directives = self.run.directives.ids_where(Directive::is_queued);
        directives.iter().for_each(|&id| self.run.directives[id].status = DirectiveStatus::Applied);
        let why = format!("{reason}: {}", detail.headline(300));
        self.announce(PendingDecision { directives, subtasks, ..PendingDecision::new(Direction::Proceed, why) });
    }

    /// What goes with every card, however it came to open.
    pub(crate) fn present(&mut self, card: &Card) {
        if self.run.directives.values().any(Directive::is_queued) {
            self.proceed(card, Vec::new());
        }
        self.cancel_base_checks();
        self.notice_renamed_tests();
        let run = &*self.run;
        self.emit(EventKind::ReviewRequested {
            gate_kind: Source::HumanReview,
            reason: card.reason,
            detail: card.detail.clone(),
            tree_hash: run.tree(),
            integration_branch: run.id.integration_branch(),
            included_subtask_ids: run.subtask_ids(run.round().into_iter().flat_map(Round::subtasks)),
            accumulated_feedback: run.feedback().entries,
        });
    }
}
