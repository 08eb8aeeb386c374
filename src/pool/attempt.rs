//! One attempt at one job: keep its lease and its log, and report its result.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::claim::LastServed;
use super::{LaneSettings, Pool};
use crate::plan::Agent;
use crate::run::{Attempt, Failure, FailureReason, Input, Job, Outcome, Run, RunId, Task, TurnResult, Usage};
use crate::sandbox::Notices;
use crate::store::{Attachments, Heartbeat};
use crate::support::output::Log;
use crate::support::text::Text;
use crate::wire::JobMessage;

pub type JobBody = Arc<dyn Fn(Claim) -> BoxFuture<'static, Result<Report>> + Send + Sync>;

/// A job that this worker holds.
pub struct Claim {
    /// The run as it was when the job was claimed.
    pub run: Arc<Run>,
    pub attempt: Attempt,
    pub task: Task,
    /// Cancelled when the job should end now and report what it has as `HandedBack` or `CutShort`.
    pub stop: CancellationToken,
    /// Cancelled as well when the cause is a `redirect`.
    pub redirected: CancellationToken,
    pub log: Log,
    pub notices: Notices,
}

impl Claim {
    pub fn job(&self) -> &Job {
        &self.run.jobs[self.attempt.job]
    }

    /// The agent that the job runs.
    pub fn agent(&self) -> Result<&Agent> {
        let agent = self.job().spec.agent(&self.run).and_then(|name| self.run.config.agent(name));
        agent.context("the job's agent is not on the roster")
    }
}

pub struct Report {
    pub outcome: Outcome,
    pub usage: Usage,
    pub pack: Vec<u8>,
    pub notes: Vec<Text>,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, usage: Usage::default(), pack: Vec::new(), notes: Vec::new() }
    }
}

impl From<Failure> for Report {
    fn from(failure: Failure) -> Self {
        Outcome::Failed { failure }.into()
    }
}

/// A job's error when the fault is this worker's alone. The job counts as lost, and runs again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WorkerFault(pub &'static str);

fn worker_error(error: &anyhow::Error) -> Report {
    Failure::new(FailureReason::WorkerError, error).into()
}

impl Pool {
    /// `vacated` is cancelled once the job's body has ended, since storing its result takes no slot.
    pub(super) async fn attempt(
        &self,
        message: JobMessage,
        settings: &LaneSettings,
        last_served: &LastServed,
        vacated: &CancellationToken,
    ) -> Result<()> {
        let Some((run, attempt, task)) = self.claim_fairly(message, settings, last_served).await? else {
            return Ok(());
        };
        let (run_id, spec) = (run.id, Arc::clone(&run.jobs[attempt.job].spec));
        let span = tracing::info_span!("job", run = %run.id, job = %attempt.job, attempt = attempt.number, subject = spec.subject(&run));
        let others_may_wait = spec.limited_agent(&run).is_some() || run.state.landing_since().is_some();
        let (stop, redirected, log) = (self.handing_back.child_token(), CancellationToken::new(), Log::default());
        let notices = Notices::default();
        let claim = Claim {
            run,
            attempt,
            task,
            stop: stop.clone(),
            redirected: redirected.clone(),
            log: log.clone(),
            notices: notices.clone(),
        };

        // A task of its own, so that a panic is a result like any other. Dropping it ends the job's processes.
        let body =
            tokio_util::task::AbortOnDropHandle::new(tokio::spawn((settings.body)(claim).instrument(span.clone())));
        let work = async {
            let result = async {
                let _guard = vacated.drop_guard_ref();
                body.await.map_err(anyhow::Error::from).flatten()
            };
            let (report, ()) = tokio::join!(result, self.keep_log(run_id, attempt, (&log, &notices), vacated));
            match report {
                Err(error) if error.is::<WorkerFault>() => {
                    tracing::warn!("the job goes back to the queue: {error}");
                    self.tell(run_id, Input::Lose { attempt }).await.map(drop)
                }
                report => self.finish(run_id, attempt, report.unwrap_or_else(|error| worker_error(&error))).await,
            }
        };
        let mut work = std::pin::pin!(work.instrument(span));
        tokio::select! {
            finished = &mut work => finished?,
            () = self.keep_lease(run_id, attempt, &stop, &redirected) => {
                // The attempt is over: by its own result, which must still be published, or by someone else's doing.
                stop.cancel();
                tokio::time::timeout(Duration::from_secs(10), work).await.unwrap_or(Ok(()))?;
            }
        }
        if others_may_wait {
            self.jobs.post(self.store.offer_unblocked_jobs().await?);
        }
        Ok(())
    }

    /// Returns only when the attempt is no longer the current one. An outage of Postgres does not end it.
    async fn keep_lease(&self, run: RunId, attempt: Attempt, stop: &CancellationToken, redirected: &CancellationToken) {
        loop {
            tokio::time::sleep((self.lease / 10).min(Duration::from_secs(1))).await;
            match self.store.heartbeat(run, attempt).await {
                Ok(Heartbeat::Current) | Err(_) => {}
                Ok(Heartbeat::CutShort) => {
                    redirected.cancel();
                    stop.cancel();
                }
                Ok(Heartbeat::Superseded) => return,
            }
        }
    }

    async fn keep_log(&self, run: RunId, attempt: Attempt, (log, notices): (&Log, &Notices), done: &CancellationToken) {
        let (mut chunk, mut told) = (0, 0);
        loop {
            let is_last = done.run_until_cancelled(tokio::time::sleep(Duration::from_millis(500))).await.is_none();
            if let Some(text) = log.take() {
                if let Err(error) = self.store.patiently(|| self.store.append_log(run, attempt, chunk, &text)).await {
                    tracing::warn!("part of the log is lost: {error:#}");
                }
                chunk += 1;
            }
            for notice in notices.after(told) {
                if let Err(error) = self.tell(run, Input::Notice { attempt, notice }).await {
                    tracing::warn!("a notice is lost: {error:#}");
                }
                told += 1;
            }
            if is_last {
                return;
            }
        }
    }

    async fn finish(&self, run: RunId, attempt: Attempt, report: Report) -> Result<()> {
        let Report { outcome, usage, pack, notes } = report;
        match &outcome {
            Outcome::Failed { failure } | Outcome::Turn(_, TurnResult::Unfinished { failure, .. }) => {
                tracing::info!(reason = %failure.reason, "failed: {}", failure.evidence.error.headline(300))
            }
            Outcome::HandedBack { .. } => tracing::info!("handed back"),
            _ => tracing::info!("finished"),
        }
        let attachments = Attachments { pack, notes, receipt: None };
        if let Err(error) = self.apply(run, &Input::Finish { attempt, outcome, usage }, &attachments).await {
            let outcome = worker_error(&error.context("the result could not be stored")).outcome;
            self.tell(run, Input::Finish { attempt, outcome, usage }).await?;
        }
        Ok(())
    }
}
