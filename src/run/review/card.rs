//! Opening the card: the one place where a run turns to a person.

use crate::run::steering::decision::Ruling;
use crate::run::step::Step;
use crate::run::*;
use crate::support::text::Text;

impl Step<'_> {
    /// The direction `proceed`: the queued directives settle, and the card opens.
    pub(crate) fn escalate(&mut self, reason: CardReason, detail: Text, subtasks: Vec<SubtaskNo>) {
        let directives = self.run.directives.ids_where(Directive::is_queued);
        directives.iter().for_each(|&id| self.run.directives[id].status = DirectiveStatus::Applied);
        let why = format!("{reason}: {}", detail.headline(300));
        self.announce(Ruling { directives, subtasks, ..Ruling::new(Direction::Proceed, why) });
        self.open_card(reason, detail);
    }

    pub(crate) fn open_card(&mut self, reason: CardReason, detail: Text) {
        if self.run.directives.values().any(Directive::is_queued) {
            return self.escalate(reason, detail, Vec::new());
        }
        let run = &*self.run;
        self.emit(EventKind::ReviewRequested {
            gate_kind: Source::HumanReview,
            reason,
            detail: detail.clone(),
            tree_hash: run.tree(),
            integration_branch: run.id.integration_branch(),
            included_subtask_ids: run.subtask_ids(run.round().into_iter().flat_map(Round::subtasks)),
            accumulated_feedback: run.feedback().entries,
        });
        self.run.state.stage = Stage::Review;
        self.run.state.card = Some(Card { reason, detail, opened_at: self.now });
    }
}
