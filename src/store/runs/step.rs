//! What the writer is given beside an input, and what it gives back.

use std::sync::Arc;

use crate::run::{Answer, Event, Pause, Refusal, Run};
use crate::store::queue::holds::Hold;
use crate::support::text::Text;
use crate::wire::{JobMessage, Receipt, Reply};

/// What commits together with a step, or not at all.
#[derive(Default)]
pub struct Attachments {
    /// The git objects of a job's result.
    pub pack: Vec<u8>,
    pub notes: Vec<Text>,
    pub receipt: Option<Receipt>,
}

impl Attachments {
    pub(super) fn is_empty(&self) -> bool {
        self.pack.is_empty() && self.notes.is_empty() && self.receipt.is_none()
    }
}

pub(crate) type StepResult = Result<Applied, NotApplied>;

pub struct Applied {
    pub answer: Answer,
    /// For the sender, if the input was a request.
    pub reply: Reply,
    /// After a claim, the run as it was committed.
    pub claimed_in: Option<Arc<Run>>,
    pub outbox: Outbox,
}

/// What is committed, and is now to be published.
#[derive(Default)]
pub struct Outbox {
    pub jobs: Vec<JobMessage>,
    pub events: Vec<Event>,
}

/// Why nothing was written.
#[derive(Debug)]
pub enum NotApplied {
    Refused(Refusal),
    /// The request has had this answer already.
    Repeated(Reply),
    /// The job that was to be claimed has to wait.
    Held(Hold),
    /// Its agent is waiting out a rate limit.
    Paused(Pause),
}
