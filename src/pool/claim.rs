//! From a job's message to a claim. The message is only a hint: the stored job decides.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Mutex;
use uuid::Uuid;

use super::{LaneSettings, Pool};
use crate::run::{Answer, Attempt, Input, Job, JobStatus, Lane, Run, RunId, Task};
use crate::store::{Applied, Attachments, Hold, NotApplied};
use crate::wire::JobMessage;

/// A run with more jobs than this in one queue takes turns with the other runs there.
const CROWD: usize = 8;

/// The run that last had its turn in one lane of this worker.
#[derive(Default)]
pub(super) struct LastServed(Mutex<Uuid>);

/// What a worker must know of a job before it claims it.
struct Offer {
    message: JobMessage,
    is_served: bool,
    is_crowded: bool,
}

impl Pool {
    /// Claims the message's job or, if that run crowds the queue and it is another's turn, that one's.
    ///
    /// A queue is first in, first out, so the message that gives way goes to the back. The other job's own message
    /// stays where it is, and does nothing when it is reached.
    pub(super) async fn claim_fairly(
        &self,
        message: JobMessage,
        settings: &LaneSettings,
        last_served: &LastServed,
    ) -> Result<Option<(Arc<Run>, Attempt, Task)>> {
        let Some(offer) = self.look_at(message, settings).await? else { return Ok(None) };
        if offer.is_crowded
            && let Some(other) = self.next_in_turn(settings.lane, last_served).await?
            && other.run_id != offer.message.run_id
            && let Some(other) = self.look_at(other, settings).await?
            && let Some(claim) = self.claim(&other).await?
        {
            self.jobs.post(vec![offer.message]);
            return Ok(Some(claim));
        }
        self.claim(&offer).await
    }

    async fn next_in_turn(&self, lane: Lane, last_served: &LastServed) -> Result<Option<JobMessage>> {
        let mut last = last_served.0.lock().await;
        let next = self.store.next_runs_job(lane, RunId(*last)).await?;
        *last = next.as_ref().map_or(*last, |job| job.run_id.0);
        Ok(next)
    }

    /// None if the job is not this worker's to do now.
    async fn look_at(&self, message: JobMessage, settings: &LaneSettings) -> Result<Option<Offer>> {
        let look = |run: &Run| {
            let is_for_here = |job: &&Job| {
                let host = job.turn().and_then(|turn| turn.resume_on);
                job.spec.lane() == settings.lane && host.is_none_or(|host| Some(host) == settings.host)
            };
            run.claimable(message.job, chrono::Utc::now()).filter(is_for_here)?;
            let mut queued = run.jobs.values().rev().filter(|job| job.status == JobStatus::Queued).filter(is_for_here);
            Some(Offer {
                message: JobMessage::new(run, message.job),
                is_served: (settings.serves)(&run.repo),
                is_crowded: queued.nth(CROWD).is_some(),
            })
        };
        self.store.patiently(|| self.store.find(message.run_id, look)).await
    }

    async fn claim(&self, offer: &Offer) -> Result<Option<(Arc<Run>, Attempt, Task)>> {
        let (store, JobMessage { run_id, job, .. }) = (&self.store, offer.message.clone());
        if !offer.is_served {
            return store.hold(run_id, job, Hold::RepoNotAllowed).await.map(|()| None);
        }
        match self.apply(run_id, &Input::Claim { job }, &Attachments::default()).await? {
            Ok(Applied { answer: Answer::Claimed(attempt), claimed_in: Some(run), .. }) => {
                Ok(run.task(job).map(|task| (run, attempt, task)))
            }
            Err(NotApplied::Held(hold)) => store.hold(run_id, job, hold).await.map(|()| None),
            Err(NotApplied::Paused(pause)) => self.tell(run_id, Input::Pause { job, pause }).await.map(|_| None),
            Ok(_) | Err(NotApplied::Refused(_) | NotApplied::Repeated(_)) => Ok(None),
        }
    }
}
