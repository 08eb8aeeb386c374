//! The one entry to the core.

use std::sync::Arc;

use super::{
    Answer, Event, EventKind, Input, Job, JobId, JobSpec, JobStatus, Refusal, RefusalKind, Run, Stage, Time, Usage,
};

/// What a step did, beside changing the run. New jobs are among the run's changed rows.
#[derive(Debug)]
pub struct Stepped {
    pub answer: Answer,
    pub events: Vec<Event>,
}

/// Applies `input` to `run`. A refusal leaves the run as it was.
pub fn step(run: &mut Run, input: &Input, now: Time) -> Result<Stepped, Refusal> {
    let mut step = Step { run, now, events: Vec::new() };
    if let Some(message) = step.run.unreadable_message() {
        let answer = step.stop_unreadable(input, message)?;
        return Ok(Stepped { answer, events: step.events });
    }
    let answer = match input {
        Input::Start => step.start(),
        Input::Signal { signal, sender } => step.receive_signal(signal, sender)?,
        Input::Steer { steer, sender } => step.steer(steer, sender)?,
        Input::Review { review, sender } => step.review(review, sender)?,
        Input::Decide { job } => step.run_steering_job(*job),
        Input::Claim { job } => step.claim(*job),
        Input::Pause { job, pause } => step.pause_queued(*job, pause),
        Input::HostSilent { job } => step.host_silent(*job),
        Input::Lose { attempt } => step.lose(*attempt),
        Input::Candidate { attempt, commit } => step.record_candidate(*attempt, *commit),
        Input::Batch { approved_at, news } => step.hear_from_batch(*approved_at, news),
        Input::PullRequest(news) => step.hear_from_forge(news),
        Input::StartPreview { round } => step.start_preview(*round)?,
        Input::PreviewListens { attempt, url } => step.preview_listens(*attempt, url),
        Input::StopPreview => step.cancel_preview(),
        Input::Notice { attempt, notice } => step.notice(*attempt, notice),
        Input::Finish { attempt, outcome, usage } => step.finish(*attempt, outcome, *usage),
    };
    if answer != Answer::Ignored {
        step.advance();
    }
    Ok(Stepped { answer, events: step.events })
}

/// A step under way. Each file of rules adds its methods.
pub(super) struct Step<'a> {
    pub run: &'a mut Run,
    pub now: Time,
    events: Vec<Event>,
}

impl Step<'_> {
    pub fn emit(&mut self, kind: EventKind) {
        self.run.state.last_sequence += 1;
        self.events.push(Event {
            run_id: self.run.id,
            sequence: self.run.state.last_sequence,
            timestamp: self.now,
            kind,
        });
    }

    pub fn enqueue(&mut self, spec: JobSpec) -> JobId {
        self.run.jobs.push(Job {
            spec: Arc::new(spec),
            status: JobStatus::Queued,
            attempt: 0,
            losses: 0,
            pause: None,
            paused_seconds: 0,
            cut_short: false,
            usage: Usage::default(),
        })
    }

    /// Refuses whatever would change the work, once it has been approved or the run has ended.
    pub fn require_steerable(&self) -> Result<(), Refusal> {
        match self.run.state.stage() {
            Stage::Merge | Stage::Scribe => {
                Err(RefusalKind::TooLate.because("the run is approved and being delivered"))
            }
            Stage::Done => Err(self.ended()),
            Stage::Prepare
            | Stage::Turns
            | Stage::Assemble
            | Stage::Gates
            | Stage::Steering
            | Stage::Review
            | Stage::PullRequest => Ok(()),
        }
    }

    pub fn ended(&self) -> Refusal {
        RefusalKind::TooLate.because(format!("the run has ended: it is {}", self.run.state.status()))
    }
}
