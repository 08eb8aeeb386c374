//! The preview: a job that serves one round's tree. It runs beside the loop, and nothing that happens to it moves the run.

use crate::run::step::Step;
use crate::run::{Answer, Attempt, EventKind, JobId, JobSpec, Refusal, RefusalKind, RoundNo, Run};
use crate::support::keyword::keywords;
use crate::support::text::Text;

keywords! {
    pub enum PreviewStatus {
        Starting = "starting",
        Ready = "ready",
        Ended = "ended",
        Failed = "failed",
    }
}

/// The preview that was last asked for. A run has one at a time.
#[derive(Clone, Debug, PartialEq)]
pub struct PreviewState {
    pub job: JobId,
    pub round: RoundNo,
    pub status: PreviewStatus,
    /// Present while it is ready.
    pub url: Option<Text>,
    /// Why it failed.
    pub reason: Option<Text>,
}

impl Run {
    /// The preview, if it is of this round's tree.
    pub fn preview_of(&self, round: RoundNo) -> Option<&PreviewState> {
        self.state.preview.as_ref().filter(|preview| self.rounds[preview.round].tree == self.rounds[round].tree)
    }
}

impl Step<'_> {
    pub(crate) fn start_preview(&mut self, round: Option<RoundNo>) -> Result<Answer, Refusal> {
        self.require_card()?;
        let round = round.or(self.run.state.round).filter(|&round| self.run.rounds.get(round).is_some());
        let round = round.ok_or_else(|| RefusalKind::NoRound.because("there is no such round to preview"))?;
        if self.run.config.preview.command.is_none() {
            return Err(RefusalKind::Invalid.because("this run has no preview; give `command` under [preview]"));
        }
        if self.run.preview_of(round).is_some_and(|preview| self.run.jobs[preview.job].is_open()) {
            return Ok(Answer::Ignored);
        }
        self.cancel_preview();
        let job = self.enqueue(JobSpec::Preview { round });
        self.announce_preview(job, PreviewStatus::Starting, None);
        Ok(Answer::Done)
    }

    pub(crate) fn preview_listens(&mut self, attempt: Attempt, url: &Text) -> Answer {
        let is_awaited = |it: &PreviewState| it.job == attempt.job && it.status == PreviewStatus::Starting;
        if !self.run.is_current(attempt) || !self.run.state.preview.as_ref().is_some_and(is_awaited) {
            return Answer::Ignored;
        }
        self.announce_preview(attempt.job, PreviewStatus::Ready, Some(url.clone()));
        Answer::Done
    }

    pub(crate) fn cancel_preview(&mut self) -> Answer {
        let job = self.run.state.preview.as_ref().map(|preview| preview.job);
        let Some(job) = job.filter(|&job| self.run.jobs[job].is_open()) else { return Answer::Ignored };
        self.close(job);
        self.announce_preview(job, PreviewStatus::Ended, None);
        Answer::Done
    }

    /// `detail` is the address of a preview that is ready, or why one failed. Any other kind of job is passed over.
    pub(crate) fn announce_preview(&mut self, job: JobId, status: PreviewStatus, detail: Option<Text>) {
        let JobSpec::Preview { round } = *self.run.jobs[job].spec else { return };
        let (url, reason) = if status == PreviewStatus::Ready { (detail, None) } else { (None, detail) };
        self.emit(EventKind::Preview { round, status, url: url.clone(), reason: reason.clone() });
        self.run.state.preview = Some(PreviewState { job, round, status, url, reason });
    }
}
