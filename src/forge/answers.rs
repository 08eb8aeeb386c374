//! The answers that have one shape on every forge, as far as they are read.

use serde::{Deserialize, Deserializer};

use super::model::{Author, Comment, CommentId, CommentKind, Request, RequestState};
use crate::run::{CommitId, Time};
use crate::support::text::Text;

/// Gitea's account for its own CI. Its API marks no other account as a bot.
const GITEA_ACTIONS: i64 = -2;

#[derive(Deserialize)]
pub(super) struct Created {
    pub id: u64,
}

#[derive(Deserialize)]
pub(super) struct User {
    id: i64,
    pub login: Text,
    #[serde(rename = "type")]
    kind: Option<String>,
}

pub(super) fn author(user: Option<&User>) -> Author {
    Author {
        login: user.map(|user| user.login.clone()).unwrap_or_default(),
        is_bot: user.is_some_and(|user| user.id == GITEA_ACTIONS || user.kind.as_deref() == Some("Bot")),
    }
}

#[derive(Deserialize)]
pub(super) struct Permission {
    permission: String,
}

impl Permission {
    pub fn may_write(&self) -> bool {
        matches!(&*self.permission, "write" | "admin" | "owner")
    }
}

#[derive(Deserialize)]
pub(super) struct Pull {
    pub number: u32,
    html_url: Text,
    state: String,
    updated_at: Time,
    merged_at: Option<Time>,
    /// While the request is open, GitHub has a trial merge here.
    #[serde(default, deserialize_with = "commit_if_any")]
    merge_commit_sha: Option<CommitId>,
    pub head: End,
    base: End,
}

#[derive(Deserialize)]
pub(super) struct End {
    /// The branch on GitHub. Gitea puts another name here once the branch is deleted.
    #[serde(rename = "ref")]
    pub name: String,
    /// The branch on Gitea.
    pub label: Option<String>,
    #[serde(default, deserialize_with = "commit_if_any")]
    sha: Option<CommitId>,
    repo: Option<Created>,
}

impl Pull {
    pub fn is_from_a_fork(&self) -> bool {
        self.head.repo.as_ref().map(|repo| repo.id) != self.base.repo.as_ref().map(|repo| repo.id)
    }

    /// None if the forge has lost its head.
    pub fn into_request(self) -> Option<Request> {
        let head = self.head.sha?;
        let state = match (self.merged_at, &*self.state) {
            (Some(_), _) => RequestState::Merged { commit: self.merge_commit_sha.unwrap_or(head) },
            (None, "open") => RequestState::Open,
            (None, _) => RequestState::Closed,
        };
        Some(Request { number: self.number, url: self.html_url, state, head, updated_at: self.updated_at })
    }
}

#[derive(Deserialize)]
pub(super) struct Note {
    id: u64,
    user: Option<User>,
    body: Option<Text>,
    created_at: Time,
}

impl From<Note> for Comment {
    fn from(note: Note) -> Self {
        Self {
            id: CommentId::note(note.id),
            author: author(note.user.as_ref()),
            body: note.body.unwrap_or_default(),
            kind: CommentKind::Note,
            order: (note.created_at, note.id),
            thread: None,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Review {
    pub id: u64,
    user: Option<User>,
    body: Option<Text>,
    state: String,
    submitted_at: Option<Time>,
    #[serde(default, deserialize_with = "commit_if_any")]
    pub commit_id: Option<CommitId>,
    /// GitHub has a state for it instead.
    #[serde(default)]
    dismissed: bool,
    /// Only Gitea gives it.
    pub comments_count: Option<u32>,
}

impl Review {
    pub fn is_pending(&self) -> bool {
        self.state == "PENDING"
    }

    fn order(&self) -> (Time, u64) {
        (self.submitted_at.unwrap_or_default(), self.id)
    }
}

/// The reviews that request changes, and still stand.
pub(super) fn requests_for_changes(reviews: &[Review]) -> impl Iterator<Item = Comment> {
    let is_withdrawn = |review: &Review| {
        let approvals = reviews.iter().filter(|other| other.state == "APPROVED" && other.order() > review.order());
        approvals.map(|other| author(other.user.as_ref())).any(|by| by == author(review.user.as_ref()))
    };
    let requests = reviews.iter().filter(|review| matches!(&*review.state, "CHANGES_REQUESTED" | "REQUEST_CHANGES"));
    requests.filter(move |review| !review.dismissed && !is_withdrawn(review)).map(|review| Comment {
        id: CommentId::review(review.id),
        author: author(review.user.as_ref()),
        body: review.body.clone().unwrap_or_default(),
        kind: CommentKind::ChangesRequested,
        order: review.order(),
        thread: None,
    })
}

/// A comment's hunk ends at the commented line. This gives the last lines of one side of it.
pub(super) fn quote(hunk: &str, is_old_side: bool, count: usize) -> Text {
    let sign = if is_old_side { '-' } else { '+' };
    let lines: Vec<_> = hunk.lines().filter_map(|line| line.strip_prefix([' ', sign])).collect();
    lines[lines.len().saturating_sub(count)..].join("\n").into()
}

/// Where it has no commit, Gitea gives an empty string.
pub(super) fn commit_if_any<'de, D: Deserializer<'de>>(from: D) -> Result<Option<CommitId>, D::Error> {
    let text = Option::<String>::deserialize(from)?.filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(serde::de::Error::custom)).transpose()
}
