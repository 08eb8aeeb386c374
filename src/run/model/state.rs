//! A run, and the part of it that is one row: where it stands.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::rows::{RowId, Rows, Scratch};
use crate::plan::{Branch, Config, Deliver, Gate, Plan, RepoAddress, SubtaskId, SubtaskPlan};
use crate::run::scheduling::standings::Standings;
use crate::run::*;
use crate::support::keyword::keywords;
use crate::support::text::Text;

pub type Time = DateTime<Utc>;

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: RunId,
    pub repo: RepoAddress,
    pub plan: Arc<Plan>,
    /// None for a run from 0.1.0, which did not record it.
    pub submitter: Option<Sender>,
    /// Why its stored rows cannot be read, if they cannot. It then lacks its configuration, work, rounds and jobs.
    pub damage: Option<Text>,
    /// Empty until the base commit is known.
    pub config: Arc<Config>,
    pub state: RunState,
    pub subtasks: Rows<SubtaskNo, Subtask>,
    pub directives: Rows<DirectiveId, Directive>,
    pub rounds: Rows<RoundNo, Round>,
    pub jobs: Rows<JobId, Job>,
    pub(crate) standings: Scratch<Standings>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunState {
    pub stage: Stage,
    pub ending: Option<Ending>,
    pub target: Option<Branch>,
    /// The commit that the work is built on.
    pub base: Option<Oid>,
    /// The newest round, or the one that was approved.
    pub round: Option<RoundNo>,
    pub steering_iterations: u32,
    pub human_review_round_trips: u32,
    pub card: Option<Card>,
    /// A card that opens once the running jobs have ended.
    pub halt: Option<Halt>,
    pub usage: Usage,
    /// What had been spent when a person last granted more.
    pub cost_forgiven: Cost,
    pub delivery: Option<Approval>,
    pub merged_commit: Option<Oid>,
    pub pull_request_url: Option<Text>,
    pub preview: Option<PreviewState>,
    pub last_sequence: u64,
    pub created_at: Time,
}

keywords! {
    #[derive(Default)]
    pub enum Stage {
        #[default]
        Prepare = "prepare",
        Turns = "turns",
        Assemble = "assemble",
        Gates = "gates",
        Steering = "steering",
        Review = "review",
        Merge = "merge",
        Scribe = "scribe",
        Done = "done",
    }
}

keywords! {
    pub enum Ending {
        Completed = "completed",
        Declined = "declined",
        Stopped = "stopped",
    }
}

keywords! {
    pub enum PlanStatus {
        Dispatching = "dispatching",
        Assembling = "assembling",
        Steering = "assembly_steering",
        InReview = "in_review",
        Complete = "assembly_complete",
        Declined = "assembly_declined",
        Stopped = "stopped",
    }
}

keywords! {
    pub enum RunStatus {
        InProgress = "in_progress",
        AwaitingReview = "awaiting_review",
        Completed = "completed",
        Declined = "declined",
        Stopped = "stopped",
    }
}

keywords! {
    /// Why a card opened.
    pub enum CardReason {
        GatesPassed = "gates_passed",
        BudgetExhausted = "steering_budget_exhausted",
        LockoutNoContext = "lockout_no_context",
        RaiRed = "rai_red",
        BlockingFeedback = "blocking_feedback",
        StaleFeedback = "stale_feedback",
        TurnFailed = "turn_failed",
        GateError = "gate_error",
        SetupFailed = "setup_failed",
        MergeBlocked = "merge_blocked",
        CostLimit = "cost_limit",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Card {
    pub reason: CardReason,
    pub detail: Text,
    pub opened_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Halt {
    pub reason: CardReason,
    pub detail: Text,
}

/// An approval on its way to the repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub round: RoundNo,
    pub accepted_risks: Vec<RiskKind>,
    pub deliver: Deliver,
    pub started_at: Time,
    /// What is to land: the approved round, or that round carried onto a target that has moved.
    pub base: Oid,
    pub tree: Oid,
    /// How often the target has moved during this delivery.
    pub moves: u32,
    /// Each is recorded before it is pushed, so a target that contains one has been delivered to.
    pub candidates: Vec<Oid>,
    /// The `build-test` results on a carried tree.
    pub checks: Vec<GateResult>,
}

impl RunState {
    pub fn plan_status(&self) -> PlanStatus {
        match (self.stage, self.ending) {
            (Stage::Prepare | Stage::Turns, _) => PlanStatus::Dispatching,
            (Stage::Assemble | Stage::Gates | Stage::Merge | Stage::Scribe, _) => PlanStatus::Assembling,
            (Stage::Steering, _) => PlanStatus::Steering,
            (Stage::Review, _) => PlanStatus::InReview,
            (Stage::Done, Some(Ending::Completed)) => PlanStatus::Complete,
            (Stage::Done, Some(Ending::Declined)) => PlanStatus::Declined,
            (Stage::Done, Some(Ending::Stopped) | None) => PlanStatus::Stopped,
        }
    }

    /// Since when the run has been on its way onto the target, if it is.
    pub fn landing_since(&self) -> Option<Time> {
        let landing = |approval: &&Approval| self.stage == Stage::Merge && approval.deliver == Deliver::Merge;
        self.delivery.as_ref().filter(landing).map(|approval| approval.started_at)
    }

    pub fn status(&self) -> RunStatus {
        match self.plan_status() {
            PlanStatus::Dispatching | PlanStatus::Assembling | PlanStatus::Steering => RunStatus::InProgress,
            PlanStatus::InReview => RunStatus::AwaitingReview,
            PlanStatus::Complete => RunStatus::Completed,
            PlanStatus::Declined => RunStatus::Declined,
            PlanStatus::Stopped => RunStatus::Stopped,
        }
    }
}

impl Run {
    /// A run with no rows yet: for `Input::Start`, or for the store to fill.
    pub fn blank(id: RunId, repo: RepoAddress, plan: Plan) -> Self {
        Self {
            id,
            repo,
            plan: Arc::new(plan),
            submitter: None,
            damage: None,
            config: Arc::default(),
            state: RunState::default(),
            subtasks: Rows::default(),
            directives: Rows::default(),
            rounds: Rows::default(),
            jobs: Rows::default(),
            standings: Scratch::default(),
        }
    }

    pub fn planned(&self, subtask: SubtaskNo) -> &SubtaskPlan {
        &self.plan.subtasks[subtask.index()]
    }

    pub fn subtask_ids<'a>(&self, subtasks: impl IntoIterator<Item = &'a SubtaskNo>) -> Vec<SubtaskId> {
        subtasks.into_iter().map(|&subtask| self.planned(subtask).id.clone()).collect()
    }

    pub fn gate(&self, gate: GateNo) -> &Gate {
        &self.config.gates[gate.index()]
    }

    pub fn gates(&self) -> impl Iterator<Item = (GateNo, &Gate)> {
        self.config.gates.iter().enumerate().map(|(index, gate)| (GateNo::from_index(index), gate))
    }

    pub fn round(&self) -> Option<&Round> {
        self.state.round.map(|number| &self.rounds[number])
    }

    pub fn tree(&self) -> Option<Oid> {
        self.round().map(|round| round.tree)
    }

    /// The round on which a person last asked for changes.
    pub fn last_looked(&self) -> Option<RoundNo> {
        let request = self.directives.values().rfind(|it| it.is_request_for_changes() && it.tree_hash.is_some());
        request.map(|request| request.round)
    }

    /// Those that will move the run, which a preview does not.
    pub fn open_jobs(&self) -> Vec<JobId> {
        self.jobs.ids_where(|job| job.is_open() && !job.is_preview())
    }

    /// What to tell people of a run that cannot be read.
    pub fn trouble(&self) -> Option<Text> {
        let (cause, id) = (self.damage.as_ref()?, self.id.short());
        Some(format!("this run cannot be read ({cause}); mend that in Postgres, or `reconvene steer {id} stop`").into())
    }

    /// Accepts the last step's changes as stored.
    pub fn mark_saved(&mut self) {
        self.subtasks.mark_saved();
        self.directives.mark_saved();
        self.rounds.mark_saved();
        self.jobs.mark_saved();
    }

    /// Takes back a step that could not be stored. `state` and `config` are those from before it.
    pub fn undo(&mut self, state: RunState, config: Arc<Config>) {
        self.state = state;
        self.config = config;
        self.subtasks.undo();
        self.directives.undo();
        self.rounds.undo();
        self.jobs.undo();
    }
}
