//! A job's life: claimed, paused, lost, cancelled or finished. Only the newest attempt is heard.

use crate::run::step::Step;
use crate::run::*;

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
        (job.status, job.attempt, job.pause) = (JobStatus::Running, job.attempt + 1, None);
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
            return Answer::Ignored;
        }
        let id = attempt.job;
        self.run.state.usage += usage;
        self.run.jobs[id].usage += usage;
        let spec = self.run.jobs[id].spec.clone();
        match outcome {
            Outcome::RateLimited { pause, draft } => {
                self.keep_draft(&spec, *draft);
                self.pause(id, pause);
            }
            Outcome::HandedBack { draft } => {
                self.keep_draft(&spec, *draft);
                self.requeue(id);
            }
            Outcome::Failed { failure } => self.fail(id, failure),
            result => self.accept(id, &spec, result),
        }
        Answer::Done
    }

    fn accept(&mut self, id: JobId, spec: &JobSpec, result: &Outcome) {
        self.close(id);
        match (spec, result) {
            (JobSpec::Prepare, Outcome::Prepared { base, target, config }) => self.prepared(*base, target, config),
            (JobSpec::Turn(turn), Outcome::Worked { span, files, summary, host }) => {
                let work = Work {
                    span: *span,
                    root: turn.root,
                    depends_on: self.run.subtasks[turn.subtask].depends_on.clone(),
                    built_on: turn.built_on.clone(),
                    files: files.clone(),
                    author: turn.agent.clone(),
                    summary: summary.clone(),
                };
                self.turn_worked(id, turn, work, *host);
            }
            (JobSpec::Turn(turn), Outcome::CutShort { draft, host }) => {
                self.keep_draft(spec, *draft);
                self.turn_cut_short(turn, *host);
            }
            (JobSpec::Turn(turn), Outcome::Unresumable { detail }) if turn.resume_on.is_some() => {
                self.turn_unresumable(turn, detail);
            }
            (JobSpec::Turn(turn), Outcome::Conflicted { conflicts }) => self.base_conflicted(turn, conflicts),
            (JobSpec::Assemble { base, layers }, Outcome::Assembled { tree }) => self.assembled(*base, layers, *tree),
            (JobSpec::Assemble { layers, .. }, Outcome::Conflicted { conflicts }) => {
                self.order_conflicts(&layers.iter().map(|layer| layer.subtask).collect::<Vec<_>>(), conflicts);
            }
            (JobSpec::Gate(gate), Outcome::Gated { finding }) => self.gate_finished(gate, finding.clone()),
            (JobSpec::Experiment { of, variation }, Outcome::Gated { finding }) => {
                self.experiment_finished(of, variation, finding.clone());
            }
            (JobSpec::Merge, Outcome::Delivered { commit, pull_request_url }) => {
                self.delivered(*commit, pull_request_url.clone());
            }
            (JobSpec::Merge, Outcome::Carried { tip, tree }) => self.carried(*tip, *tree),
            (JobSpec::Merge, Outcome::Overtaken { tip, paths }) => self.overtaken(*tip, paths),
            (JobSpec::Scribe, Outcome::Scribed) => self.scribed(None),
            (JobSpec::Preview { .. }, Outcome::Previewed) => self.announce_preview(id, PreviewStatus::Ended, None),
            _ => self.fail(id, &Failure::new(FailureReason::WorkerError, "the worker's result does not fit the job")),
        }
    }

    /// Every failure leads somewhere: to another try, or to its stage's card.
    fn fail(&mut self, id: JobId, failure: &Failure) {
        self.close(id);
        let error = failure.evidence.error.clone();
        match &*self.run.jobs[id].spec.clone() {
            JobSpec::Turn(turn) => self.turn_failed(turn, failure),
            JobSpec::Prepare | JobSpec::Assemble { .. } | JobSpec::Steer => {
                self.open_card(CardReason::SetupFailed, error)
            }
            JobSpec::Gate(gate) => self.gate_finished(gate, failure.into()),
            JobSpec::Experiment { of, variation } => self.experiment_finished(of, variation, failure.into()),
            JobSpec::Merge => self.merge_blocked(error),
            JobSpec::Scribe => self.scribed(Some(error)),
            JobSpec::Preview { .. } => self.announce_preview(id, PreviewStatus::Failed, Some(error)),
        }
    }

    pub(crate) fn close(&mut self, id: JobId) {
        let job = &mut self.run.jobs[id];
        (job.status, job.pause) = (JobStatus::Done, None);
        if let Some(subtask) = job.turn().map(|turn| turn.subtask) {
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
