//! The words in which a run's phase is shown and stored.

use crate::support::keyword::keywords;

keywords! {
    pub enum Stage {
        Prepare = "prepare",
        Turns = "turns",
        Assemble = "assemble",
        Gates = "gates",
        Steering = "steering",
        Review = "review",
        Merge = "merge",
        PullRequest = "pull_request",
        Scribe = "scribe",
        Done = "done",
    }
}

keywords! {
    pub enum PlanStatus {
        Dispatching = "dispatching",
        Assembling = "assembling",
        Steering = "assembly_steering",
        InReview = "in_review",
        InPullRequest = "in_pull_request",
        Complete = "assembly_complete",
        Declined = "assembly_declined",
        Stopped = "stopped",
    }
}

keywords! {
    pub enum RunStatus {
        InProgress = "in_progress",
        AwaitingReview = "awaiting_review",
        InPullRequest = "in_pull_request",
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
        BaseFailing = "base_failing",
        NoChanges = "no_changes",
        Question = "question",
        Dispute = "dispute",
        PushRejected = "push_rejected",
        PlanReview = "plan_review",
    }
}

impl PlanStatus {
    pub fn run_status(self) -> RunStatus {
        match self {
            Self::Dispatching | Self::Assembling | Self::Steering => RunStatus::InProgress,
            Self::InReview => RunStatus::AwaitingReview,
            Self::InPullRequest => RunStatus::InPullRequest,
            Self::Complete => RunStatus::Completed,
            Self::Declined => RunStatus::Declined,
            Self::Stopped => RunStatus::Stopped,
        }
    }
}

impl RunStatus {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::InProgress | Self::AwaitingReview | Self::InPullRequest)
    }
}
