//! The pure core: every rule of the loop, as one function from a run and an input to a changed run and its events.
//!
//! Nothing here knows a database, a broker, git, a clock or a random number. Start reading at [`step`].

mod blame;
mod conversation;
mod delivery;
mod gating;
mod jobs;
mod model;
mod review;
mod scheduling;
mod steering;
mod step;
mod transition;
pub mod view;

pub use self::blame::experiment::{Experiment, ExperimentKind, Observation, Variation};
pub use self::conversation::questions::Question;
pub use self::delivery::batch::{Batch, BatchNews, MOST_IN_A_BATCH, Member, Queueing};
pub use self::delivery::pull_request::{
    BranchMove, FailedCheck, OpenThread, PullRequest, Remark, RequestNews, Sighting,
};
pub use self::gating::base::BaseCheck;
pub use self::gating::check::{Check, CheckReason, Finding, GateResult, Ground, Verdict};
pub use self::gating::protect::Protection;
pub use self::gating::report::{
    FailureMark, MOST_FAILURES, MOST_WATCHED, Runner, Selector, Test, TestFailure, TestReport, TestStatus,
};
pub use self::jobs::job::{ApplySpec, AssembleSpec, Attempt, Job, JobSpec, JobStatus, Lane, Pause, TurnSpec};
pub use self::jobs::outcome::{
    Conflict, Evidence, Failure, FailureReason, LockReport, MergeResult, Outcome, Prepared, Saved, TurnResult,
};
pub use self::jobs::task::{Claimed, Preparation, Task};
pub use self::model::directive::{Directive, DirectiveKind, DirectiveStatus, Severity, Source, Verb};
pub use self::model::event::{
    CancelReason, Decision, DeliveryReason, Direction, Disposition, Escalation, Event, EventKind, FallbackReason,
    RaiErrorReason, Rotation, SteeringKind, TargetScope, TurnEnded, TurnRef,
};
pub use self::model::ids::{
    BlobId, ChildRunId, CommitId, DirectiveId, GateNo, HostId, JobId, RepoPath, RoundNo, RunId, SubtaskNo, TreeId,
};
pub use self::model::input::{Answer, CardDecision, Choice, Input};
pub use self::model::phase::{Approval, Card, Delivered, Halt, Phase};
pub use self::model::refusal::{Refusal, RefusalKind};
pub use self::model::request::{Review, Signal};
pub use self::model::round::Round;
pub use self::model::rows::{RowId, Rows};
pub use self::model::sender::{Sender, SenderKind};
pub use self::model::state::{Run, RunState, Time};
pub use self::model::status::{CardReason, PlanStatus, RunStatus, Stage};
pub use self::model::steer::{MOST_PUSHED_COMMITS, OwnCommit, Patch, Steer};
pub use self::model::subtask::{
    Conversation, Discarded, FileChange, Layer, Pushed, Side, Span, Subtask, SubtaskStatus, Undone, Work,
};
pub use self::model::usage::{Cost, Usage};
pub use self::review::notice::{MOST_NOTICES, Notice, NoticeKind};
pub use self::review::preview::{PreviewState, PreviewStatus};
pub use self::review::risks::{Risk, RiskKind};
pub use self::steering::feedback::{Feedback, FeedbackEntry};
pub use self::steering::hints::{WORKSPACE, match_hints};
pub use self::step::{Stepped, step};
