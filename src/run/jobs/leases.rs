//! A job's life: claimed, paused, lost, cancelled or finished. Only the newest attempt is heard.

use crate::run::step::Step;
use crate::run::{
    Answer, Approval, Attempt, CancelReason, CardReason, EventKind, Failure, FailureReason, Job, JobId, JobSpec,
    JobStatus, Outcome, Pause, PreviewStatus, Run, Task, Time, Usage,
};

const MAX_LOSSES: u32 = 6;
const MAX_PAUSED_SECONDS: u32 = 24 * 3_600;
/// Nobody can stop a run that is delivered, so its scribe must not keep it open for long.
const MAX_SCRIBE_WAIT_SECONDS: i64 = 15 * 60;

impl Run {
    /// Whether a result from this attempt would still count.
    pub fn is_current(&self, attempt: Attempt) -> bool {
        self.jobs.get(attempt.job).is_some_and(|job| job.status == JobStatus::Running && job.attempt == attempt.number)
    }

    /// The job, if a worker could take it at `now`.
    pub fn claimable(&self, id: JobId, now: Time) -> Option<&Job> {
        let rested = |job: &&Job| job.pause.as_ref().is_none_or(|pause| pause.until <= now);
        self.jobs.get(id).filter(|job| job.status == JobStatus::Queued).filter(rested)
    }
}

impl Step<'_> {
    pub(crate) fn claim(&mut self, id: JobId) -> Answer {
        if self.run.claimable(id, self.now).is_none_or(|job| *job.spec == JobSpec::Steer) {
            return Answer::Ignored;
        }
        let job = &mut self.run.jobs[id];
        job.status = JobStatus::Running;
        job.attempt += 1;
        job.pause = None;
        if let Some(turn) = self.run.jobs[id].turn() {
            self.emit(EventKind::Running(self.run.turn_ref(turn)));
        }
        Answer::Claimed(Attempt { job: id, number: self.run.jobs[id].attempt })
    }

    pub(crate) fn pause_queued(&mut self, id: JobId, pause: &Pause) -> Answer {
        if self.run.claimable(id, self.now).is_none() {
            return Answer::Ignored;
        }
        self.pause(id, pause);
        Answer::Done
    }

    fn pause(&mut self, id: JobId, pause: &Pause) {
        let job = &mut self.run.jobs[id];
        let in_all = i64::from(job.paused_seconds) + (pause.until - self.now).num_seconds().max(1);
        if *job.spec == JobSpec::Scribe && in_all > MAX_SCRIBE_WAIT_SECONDS {
            let error = format!("it would have to wait for more than 15 minutes: {}", pause.reason);
            return self.fail(id, &Failure::new(FailureReason::PausedTooLong, error));
        }
        if job.paused_seconds >= MAX_PAUSED_SECONDS {
            let error = format!("it has waited 24 hours in all: {}", pause.reason);
            return self.fail(id, &Failure::new(FailureReason::PausedTooLong, error));
        }
        let left = MAX_PAUSED_SECONDS - job.paused_seconds;
        let until = pause.until.min(self.now + chrono::Duration::seconds(left.into()));
        job.paused_seconds += (until - self.now).num_seconds().clamp(1, left.into()) as u32;
        job.pause = Some(Pause { reason: pause.reason.clone(), until });
        if let Some(turn) = self.run.jobs[id].turn() {
            self.emit(EventKind::Paused { turn: self.run.turn_ref(turn), reason: pause.reason.clone(), until });
        }
        self.requeue(id);
    }

    pub(crate) fn lose(&mut self, attempt: Attempt) -> Answer {
        if !self.run.is_current(attempt) {
            return Answer::Ignored;
        }
        self.run.jobs[attempt.job].losses += 1;
        if self.run.jobs[attempt.job].losses < MAX_LOSSES {
            self.requeue(attempt.job);
        } else {
            let error =
                format!("it was lost {MAX_LOSSES} times: its workers stopped answering, or their disks were full");
            self.fail(attempt.job, &Failure::new(FailureReason::LostTooOften, error));
        }
        Answer::Done
    }

    /// A turn that was being redirected is not run again: the next one has the new instruction.
    fn requeue(&mut self, id: JobId) {
        if self.run.jobs[id].cut_short {
            self.cancel_job(id, CancelReason::Redirected);
        } else {
            self.run.jobs[id].status = JobStatus::Queued;
            self.announce_preview(id, PreviewStatus::Starting, None);
        }
    }

    pub(crate) fn finish(&mut self, attempt: Attempt, outcome: &Outcome, usage: Usage) -> Answer {
        if !self.run.is_current(attempt) {
            return self.keep_draft_of_stopped(attempt, outcome);
        }
        let id = attempt.job;
        self.run.state.usage += usage;
        self.run.jobs[id].usage += usage;
        if !matches!(outcome, Outcome::RateLimited { .. } | Outcome::HandedBack { .. }) {
            self.close(id);
        }
        match outcome {
            Outcome::Prepared(_, prepared) => self.prepared(prepared),
            Outcome::Drafted(_, subtasks) => self.drafted(subtasks),
            Outcome::Applied(commit, saved) => self.commit_applied(commit, saved),
            Outcome::Turn(turn, result) => self.turn_finished(id, turn, result),
            Outcome::Assembled(assembly, result) => self.assembly_finished(assembly, result),
            Outcome::Checked(check, finding) => self.check_finished(check, finding.clone()),
            Outcome::BaseChecked(_) => {}
            Outcome::Merge(approval, result) => self.merge_finished(approval, result),
            Outcome::Scribed(delivered) => self.scribed(delivered, None),
            Outcome::Previewed(_) => self.announce_preview(id, PreviewStatus::Ended, None),
            Outcome::RateLimited { pause, draft } => {
                self.keep_draft(id, *draft);
                self.pause(id, pause);
            }
            Outcome::HandedBack { draft } => {
                self.keep_draft(id, *draft);
                self.requeue(id);
            }
            Outcome::BaseGone { base, tip } => self.base_gone(id, *base, *tip),
            Outcome::Failed { failure } => self.fail(id, failure),
        }
        Answer::Done
    }

    /// Every failure leads somewhere: to another try, or to its stage's card.
    fn fail(&mut self, id: JobId, failure: &Failure) {
        self.close(id);
        let error = failure.evidence.error.clone();
        match self.run.task(id) {
            Some(Task::Turn(turn)) => self.turn_failed(&turn, failure),
            Some(Task::Apply(commit)) => self.commit_not_applied(commit.subtask, error),
            Some(Task::Prepare(_) | Task::Draft(_) | Task::Assemble(_)) | None => {
                self.open_card(CardReason::SetupFailed, error)
            }
            Some(Task::Check(check)) => self.check_finished(&check, failure.into()),
            // Whichever check needs its results gets them itself.
            Some(Task::Base(_)) => {}
            Some(Task::Merge(approval)) => self.merge_blocked(Approval::clone(&approval), error),
            Some(Task::Scribe(delivered)) => self.scribed(&delivered, Some(error)),
            Some(Task::Preview(_)) => self.announce_preview(id, PreviewStatus::Failed, Some(error)),
        }
    }

    pub(crate) fn close(&mut self, id: JobId) {
        let job = &mut self.run.jobs[id];
        job.status = JobStatus::Done;
        job.pause = None;
        if let Some(subtask) = job.subtask() {
            self.run.subtasks[subtask].job = None;
        }
    }

    pub(crate) fn cancel_job(&mut self, id: JobId, reason: CancelReason) {
        self.close(id);
        if let Some(turn) = self.run.jobs[id].turn() {
            self.emit(EventKind::TurnCancelled { turn: self.run.turn_ref(turn), reason, evidence: None });
        }
    }

    pub(crate) fn cancel_open_jobs(&mut self) {
        self.run.open_jobs().into_iter().for_each(|id| self.cancel_job(id, CancelReason::Stopped));
    }
}
