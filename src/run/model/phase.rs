//! Where a run stands. Each phase owns what exists only in it; `transition` enters them.

use crate::plan::Deliver;
use crate::run::{
    CardReason, CommitId, GateResult, PlanStatus, Queueing, RiskKind, RoundNo, RunState, RunStatus, Stage, Time, TreeId,
};
use crate::support::text::Text;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Phase {
    /// The base commit is being resolved, and the configuration frozen.
    #[default]
    Prepare,
    Turns {
        /// A card that opens once the running turns have ended. No new one starts.
        halt: Option<Halt>,
    },
    Assemble,
    Gates,
    /// Directives are stored, and await a steering job.
    Steering,
    Review(Card),
    Merge(Approval),
    /// At a card, with an approval that `retry` takes up again.
    MergeBlocked(Card, Approval),
    /// It waits on its pull request, and has no job.
    InPullRequest,
    Scribe(Delivered),
    Completed(Delivered),
    Declined,
    Stopped,
    /// Its stored rows cannot be read, so the run lacks its configuration, work, rounds and jobs. Never stored.
    Unreadable {
        cause: Text,
        stage: Stage,
        plan_status: PlanStatus,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Card {
    pub reason: CardReason,
    pub detail: Text,
    pub opened_at: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Halt {
    pub reason: CardReason,
    pub detail: Text,
}

/// An approval on its way to the repository.
#[derive(Clone, Debug, PartialEq)]
pub struct Approval {
    pub round: RoundNo,
    pub accepted_risks: Vec<RiskKind>,
    pub deliver: Deliver,
    pub started_at: Time,
    /// What is to land: the approved round, or that round carried onto a target that has moved.
    pub base: CommitId,
    pub tree: TreeId,
    /// How often the target has moved during this delivery, other than by the merge queue.
    pub moves: u32,
    /// Each is recorded before it is pushed, so a target that contains one has been delivered to.
    pub candidates: Vec<CommitId>,
    /// The `build-test` results on a carried tree.
    pub checks: Vec<GateResult>,
    pub queueing: Queueing,
}

/// An approval that has reached the repository.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivered {
    pub approval: Approval,
    pub commit: CommitId,
    pub pull_request_url: Option<Text>,
}

impl Phase {
    fn words(&self) -> (PlanStatus, Stage) {
        match *self {
            Self::Prepare => (PlanStatus::Dispatching, Stage::Prepare),
            Self::Turns { .. } => (PlanStatus::Dispatching, Stage::Turns),
            Self::Assemble => (PlanStatus::Assembling, Stage::Assemble),
            Self::Gates => (PlanStatus::Assembling, Stage::Gates),
            Self::Steering => (PlanStatus::Steering, Stage::Steering),
            Self::Review(_) | Self::MergeBlocked(..) => (PlanStatus::InReview, Stage::Review),
            Self::Merge(_) => (PlanStatus::Assembling, Stage::Merge),
            Self::InPullRequest => (PlanStatus::InPullRequest, Stage::PullRequest),
            Self::Scribe(_) => (PlanStatus::Assembling, Stage::Scribe),
            Self::Completed(_) => (PlanStatus::Complete, Stage::Done),
            Self::Declined => (PlanStatus::Declined, Stage::Done),
            Self::Stopped => (PlanStatus::Stopped, Stage::Done),
            Self::Unreadable { plan_status, stage, .. } => (plan_status, stage),
        }
    }
}

impl RunState {
    pub fn stage(&self) -> Stage {
        self.phase.words().1
    }

    pub fn plan_status(&self) -> PlanStatus {
        self.phase.words().0
    }

    pub fn status(&self) -> RunStatus {
        self.plan_status().run_status()
    }

    pub fn halt(&self) -> Option<&Halt> {
        if let Phase::Turns { halt } = &self.phase { halt.as_ref() } else { None }
    }

    pub fn card(&self) -> Option<&Card> {
        if let Phase::Review(card) | Phase::MergeBlocked(card, _) = &self.phase { Some(card) } else { None }
    }

    /// Whether it is on its way, blocked or delivered.
    pub fn approval(&self) -> Option<&Approval> {
        match &self.phase {
            Phase::Merge(approval) | Phase::MergeBlocked(_, approval) => Some(approval),
            _ => self.delivered().map(|delivered| &delivered.approval),
        }
    }

    pub fn delivered(&self) -> Option<&Delivered> {
        if let Phase::Scribe(delivered) | Phase::Completed(delivered) = &self.phase { Some(delivered) } else { None }
    }

    pub fn pull_request_url(&self) -> Option<&Text> {
        self.pull_request.as_ref().map(|request| &request.url).or_else(|| self.delivered()?.pull_request_url.as_ref())
    }

    /// Since when the run has been on its way onto the target, if it is.
    pub fn landing_since(&self) -> Option<Time> {
        match &self.phase {
            Phase::Merge(approval) if approval.deliver == Deliver::Merge => Some(approval.started_at),
            _ => None,
        }
    }

    /// Why the run cannot be read, if it cannot.
    pub fn unreadable_cause(&self) -> Option<&Text> {
        if let Phase::Unreadable { cause, .. } = &self.phase { Some(cause) } else { None }
    }
}
