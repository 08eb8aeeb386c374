//! All that can happen to a run, and what it answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{Deliver, Invalid, RequestId, SubtaskId, null_as_default};
use crate::run::*;
use crate::support::keyword::keywords;
use crate::support::limits;
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Start,
    Signal {
        signal: Signal,
        sender: Text,
    },
    Steer {
        steer: Steer,
        sender: Text,
    },
    Review {
        review: Review,
        sender: Text,
    },
    /// A steering job. It is pure, so it needs no lease.
    Decide {
        job: JobId,
    },
    Claim {
        job: JobId,
    },
    /// Another job found this one's agent rate limited.
    Pause {
        job: JobId,
        pause: Pause,
    },
    /// The host that has the job's conversation is silent.
    HostSilent {
        job: JobId,
    },
    /// The attempt's lease ran out.
    Lose {
        attempt: Attempt,
    },
    /// The merge job is about to push this commit.
    Candidate {
        attempt: Attempt,
        commit: Oid,
    },
    /// A person wants to try a round out. Default: the card's.
    StartPreview {
        round: Option<RoundNo>,
    },
    PreviewListens {
        attempt: Attempt,
        url: Text,
    },
    Finish {
        attempt: Attempt,
        outcome: Outcome,
        usage: Usage,
    },
}

/// Feedback from another system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("not" = { "properties": { "source": { "const": "human-review" } } }))]
pub struct Signal {
    /// Required on the queue. Over HTTP it is in the path.
    pub run_id: Option<RunId>,
    /// Sending the same id again has no second effect.
    pub id: Option<RequestId>,
    /// Any but `human-review`.
    pub source: Source,
    pub severity: Severity,
    pub feedback: Text,
    #[serde(default, deserialize_with = "null_as_default")]
    pub subtask_ids: Vec<SubtaskId>,
    pub child_run_id: Option<ChildRunId>,
    pub target_files: Option<Vec<Text>>,
    /// The tree that it is about. If that is not the current one, it starts no revision.
    pub tree_hash: Option<Text>,
}

/// An operator's act.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("anyOf" = [{ "properties": { "kind": { "enum": ["retry", "stop"] } } }, with_text("instruction")]))]
#[schemars(extend("not" = {
    "properties": { "kind": { "const": "stop" } },
    "anyOf": [with_text("subtask_id"), with_text("target_child_run_id")],
}))]
pub struct Steer {
    /// Required on the queue. Over HTTP it is in the path.
    pub run_id: Option<RunId>,
    /// Sending the same id again has no second effect.
    pub id: Option<RequestId>,
    pub kind: Verb,
    /// Required for `send`, `amend` and `redirect`.
    pub instruction: Option<Text>,
    /// Names a subtask by one of its child runs.
    #[serde(alias = "targetChildRunId")]
    pub target_child_run_id: Option<ChildRunId>,
    /// `stop` takes no target. With `retry` it must be a subtask that failed.
    pub subtask_id: Option<SubtaskId>,
}

/// A person's decision on a card. Exactly one of `approved`, `declined` and `request_changes` is true.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("oneOf" = [with_true("approved"), with_true("declined"), with_true("request_changes")]))]
#[schemars(extend("allOf" = [
    { "anyOf": [{ "not": with_true("approved") }, with_text("tree_hash")] },
    { "anyOf": [{ "not": with_true("request_changes") }, with_text("feedback")] },
    { "anyOf": [with_true("request_changes"), { "properties": { "subtask_ids": { "maxItems": 0 }, "target_files": { "maxItems": 0 } } }] },
]))]
pub struct Review {
    /// Required on the queue. Over HTTP it is in the path.
    pub run_id: Option<RunId>,
    /// Sending the same id again has no second effect.
    pub id: Option<RequestId>,
    #[serde(deserialize_with = "null_as_default")]
    pub approved: bool,
    #[serde(deserialize_with = "null_as_default")]
    pub declined: bool,
    #[serde(deserialize_with = "null_as_default")]
    pub request_changes: bool,
    /// The tree that the person looked at. Required to approve.
    pub tree_hash: Option<Text>,
    /// Required to request changes.
    pub feedback: Option<Text>,
    pub target_files: Option<Vec<Text>>,
    #[serde(deserialize_with = "null_as_default")]
    pub subtask_ids: Vec<SubtaskId>,
    #[serde(deserialize_with = "null_as_default")]
    pub accept_risks: Vec<RiskKind>,
    /// Approves an earlier round.
    pub round: Option<RoundNo>,
    /// Overrides the configuration's way of delivering.
    pub deliver: Option<Deliver>,
}

fn with_true(key: &str) -> schemars::Schema {
    schemars::json_schema!({ "required": [key], "properties": { key: { "const": true } } })
}

fn with_text(key: &str) -> schemars::Schema {
    schemars::json_schema!({ "required": [key], "properties": { key: { "type": "string", "pattern": "\\S" } } })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Done,
    Directive(DirectiveId),
    Claimed(Attempt),
    /// The input was late or repeated, and changed nothing.
    Ignored,
}

/// Why a request had no effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub error: RefusalKind,
    pub message: Text,
}

keywords! {
    pub enum RefusalKind {
        Invalid = "invalid",
        TooLarge = "too_large",
        Unauthorized = "unauthorized",
        Forbidden = "forbidden",
        NotFound = "not_found",
        UnknownRun = "unknown_run",
        NoOpenCard = "no_open_card",
        NoRound = "no_round",
        TreeMismatch = "tree_mismatch",
        UnacceptedRisk = "unaccepted_risk",
        NothingToRetry = "nothing_to_retry",
        TooLate = "too_late",
        Unavailable = "unavailable",
    }
}

impl Refusal {
    pub fn unknown_run(id: RunId) -> Self {
        RefusalKind::UnknownRun.because(format!("there is no run {id}"))
    }
}

impl RefusalKind {
    pub fn because(self, message: impl Into<Text>) -> Refusal {
        Refusal { error: self, message: message.into() }
    }
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        RefusalKind::Invalid.because(invalid.to_string())
    }
}

fn invalid(message: &str) -> Result<(), Refusal> {
    Err(RefusalKind::Invalid.because(message))
}

fn is_blank(text: &Option<Text>) -> bool {
    text.as_ref().is_none_or(Text::is_blank)
}

fn check_sizes(text: Option<&Text>, hints: Option<&[Text]>, hash: Option<&Text>) -> Result<(), Refusal> {
    let too_large = |message| Err(RefusalKind::TooLarge.because(message));
    match (text, hints, hash) {
        (Some(text), ..) if text.len() > limits::FEEDBACK_BYTES => too_large("feedback is over the limit of 256 KiB"),
        (_, Some(hints), _) if hints.len() > limits::FILE_HINTS || hints.iter().any(|hint| hint.len() > 4_096) => {
            too_large("target_files is over the limit of 1,000 paths of 4,096 bytes")
        }
        (.., Some(hash)) if hash.len() > 100 => invalid("tree_hash is too long to be a hash"),
        _ => Ok(()),
    }
}

impl Signal {
    /// The checks that need no run.
    pub fn validate(&self) -> Result<(), Refusal> {
        if self.source == Source::HumanReview {
            return invalid("a signal cannot have the source human-review; send a review decision or a steer instead");
        }
        check_sizes(Some(&self.feedback), self.target_files.as_deref(), self.tree_hash.as_ref())
    }
}

impl Steer {
    /// The checks that need no run.
    pub fn validate(&self) -> Result<(), Refusal> {
        if matches!(self.kind, Verb::Send | Verb::Amend | Verb::Redirect) && is_blank(&self.instruction) {
            return invalid(&format!("{} needs an instruction", self.kind));
        }
        if self.kind == Verb::Stop && (self.subtask_id.is_some() || self.target_child_run_id.is_some()) {
            return invalid(
                "stop ends the whole run, so it takes no target; leave the target out, or cut one subtask's turn short with redirect",
            );
        }
        check_sizes(self.instruction.as_ref(), None, None)
    }
}

impl Review {
    fn has_target(&self) -> bool {
        !self.subtask_ids.is_empty() || self.target_files.as_ref().is_some_and(|files| !files.is_empty())
    }

    /// The checks that need no run.
    pub fn validate(&self) -> Result<(), Refusal> {
        match (self.approved, self.declined, self.request_changes) {
            (true, false, false) if is_blank(&self.tree_hash) => invalid("an approval needs the card's tree_hash"),
            (false, false, true) if is_blank(&self.feedback) => invalid("a request for changes needs feedback"),
            (true, false, false) | (false, true, false) if self.has_target() => invalid(
                "approving and declining are for the whole run; leave out subtask_ids and target_files, or request changes",
            ),
            (true, false, false) | (false, true, false) | (false, false, true) => {
                check_sizes(self.feedback.as_ref(), self.target_files.as_deref(), self.tree_hash.as_ref())
            }
            _ => invalid("set exactly one of approved, declined and request_changes to true"),
        }
    }
}
