//! A run's timeline. These shapes are published, so they are part of the public contract.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{AgentName, Branch, GateKind, GateName, Identity, SubtaskId, SubtaskPlan};
use crate::run::{
    CardReason, ChildRunId, CommitId, DirectiveId, DirectiveStatus, Evidence, ExperimentKind, FailureReason,
    FeedbackEntry, Notice, Observation, PreviewStatus, RepoPath, RiskKind, RoundNo, RunId, Severity, Source, Time,
    TreeId, Verb, Verdict,
};
use crate::support::keyword::keywords;
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub run_id: RunId,
    /// Counts from 1 in each run, with no gaps.
    pub sequence: u64,
    pub timestamp: Time,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "payload", rename_all_fields = "camelCase")]
pub enum EventKind {
    #[serde(rename = "coordinator.started")]
    Started { goal: Text, repo: String, target: Option<Branch>, labels: BTreeMap<Text, Text> },
    #[serde(rename = "subtask.dispatched")]
    Dispatched(TurnRef),
    #[serde(rename = "subtask.running")]
    Running(TurnRef),
    #[serde(rename = "subtask.assemble_ready")]
    AssembleReady(TurnEnded),
    #[serde(rename = "subtask.completed")]
    Completed(TurnEnded),
    #[serde(rename = "subtask.question")]
    Asked {
        #[serde(flatten)]
        turn: TurnRef,
        question: Text,
    },
    #[serde(rename = "subtask.dispute")]
    Disputed {
        #[serde(flatten)]
        turn: TurnRef,
        dispute: Text,
        /// The reviewers' findings that are judged again. Empty if the turn had none.
        findings: Vec<DirectiveId>,
    },
    /// A person's commit has become the subtask's work, or could not.
    #[serde(rename = "subtask.pushed")]
    Pushed { subtask_id: SubtaskId, author: Identity, error: Option<Text> },
    #[serde(rename = "coordinator.plan_drafted")]
    PlanDrafted { subtasks: Vec<SubtaskPlan> },
    #[serde(rename = "subtask.paused")]
    Paused {
        #[serde(flatten)]
        turn: TurnRef,
        reason: Text,
        until: Time,
    },
    #[serde(rename = "subtask.failed")]
    SubtaskFailed(TurnRef),
    #[serde(rename = "run.failed")]
    TurnFailed {
        #[serde(flatten)]
        turn: TurnRef,
        reason: FailureReason,
        evidence: Evidence,
    },
    #[serde(rename = "run.cancelled")]
    TurnCancelled {
        #[serde(flatten)]
        turn: TurnRef,
        reason: CancelReason,
        evidence: Option<Evidence>,
    },
    #[serde(rename = "coordinator.assembly_started")]
    AssemblyStarted { round: RoundNo, integration_branch: String, included_subtask_ids: Vec<SubtaskId> },
    #[serde(rename = "coordinator.assembly_gate_completed")]
    GateCompleted {
        gate: GateName,
        gate_kind: GateKind,
        round: RoundNo,
        tree_hash: TreeId,
        verdict: Verdict,
        flaky: bool,
    },
    #[serde(rename = "coordinator.assembly_experiment_completed")]
    ExperimentCompleted {
        gate: GateName,
        round: RoundNo,
        experiment: ExperimentKind,
        /// For `subset` and `narrowed`: the work that was in it.
        subtask_ids: Vec<SubtaskId>,
        observed: Observation,
    },
    #[serde(rename = "coordinator.assembly_blame_resolved")]
    BlameResolved {
        gate: GateName,
        subtask_ids: Vec<SubtaskId>,
        /// How many further runs of the gate it rests on.
        experiments: usize,
        evidence: Text,
    },
    #[serde(rename = "run.rai_error")]
    RaiError { reason: RaiErrorReason },
    #[serde(rename = "coordinator.steering_received")]
    SteeringReceived {
        directive_id: DirectiveId,
        source: Source,
        severity: Severity,
        target_scope: TargetScope,
        feedback: Text,
        tree_hash: Option<Text>,
    },
    #[serde(rename = "coordinator.assembly_implicated_scope_fallback")]
    ScopeFallback {
        work_plan_id: RunId,
        source: Source,
        reviewer: Text,
        reason: FallbackReason,
        /// Why experiments did not narrow the scope, if any were run.
        #[serde(skip_serializing_if = "Option::is_none")]
        evidence: Option<Text>,
        named_files: Vec<Text>,
        touched_files: Vec<RepoPath>,
        contributor_ids: Vec<SubtaskId>,
    },
    #[serde(rename = "coordinator.steering_decision")]
    Decision(Decision),
    #[serde(rename = "coordinator.assembly_changes_requested")]
    ChangesRequested {
        work_plan_id: RunId,
        implicated_subtask_ids: Vec<SubtaskId>,
        dependent_subtask_ids: Vec<SubtaskId>,
        redispatch_subtask_ids: Vec<SubtaskId>,
        redispatched_subtask_ids: Vec<SubtaskId>,
        feedback: Text,
    },
    #[serde(rename = "coordinator.assembly_review_requested")]
    ReviewRequested {
        /// Always `human-review`.
        gate_kind: Source,
        reason: CardReason,
        detail: Text,
        tree_hash: Option<TreeId>,
        integration_branch: String,
        included_subtask_ids: Vec<SubtaskId>,
        accumulated_feedback: Vec<FeedbackEntry>,
    },
    #[serde(rename = "coordinator.preview")]
    Preview { round: RoundNo, status: PreviewStatus, url: Option<Text>, reason: Option<Text> },
    #[serde(rename = "coordinator.notice")]
    Notice(Notice),
    #[serde(rename = "coordinator.steering")]
    Steering {
        directive_id: DirectiveId,
        kind: SteeringKind,
        status: DirectiveStatus,
        source: Source,
        sender: Text,
        note: Text,
        /// The subtasks that it names, if any.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        subtask_ids: Vec<SubtaskId>,
        /// For `dismiss`.
        #[serde(skip_serializing_if = "Option::is_none")]
        finding: Option<DirectiveId>,
        #[serde(skip_serializing_if = "Option::is_none")]
        human_review_round_trip: Option<u32>,
    },
    #[serde(rename = "coordinator.assembly_review_approved")]
    Approved { reviewer: Text, tree_hash: TreeId, round: RoundNo, accepted_risks: Vec<RiskKind> },
    #[serde(rename = "coordinator.assembly_declined")]
    Declined { reviewer: Text, tree_hash: Option<TreeId>, feedback: Option<Text> },
    #[serde(rename = "coordinator.assembly_merge_started")]
    MergeStarted { tree_hash: TreeId, reason: DeliveryReason },
    /// A gate has run on this run's work, with that of the runs behind it in the merge queue.
    #[serde(rename = "coordinator.batch_checked")]
    BatchChecked {
        gate: GateName,
        /// This one included.
        runs: u32,
        /// Only the tests that had failed were run.
        narrowed: bool,
        passed: bool,
    },
    /// The run's work has passed the gates in another's batch, and is about to land with it.
    #[serde(rename = "coordinator.batch_joined")]
    BatchJoined { lead_run_id: RunId },
    /// The approved work is in the pull request, and the run waits on that.
    #[serde(rename = "coordinator.in_pull_request")]
    InPullRequest { number: u32, url: Text, commit_hash: CommitId },
    #[serde(rename = "coordinator.assembly_merge_completed")]
    MergeCompleted { commit_hash: CommitId },
    #[serde(rename = "coordinator.assembly_merge_failed")]
    MergeFailed { reason: Text },
    #[serde(rename = "coordinator.assembly_scribe_completed")]
    ScribeCompleted {
        commit_hash: Option<CommitId>,
        /// Why no notes were written, if the scribe failed.
        reason: Option<Text>,
    },
    #[serde(rename = "coordinator.assembly_completed")]
    RunCompleted { commit_hash: Option<CommitId> },
    #[serde(rename = "coordinator.stopped")]
    Stopped { reason: Text },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnRef {
    pub subtask_id: SubtaskId,
    pub child_run_id: ChildRunId,
    pub assigned_agent: AgentName,
    pub turn: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnEnded {
    #[serde(flatten)]
    pub turn: TurnRef,
    pub files_changed: usize,
    pub cost_usd: Option<f64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum TargetScope {
    Run,
    Subtasks { subtask_ids: Vec<SubtaskId> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub directive_ids: Vec<DirectiveId>,
    pub decision: Direction,
    /// Starts with its keyword.
    pub rationale: String,
    pub subtask_ids: Vec<SubtaskId>,
    /// The plan's iterations, with this decision's charge.
    pub attempt: u32,
    pub disposition: Disposition,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalation: Option<Escalation>,
    pub rotations: Vec<Rotation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rotation {
    pub subtask_id: SubtaskId,
    pub rotated_from: AgentName,
    pub rotated_to: AgentName,
    pub locked_out_roster: Vec<AgentName>,
}

keywords! {
    pub enum Direction {
        Advisory = "advisory",
        Proceed = "proceed",
        InPlaceSteer = "in_place_steer",
        DispatchFresh = "dispatch_fresh",
    }
}

keywords! {
    pub enum Disposition {
        Rejection = "rejection",
        Guidance = "guidance",
    }
}

keywords! {
    pub enum Escalation {
        HumanReview = "human_review",
    }
}

keywords! {
    pub enum FallbackReason {
        NoTargetFiles = "no_target_files_field",
        MatchedNothing = "target_files_matched_nothing",
    }
}

keywords! {
    pub enum CancelReason {
        Redirected = "redirected",
        Stopped = "stopped",
        /// A card is about to open, and the turn had not started.
        Halted = "halted",
        /// A person has dropped it, or what it was to work on or from.
        PlanChanged = "plan_changed",
        BaseConflict = "base_conflict",
        /// The work that it depends on breaks `setup`.
        SetupBroken = "setup_broken",
        /// The base commit is gone from the repository.
        BaseRewritten = "base_rewritten",
        Unresumable = "in_place_unresumable",
    }
}

keywords! {
    pub enum DeliveryReason {
        Approved = "approved",
        Retried = "retried",
    }
}

keywords! {
    pub enum RaiErrorReason {
        Unparseable = "unparseable_after_reask",
    }
}

keywords! {
    /// An operator's verb, or a request for changes.
    pub enum SteeringKind {
        Send = "send",
        Amend = "amend",
        Redirect = "redirect",
        Retry = "retry",
        Stop = "stop",
        Answer = "answer",
        Add = "add",
        Drop = "drop",
        Dismiss = "dismiss",
        Push = "push",
        Start = "start",
        RequestChanges = "request-changes",
    }
}

impl From<Verb> for SteeringKind {
    fn from(verb: Verb) -> Self {
        match verb {
            Verb::Send => Self::Send,
            Verb::Amend => Self::Amend,
            Verb::Redirect => Self::Redirect,
            Verb::Retry => Self::Retry,
            Verb::Stop => Self::Stop,
            Verb::Answer => Self::Answer,
            Verb::Add => Self::Add,
            Verb::Drop => Self::Drop,
            Verb::Dismiss => Self::Dismiss,
            Verb::Push => Self::Push,
            Verb::Start => Self::Start,
        }
    }
}

impl EventKind {
    /// No event follows one of these.
    pub fn ends_the_run(&self) -> bool {
        matches!(self, Self::RunCompleted { .. } | Self::Declined { .. } | Self::Stopped { .. })
    }
}
