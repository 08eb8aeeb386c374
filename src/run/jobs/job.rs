//! The work that a run hands to workers.

use std::sync::Arc;

use crate::plan::{Agent, AgentName};
use crate::run::{
    BaseCheck, Check, ChildRunId, CommitId, DirectiveId, HostId, JobId, Layer, RoundNo, Run, SubtaskNo, Time, TreeId,
    Usage,
};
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

#[derive(Clone, Debug, PartialEq)]
pub enum JobSpec {
    /// Resolve the base commit and freeze the configuration.
    Prepare,
    /// Have an agent draft the subtasks.
    Draft,
    Turn(TurnSpec),
    Apply(ApplySpec),
    Assemble(AssembleSpec),
    Check(Check),
    Base(BaseCheck),
    Steer,
    Merge,
    Scribe,
    Preview {
        round: RoundNo,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct TurnSpec {
    pub subtask: SubtaskNo,
    pub turn: u32,
    pub agent: AgentName,
    pub child_run: ChildRunId,
    /// The host that has the conversation, when the turn continues one.
    pub resume_on: Option<HostId>,
    /// The run's base commit.
    pub root: CommitId,
    /// The subtask's base is `layers` merged onto this tree, or onto `root` if there is none.
    pub start: Option<TreeId>,
    pub layers: Vec<Layer>,
    pub built_on: Vec<TreeId>,
    pub consumes: Vec<DirectiveId>,
}

/// Make a person's commit its subtask's work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ApplySpec {
    pub subtask: SubtaskNo,
    pub root: CommitId,
    /// The tree that the commit was made on.
    pub onto: TreeId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AssembleSpec {
    pub base: CommitId,
    pub layers: Vec<Layer>,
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

    /// The run does not wait for it.
    pub fn stands_aside(&self) -> bool {
        matches!(*self.spec, JobSpec::Preview { .. } | JobSpec::Base(_))
    }

    /// The one whose work it makes.
    pub fn subtask(&self) -> Option<SubtaskNo> {
        match *self.spec {
            JobSpec::Turn(TurnSpec { subtask, .. }) | JobSpec::Apply(ApplySpec { subtask, .. }) => Some(subtask),
            _ => None,
        }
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
            Self::Turn(_) | Self::Draft => Lane::Turn,
            Self::Prepare | Self::Apply(_) | Self::Assemble(_) => Lane::Assemble,
            Self::Check(_) | Self::Base(_) | Self::Scribe => Lane::Gate,
            Self::Steer => Lane::Steer,
            Self::Merge => Lane::Merge,
            Self::Preview { .. } => Lane::Preview,
        }
    }

    /// The agent that the job runs, if it runs one.
    pub fn agent<'a>(&'a self, run: &'a Run) -> Option<&'a AgentName> {
        match self {
            Self::Turn(turn) => Some(&turn.agent),
            Self::Check(check) => run.gate(check.gate).agent.as_ref(),
            Self::Scribe => run.config.scribe.agent.as_ref(),
            Self::Draft => run.config.planner().map(|agent| &agent.name),
            Self::Prepare
            | Self::Apply(_)
            | Self::Assemble(_)
            | Self::Base(_)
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
            Self::Turn(turn) => run.definition(turn.subtask).id.as_str(),
            Self::Check(check) => run.gate(check.gate).name.as_str(),
            Self::Apply(commit) => run.definition(commit.subtask).id.as_str(),
            Self::Draft => "plan",
            Self::Base(_) => "base",
            Self::Prepare => "prepare",
            Self::Assemble(_) => "assemble",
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
