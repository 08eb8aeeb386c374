//! All feedback so far, bounded, built the same way for prompts and for the card.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::run::{Directive, DirectiveId, DirectiveStatus, RoundNo, Run, Severity, Source, Verb};
use crate::support::text::Text;

const MAX_ENTRIES: usize = 32;
const MAX_CHARACTERS: usize = 2_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FeedbackEntry {
    /// The id of the directive that holds the whole text.
    pub directive: DirectiveId,
    pub round: RoundNo,
    pub source: Source,
    pub severity: Severity,
    /// The gate, person or system that gave it.
    pub sender: Text,
    pub feedback: Text,
    /// What running the gate on parts of the work showed of who is at fault.
    pub evidence: Option<Text>,
    /// If it is an answer: to what.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Text>,
    /// If it is an author's dispute: of which reviewers' findings, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disputes: Option<Vec<DirectiveId>>,
    /// A person has set it aside.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dismissed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Feedback {
    /// By round, then in the order given.
    pub entries: Vec<FeedbackEntry>,
    /// How many older entries were left out.
    pub omitted: usize,
}

impl Run {
    /// Every decided directive that says something about the work, oldest first.
    pub fn all_feedback(&self) -> Vec<DirectiveId> {
        let mut ids = self.directives.ids_where(|directive| {
            matches!(directive.verb(), None | Some(Verb::Amend | Verb::Redirect | Verb::Answer))
                && !matches!(directive.status, DirectiveStatus::Queued | DirectiveStatus::Relayed)
        });
        ids.sort_by_key(|&id| self.directives[id].round);
        ids
    }

    pub fn feedback(&self) -> Feedback {
        let mut ids = self.all_feedback();
        let omitted = ids.len().saturating_sub(MAX_ENTRIES);
        // The newest always stays, however much people have said: it is what an author is sent back for.
        let older = &ids[..ids.len().saturating_sub(1)];
        let (by_people, by_machines): (Vec<_>, Vec<_>) =
            older.iter().copied().partition(|&id| self.directives[id].source() == Source::HumanReview);
        let dropped: HashSet<_> = by_machines.into_iter().chain(by_people).take(omitted).collect();
        ids.retain(|id| !dropped.contains(id));
        let dismissed: HashSet<_> = self.dismissals().map(|(finding, _)| finding).collect();
        let entry = |id| {
            let directive: &Directive = &self.directives[id];
            FeedbackEntry {
                directive: id,
                round: directive.round,
                source: directive.source(),
                severity: directive.severity(),
                sender: directive.sender.name.clone(),
                feedback: directive.feedback.shortened(MAX_CHARACTERS),
                evidence: directive.evidence.clone(),
                question: directive.question.clone(),
                disputes: directive.is_dispute().then(|| directive.findings.clone()),
                dismissed: dismissed.contains(&id),
            }
        };
        Feedback { entries: ids.into_iter().map(entry).collect(), omitted }
    }
}
