//! What the HTTP API is asked for in a query, and the lists that it answers with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::run::view::RunSummary;
use crate::run::{Event, JobId, RoundNo, RunId, RunStatus, Time};
use crate::support::text::Text;

/// How many items to give. More than 1,000 counts as 1,000.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Limit(pub Option<std::num::NonZeroU32>);

impl Limit {
    pub fn or(self, default: usize) -> usize {
        self.0.map_or(default, |limit| limit.get().min(1_000) as usize)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunQuery {
    pub status: Option<RunStatus>,
    /// As the run resource shows it.
    pub repo: Option<Text>,
    /// The start of a run's id.
    #[schemars(regex(pattern = r"^([0-9a-fA-F]-?){0,32}$"))]
    pub id_prefix: Option<String>,
    /// The `next` of the page before.
    pub after: Option<RunId>,
    pub limit: Limit,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EventQuery {
    /// Only events with a higher sequence.
    pub after: Option<u64>,
    pub limit: Limit,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogQuery {
    /// A subtask's id or a gate's name.
    pub subject: Option<Text>,
    /// The id of the last chunk that was read.
    pub after: Option<i64>,
    pub limit: Limit,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DiffQuery {
    /// Default: the current round.
    pub round: Option<RoundNo>,
    /// Only what has changed since this round, leaving out what came from the target.
    pub since_round: Option<RoundNo>,
    /// Only this subtask's work.
    pub subtask: Option<Text>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RoundQuery {
    /// Default: the current round.
    pub round: Option<RoundNo>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BundleQuery {
    /// Default: the current round.
    pub round: Option<RoundNo>,
    /// Only this subtask, on what it depends on. With no `round` that is its newest files, finished or not.
    pub subtask: Option<Text>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NoteQuery {
    /// As the run resource shows it.
    pub repo: Option<Text>,
    /// The `next` of the page before.
    pub after: Option<i64>,
    pub limit: Limit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunPage {
    pub runs: Vec<RunSummary>,
    /// Pass it as `after` for the next page. Null on the last.
    pub next: Option<RunId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EventPage {
    pub events: Vec<Event>,
    /// Pass it as `after` for the next page. Null on the last.
    pub next: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LogPage {
    pub chunks: Vec<LogChunk>,
    /// Pass it as `after` for the next page. Null on the last.
    pub next: Option<i64>,
}

/// A piece of what an agent or a gate printed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LogChunk {
    pub id: i64,
    pub job: JobId,
    pub attempt: u32,
    /// The subtask or gate.
    pub subject: String,
    /// Such as `turn 2 by claude` or `round 1`.
    pub label: String,
    pub text: Text,
}

/// A lesson that the scribe drew for a repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub id: i64,
    pub repo: String,
    pub note: Text,
    pub run_id: RunId,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NoteList {
    /// Newest first.
    pub notes: Vec<Note>,
    /// Pass it as `after` for the next page. Null on the last.
    pub next: Option<i64>,
}

/// A secret that stands for a token until it expires, or the token is revoked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SignIn {
    pub secret: String,
    pub expires_at: Time,
}
