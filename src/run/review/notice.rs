//! Notices: what a person should know of a run, though it decides nothing and needs no acceptance.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::run::step::Step;
use crate::run::{Answer, Attempt, EventKind};
use crate::support::keyword::keywords;
use crate::support::text::Text;

/// A job can ask for any number of hosts, so a run keeps only the first notices.
pub const MOST_NOTICES: usize = 32;

keywords! {
    pub enum NoticeKind {
        /// A job was refused a host.
        BlockedHost = "blocked_host",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub kind: NoticeKind,
    /// What it is about: for `blocked_host`, `HOST:PORT`. A run has one notice of a kind about each subject.
    pub subject: Text,
    /// What happened, and the cure.
    pub detail: Text,
}

impl Step<'_> {
    pub(crate) fn notice(&mut self, attempt: Attempt, notice: &Notice) -> Answer {
        let known = &self.run.state.notices;
        let is_known = known.iter().any(|it| (it.kind, &it.subject) == (notice.kind, &notice.subject));
        if !self.run.is_current(attempt) || is_known || known.len() >= MOST_NOTICES {
            return Answer::Ignored;
        }
        self.run.state.notices.push(notice.clone());
        self.emit(EventKind::Notice(notice.clone()));
        Answer::Done
    }
}
