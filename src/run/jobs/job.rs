//! The work that a run hands to workers, and what they report back.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{Agent, AgentName, Branch, Config};
use crate::run::*;
use crate::support::keyword::keywords;
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub spec: Arc<JobSpec>,
    pub status: JobStatus,
    /// Counts claims. Only the result of the newest counts.
    pub attempt: u32,
    pub losses: u32,
    pub pause: Option<Pause>,
    pub paused_seconds: u32,
    /// A `redirect` wants the turn to end now, with its files kept.
    pub cut_short: bool,
    pub usage: Usage,
}

keywords! {
    pub enum JobStatus {
        Queued = "queued",
        Running = "running",
        Done = "done",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pause {
    pub reason: Text,
    pub until: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum JobSpec {
    /// Resolve the base commit and freeze the configuration.
    Prepare,
    Turn(TurnSpec),
    Assemble {
        base: Oid,
        layers: Vec<Layer>,
    },
    Gate(GateSpec),
    Experiment {
        of: GateSpec,
        variation: Variation,
    },
    Steer,
    Merge,
    Scribe,
    Preview {
        round: RoundNo,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnSpec {
    pub subtask: SubtaskNo,
    pub turn: u32,
    pub agent: AgentName,
    pub child_run: ChildRunId,
    /// The host that has the conversation, when the turn continues one.
    pub resume_on: Option<HostId>,
    /// The run's base commit.
    pub root: Oid,
    /// The subtask's base is `layers` merged onto this tree, or onto `root` if there is none.
    pub start: Option<Oid>,
    pub layers: Vec<Layer>,
    pub built_on: Vec<Oid>,
    pub consumes: Vec<DirectiveId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateSpec {
    pub gate: GateNo,
    pub round: RoundNo,
    /// A commit.
    pub base: Oid,
    pub tree: Oid,
}

keywords! {
    /// The last word of a job queue's name.
    pub enum Lane {
        Turn = "turn",
        Assemble = "assemble",
        Gate = "gate",
        Steer = "steer",
        Merge = "merge",
        /// Served by the gate role, with slots of its own, so that previews never keep a gate waiting.
        Preview = "preview",
    }
}

impl Job {
    pub fn is_open(&self) -> bool {
        self.status != JobStatus::Done
    }

    pub fn is_preview(&self) -> bool {
        matches!(*self.spec, JobSpec::Preview { .. })
    }

    pub fn turn(&self) -> Option<&TurnSpec> {
        match &*self.spec {
            JobSpec::Turn(turn) => Some(turn),
            _ => None,
        }
    }
}

impl JobSpec {
    pub fn lane(&self) -> Lane {
        match self {
            Self::Turn(_) => Lane::Turn,
            Self::Prepare | Self::Assemble { .. } => Lane::Assemble,
            Self::Gate(_) | Self::Experiment { .. } | Self::Scribe => Lane::Gate,
            Self::Steer => Lane::Steer,
            Self::Merge => Lane::Merge,
            Self::Preview { .. } => Lane::Preview,
        }
    }

    /// The agent that the job runs, if it runs one.
    pub fn agent<'a>(&'a self, run: &'a Run) -> Option<&'a AgentName> {
        match self {
            Self::Turn(turn) => Some(&turn.agent),
            Self::Gate(spec) => run.gate(spec.gate).agent.as_ref(),
            Self::Scribe => run.config.scribe.agent.as_ref(),
            Self::Prepare
            | Self::Assemble { .. }
            | Self::Experiment { .. }
            | Self::Steer
            | Self::Merge
            | Self::Preview { .. } => None,
        }
    }

    /// The same, if it has a `max_parallel`.
    pub fn limited_agent<'a>(&self, run: &'a Run) -> Option<&'a Agent> {
        run.config.agent(self.agent(run)?).filter(|agent| agent.max_parallel.is_some())
    }

    /// The subtask or gate that the job is for, or else what it does.
    pub fn subject<'a>(&self, run: &'a Run) -> &'a str {
        match self {
            Self::Turn(turn) => run.planned(turn.subtask).id.as_str(),
            Self::Gate(spec) | Self::Experiment { of: spec, .. } => run.gate(spec.gate).name.as_str(),
            Self::Prepare => "prepare",
            Self::Assemble { .. } => "assemble",
            Self::Steer => "steer",
            Self::Merge => "merge",
            Self::Scribe => "scribe",
            Self::Preview { .. } => "preview",
        }
    }
}

/// One claim of one job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attempt {
    pub job: JobId,
    pub number: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Prepared {
        base: Oid,
        target: Branch,
        config: Arc<Config>,
    },
    Worked {
        span: Span,
        files: Vec<FileChange>,
        summary: Text,
        host: HostId,
    },
    /// The turn's answer to a `redirect`. `host` has the conversation, if one was started.
    CutShort {
        draft: Option<Span>,
        host: Option<HostId>,
    },
    /// The conversation could not be continued.
    Unresumable {
        detail: Text,
    },
    Assembled {
        tree: Oid,
    },
    /// From an assembly, or from building a turn's base.
    Conflicted {
        conflicts: Vec<Conflict>,
    },
    Gated {
        finding: Finding,
    },
    Delivered {
        commit: Oid,
        pull_request_url: Option<Text>,
    },
    /// The target has moved, and the round merges onto its tip as `tree`.
    Carried {
        tip: Oid,
        tree: Oid,
    },
    /// The target has moved, and the round conflicts with its tip.
    Overtaken {
        tip: Oid,
        paths: Vec<RepoPath>,
    },
    Scribed,
    /// The preview has had its time.
    Previewed,
    RateLimited {
        pause: Pause,
        draft: Option<Span>,
    },
    /// The worker is shutting down.
    HandedBack {
        draft: Option<Span>,
    },
    Failed {
        failure: Failure,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    pub subtask: SubtaskNo,
    pub paths: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq)]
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
