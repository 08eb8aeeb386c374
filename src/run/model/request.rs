//! What other systems and people send to a run, as it is written in messages, and the checks that need no run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{Deliver, RequestId, SubtaskId, null_as_default};
use crate::run::{CardDecision, ChildRunId, Choice, Refusal, RefusalKind, RiskKind, RoundNo, RunId, Severity, Source};
use crate::support::limits;
use crate::support::text::Text;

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

pub(super) fn with_text(key: &str) -> schemars::Schema {
    schemars::json_schema!({ "required": [key], "properties": { key: { "type": "string", "pattern": "\\S" } } })
}

pub(super) fn invalid(message: &str) -> Result<(), Refusal> {
    Err(RefusalKind::Invalid.because(message))
}

pub(super) fn check_sizes(text: Option<&Text>, hints: Option<&[Text]>, hash: Option<&Text>) -> Result<(), Refusal> {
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

impl TryFrom<Review> for CardDecision {
    type Error = Refusal;

    fn try_from(review: Review) -> Result<Self, Refusal> {
        let Review { feedback, target_files, subtask_ids, accept_risks, round, deliver, tree_hash, .. } = review;
        let sizes = check_sizes(feedback.as_ref(), target_files.as_deref(), tree_hash.as_ref());
        let has_target = !subtask_ids.is_empty() || target_files.as_ref().is_some_and(|files| !files.is_empty());
        let given = |text: Option<Text>| text.filter(|text| !text.is_blank());
        let tree = given(tree_hash);
        let choice = match (review.approved, review.declined, review.request_changes) {
            (true, false, false) | (false, true, false) if has_target => Err(
                "approving and declining are for the whole run; leave out subtask_ids and target_files, or request changes",
            ),
            (true, false, false) => tree
                .map(|tree| Choice::Approve { tree, accept_risks, deliver })
                .ok_or("an approval needs the card's tree_hash"),
            (false, true, false) => Ok(Choice::Decline { tree, feedback }),
            (false, false, true) => given(feedback)
                .map(|feedback| Choice::RequestChanges { tree, feedback, subtask_ids, target_files })
                .ok_or("a request for changes needs feedback"),
            _ => Err("set exactly one of approved, declined and request_changes to true"),
        };
        let choice = choice.map_err(|problem| RefusalKind::Invalid.because(problem))?;
        sizes.map(|()| Self { round, choice })
    }
}
