//! An operator's act, as it is written in messages, and the checks that need no run.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::{JsonSchema, Schema, json_schema};
use serde::{Deserialize, Serialize};

use super::request::{check_sizes, invalid, with_text};
use crate::plan::{Identity, RequestId, Role, SubtaskId, SubtaskPlan, null_as_default};
use crate::run::{ChildRunId, CommitId, DirectiveId, Refusal, RefusalKind, RunId, Verb};
use crate::support::text::Text;

pub const MOST_PUSHED_COMMITS: usize = 100;

/// An operator's act.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("allOf" = [
    needs(&["send", "amend", "redirect", "answer", "add"], with_text("instruction")),
    needs(&["add", "drop"], with_text("subtask_id")),
    needs(&["dismiss"], json_schema!({ "required": ["finding"] })),
    needs(&["push"], json_schema!({ "required": ["commits", "tree_hash"] })),
]))]
#[schemars(extend("not" = {
    "properties": { "kind": { "enum": ["stop", "dismiss", "push", "start"] } },
    "anyOf": [with_text("subtask_id"), with_text("target_child_run_id")],
}))]
pub struct Steer {
    /// Required on the queue. Over HTTP it is in the path.
    pub run_id: Option<RunId>,
    /// Sending the same id again has no second effect.
    pub id: Option<RequestId>,
    pub kind: Verb,
    /// Required for `send`, `amend`, `redirect` and `answer`, and for `add`, where it is the prompt.
    pub instruction: Option<Text>,
    /// Names a subtask by one of its child runs.
    #[serde(alias = "targetChildRunId")]
    pub target_child_run_id: Option<ChildRunId>,
    /// Required for `drop`, and for `add`, where it is a new id. With `retry` it must be a subtask that failed.
    pub subtask_id: Option<SubtaskId>,
    /// For `add`.
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<SubtaskId>,
    /// For `add`: the commit's subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Text>,
    /// For `add`. Default: `code`, or the first subtask's if no agent has that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// For `dismiss`: the `directive` of an entry in the card's feedback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<DirectiveId>,
    /// For `start`: these in place of the drafted ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subtasks: Option<Vec<SubtaskPlan>>,
    /// For `push`: the tree of the round that the commits were made on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree_hash: Option<Text>,
    /// For `push`, oldest first.
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<OwnCommit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnCommit {
    /// Its hash. A commit that the run has already is passed over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<CommitId>,
    pub author: Identity,
    pub message: Text,
    pub patch: Patch,
}

/// What `git diff --binary` prints, in base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Patch(Arc<str>);

impl Patch {
    pub fn new(diff: &[u8]) -> Self {
        Self(BASE64_STANDARD.encode(diff).into())
    }

    /// Line breaks are passed over, since `base64` writes them.
    pub fn bytes(&self) -> Result<Vec<u8>, base64::DecodeError> {
        BASE64_STANDARD.decode(self.0.split_ascii_whitespace().collect::<String>())
    }
}

fn needs(verbs: &[&str], what: Schema) -> Schema {
    json_schema!({ "anyOf": [{ "properties": { "kind": { "not": { "enum": verbs } } } }, what] })
}

impl Steer {
    pub fn new(kind: Verb) -> Self {
        let (run_id, id, instruction, target_child_run_id, subtask_id, depends_on) = Default::default();
        let (title, role, finding, subtasks, tree_hash, commits) = Default::default();
        Self {
            run_id,
            id,
            kind,
            instruction,
            target_child_run_id,
            subtask_id,
            depends_on,
            title,
            role,
            finding,
            subtasks,
            tree_hash,
            commits,
        }
    }

    /// The checks that need no run.
    pub fn validate(&self) -> Result<(), Refusal> {
        let (kind, has_target) = (self.kind, self.subtask_id.is_some() || self.target_child_run_id.is_some());
        let own_keys = [
            (Verb::Add, "depends_on", !self.depends_on.is_empty()),
            (Verb::Add, "title", self.title.is_some()),
            (Verb::Add, "role", self.role.is_some()),
            (Verb::Dismiss, "finding", self.finding.is_some()),
            (Verb::Start, "subtasks", self.subtasks.is_some()),
            (Verb::Push, "tree_hash", self.tree_hash.is_some()),
            (Verb::Push, "commits", !self.commits.is_empty()),
        ];
        if let Some((verb, key, _)) = own_keys.into_iter().find(|&(verb, _, is_given)| is_given && verb != kind) {
            return invalid(&format!("{key} is for {verb}, and not for {kind}; leave it out"));
        }
        let is_blank = self.instruction.as_ref().is_none_or(Text::is_blank);
        match kind {
            Verb::Send | Verb::Amend | Verb::Redirect | Verb::Answer | Verb::Add if is_blank => {
                invalid(&format!("{kind} needs an instruction"))
            }
            Verb::Add | Verb::Drop if self.subtask_id.is_none() || self.target_child_run_id.is_some() => {
                invalid(&format!("{kind} needs a subtask, by its id alone"))
            }
            Verb::Stop if has_target => invalid(
                "stop ends the whole run, so it takes no target; leave the target out, or cut one subtask's turn short with redirect",
            ),
            Verb::Dismiss | Verb::Push | Verb::Start if has_target => {
                invalid(&format!("{kind} takes no subtask; leave it out"))
            }
            Verb::Dismiss if self.finding.is_none() => invalid("dismiss needs a finding"),
            Verb::Push => self.validate_commits(),
            _ => Ok(()),
        }?;
        check_sizes(self.instruction.as_ref(), None, self.tree_hash.as_ref())
    }

    fn validate_commits(&self) -> Result<(), Refusal> {
        if self.commits.is_empty() || self.tree_hash.is_none() {
            return invalid("push needs commits and a tree_hash; `reconvene push` sends them");
        }
        if self.commits.len() > MOST_PUSHED_COMMITS {
            return Err(RefusalKind::TooLarge.because("commits is over the limit of 100; squash some"));
        }
        self.commits.iter().enumerate().try_for_each(|(place, commit)| match commit.patch.bytes() {
            Err(error) => invalid(&format!("commits[{place}].patch: it is not base64 ({error})")),
            Ok(_) if commit.message.is_blank() => invalid(&format!("commits[{place}].message: it is empty")),
            Ok(_) => check_sizes(Some(&commit.message), None, None),
        })
    }
}
