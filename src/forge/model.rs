//! Requests, comments and checks, in the same terms for every forge.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::run::{CommitId, Time};
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub number: u32,
    pub url: Text,
    pub state: RequestState,
    /// It may follow a push only after a moment.
    pub head: CommitId,
    /// In whole seconds. Checks and the resolving of a thread do not move it.
    pub updated_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestState {
    Open,
    Merged { commit: CommitId },
    Closed,
}

/// Unique across the kinds of comment: `line-12`, `review-7`, `note-3`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CommentId(pub Text);

impl CommentId {
    pub(super) fn line(id: u64) -> Self {
        Self(format!("line-{id}").into())
    }

    pub(super) fn review(id: u64) -> Self {
        Self(format!("review-{id}").into())
    }

    pub(super) fn note(id: u64) -> Self {
        Self(format!("note-{id}").into())
    }
}

impl Display for CommentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Author {
    /// Empty for an account that is gone.
    pub login: Text,
    pub is_bot: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    pub id: CommentId,
    pub author: Author,
    pub body: Text,
    pub kind: CommentKind,
    /// Its time, and the forge's number for it, which orders those of one second.
    pub(super) order: (Time, u64),
    pub(super) thread: Option<Thread>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CommentKind {
    Line {
        /// The thread's first comment.
        thread: CommentId,
        path: Text,
        /// Counts from 1 in the file as it is in `commit`. None for a whole file or a removed line.
        line: Option<u32>,
        commit: Option<CommitId>,
        /// The commented lines, or nothing.
        quoted: Text,
        is_resolved: bool,
    },
    ChangesRequested,
    Note,
}

/// What a reply must name to join a thread.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Thread {
    GitHub { first: u64 },
    Gitea(Place),
}

/// One of the two lines is 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub commit: Option<CommitId>,
    pub path: String,
    pub old_line: u32,
    pub new_line: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FailedCheck {
    pub name: Text,
    /// All that the forge gives of it, within a limit.
    pub output: Text,
    /// The paths of its annotations.
    pub files: Vec<Text>,
}
