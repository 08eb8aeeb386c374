//! What a worker reports of a job.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{Branch, Config, SubtaskPlan};
use crate::run::{
    ApplySpec, Approval, AssembleSpec, BaseCheck, Check, Claimed, CommitId, Delivered, Discarded, FileChange, Finding,
    HostId, Member, Pause, Preparation, RepoPath, RequestNews, RoundNo, Span, SubtaskNo, TreeId, TurnSpec, Undone,
};
use crate::support::keyword::keywords;
use crate::support::text::Text;

/// The result of one kind of job, beside the task that it answers, or one of the endings that any job can have.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Prepared(Claimed<Preparation>, Prepared),
    Drafted(Claimed<CommitId>, Vec<SubtaskPlan>),
    Turn(Claimed<TurnSpec>, TurnResult),
    Applied(Claimed<ApplySpec>, Saved),
    Assembled(Claimed<AssembleSpec>, Result<TreeId, Vec<Conflict>>),
    Checked(Claimed<Check>, Finding),
    /// Its results are in the store.
    BaseChecked(Claimed<BaseCheck>),
    Merge(Claimed<Approval>, MergeResult),
    Scribed(Claimed<Delivered>),
    /// The preview has had its time.
    Previewed(Claimed<RoundNo>),
    RateLimited {
        pause: Pause,
        draft: Option<Span>,
    },
    /// The worker is shutting down.
    HandedBack {
        draft: Option<Span>,
    },
    /// The job's base commit was rewritten away, and this worker has no copy. `tip` is the target's.
    BaseGone {
        base: CommitId,
        tip: CommitId,
    },
    Failed {
        failure: Failure,
    },
}

impl Outcome {
    /// The files that a turn has left, finished or not, if they differ from what it was given.
    pub fn files_left(&self) -> Option<Span> {
        use TurnResult::{Asked, CutShort, Unfinished, Unresumable, Worked};
        match *self {
            Self::Turn(_, Worked { ref saved, .. }) => Some(saved.span),
            Self::Turn(
                _,
                Asked { draft, .. } | Unfinished { draft, .. } | CutShort { draft, .. } | Unresumable { draft, .. },
            )
            | Self::HandedBack { draft }
            | Self::RateLimited { draft, .. } => draft,
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prepared {
    pub base: CommitId,
    pub target: Branch,
    pub config: Arc<Config>,
    pub git_dir: Option<Text>,
}

/// What a worker knows of finished work. The fields are those of [`Work`](crate::run::Work).
#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    pub span: Span,
    pub files: Vec<FileChange>,
    pub discarded: Vec<Discarded>,
    pub requested: Vec<Span>,
    pub undone: Vec<Undone>,
}

impl Saved {
    /// With nothing lost, and nothing in it that a person asked for.
    pub fn new(span: Span, files: Vec<FileChange>) -> Self {
        Self { span, files, discarded: Vec::new(), requested: Vec::new(), undone: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnResult {
    Worked {
        saved: Saved,
        summary: Text,
        /// Why its author holds a finding to be wrong.
        dispute: Option<Text>,
        host: HostId,
    },
    /// The author cannot finish without an answer.
    Asked { question: Text, dispute: Option<Text>, draft: Option<Span>, host: HostId },
    /// The agent ran and did not finish. `draft` is what it left, if that differs from what it was given.
    Unfinished { failure: Failure, draft: Option<Span>, host: Option<HostId> },
    /// `setup` passes on the base commit, and fails with the work that the subtask depends on.
    SetupBroken {
        fault: Text,
        /// Those of setup's inputs that this work changed.
        inputs: Vec<RepoPath>,
    },
    /// The answer to a `redirect`. `host` has the conversation, if one was started.
    CutShort { draft: Option<Span>, host: Option<HostId> },
    /// The conversation could not be continued.
    Unresumable { detail: Text, draft: Option<Span> },
    /// The work that it depends on does not merge into one base.
    Conflicted { conflicts: Vec<Conflict> },
}

#[derive(Clone, Debug, PartialEq)]
pub enum MergeResult {
    Delivered {
        commit: CommitId,
        pull_request_url: Option<Text>,
    },
    /// The target has moved, and the round merges onto its tip as `tree`.
    Carried {
        tip: CommitId,
        tree: TreeId,
        /// The tip is another run's delivery.
        by_the_queue: bool,
        /// The runs that wait behind it and merge on top of that, in order.
        followers: Vec<Member>,
    },
    /// The pull request's branch has the work, and its threads have their answers.
    Proposed {
        number: u32,
        url: Text,
        head: CommitId,
        replies: Vec<Text>,
    },
    /// Nothing was pushed, because this has happened to the pull request.
    Overtaken(RequestNews),
    /// The target has moved, and the round conflicts with its tip.
    Conflicted {
        tip: CommitId,
        paths: Vec<RepoPath>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    pub subtask: SubtaskNo,
    pub paths: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: FailureReason,
    pub evidence: Evidence,
}

impl Failure {
    pub fn new(reason: FailureReason, error: impl Into<Text>) -> Self {
        Self { reason, evidence: Evidence { error: error.into().shortened(8_000), attempts: Vec::new() } }
    }
}

keywords! {
    pub enum FailureReason {
        ExitStatus = "exit_status",
        Timeout = "timeout",
        IdleTimeout = "idle_timeout",
        AgentError = "agent_error",
        ConflictMarkers = "conflict_markers",
        TooLarge = "too_large",
        /// It met the worker's limit on memory, processes or disk.
        LimitExceeded = "limit_exceeded",
        CommitFailed = "commit_failed_persistent",
        /// Not the agent's fault: the workspace, or the agent's program or login.
        SetupFailed = "setup_failed",
        /// An unexpected error or a panic in the worker.
        WorkerError = "worker_error",
        LostTooOften = "lost_too_often",
        PausedTooLong = "paused_too_long",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub error: Text,
    /// For `commit_failed_persistent`: what each attempt found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<LockReport>,
}

/// The state of `index.lock` after a commit failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LockReport {
    pub lock_present: bool,
    pub cleared: bool,
    pub age_s: Option<f64>,
    pub live_git_proc: bool,
    pub detail: Text,
}
