//! All that can happen to a run, and what it answers.

use crate::plan::{Deliver, SubtaskId};
use crate::run::{
    Attempt, BatchNews, CommitId, DirectiveId, JobId, Notice, Outcome, Pause, RequestNews, RiskKind, RoundNo, Sender,
    Signal, Steer, Time, Usage,
};
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "the large one, `Finish`, is also the commonest")]
pub enum Input {
    Start,
    Signal {
        signal: Signal,
        sender: Sender,
    },
    Steer {
        steer: Steer,
        sender: Sender,
    },
    Review {
        review: CardDecision,
        sender: Sender,
    },
    /// A steering job. It is pure, so it needs no lease.
    Decide {
        job: JobId,
    },
    Claim {
        job: JobId,
    },
    /// Another job found this one's agent rate limited.
    Pause {
        job: JobId,
        pause: Pause,
    },
    /// The host that has the job's conversation is silent.
    HostSilent {
        job: JobId,
    },
    /// The attempt's lease ran out.
    Lose {
        attempt: Attempt,
    },
    /// The merge job is about to push this commit.
    Candidate {
        attempt: Attempt,
        commit: CommitId,
    },
    /// From the run that leads a batch, about the approval that was given at this time.
    Batch {
        approved_at: Time,
        news: BatchNews,
    },
    PullRequest(RequestNews),
    /// A person wants to try a round out. Default: the card's.
    StartPreview {
        round: Option<RoundNo>,
    },
    PreviewListens {
        attempt: Attempt,
        url: Text,
    },
    StopPreview,
    /// A running job has met something that a person should know of.
    Notice {
        attempt: Attempt,
        notice: Notice,
    },
    Finish {
        attempt: Attempt,
        outcome: Outcome,
        usage: Usage,
    },
}

/// A person's decision on the card.
#[derive(Clone, Debug, PartialEq)]
pub struct CardDecision {
    /// Default: the card's.
    pub round: Option<RoundNo>,
    pub choice: Choice,
}

/// `tree` is the hash of the tree that the person looked at, as they gave it.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Approve { tree: Text, accept_risks: Vec<RiskKind>, deliver: Option<Deliver> },
    Decline { tree: Option<Text>, feedback: Option<Text> },
    RequestChanges { tree: Option<Text>, feedback: Text, subtask_ids: Vec<SubtaskId>, target_files: Option<Vec<Text>> },
}

impl Choice {
    pub fn tree(&self) -> Option<&Text> {
        match self {
            Self::Approve { tree, .. } => Some(tree),
            Self::Decline { tree, .. } | Self::RequestChanges { tree, .. } => tree.as_ref(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Done,
    Directive(DirectiveId),
    Claimed(Attempt),
    /// The input was late or repeated, and changed nothing.
    Ignored,
}
