//! Steps of one run, taken on this process's copy and not yet stored.

use std::sync::Arc;

use chrono::{SubsecRound, Utc};

use super::cache::Loaded;
use super::step::{Applied, NotApplied, Outbox, StepResult};
use crate::plan::{AgentName, Config};
use crate::run::{Answer, Event, Input, JobId, JobStatus, Outcome, Pause, Run, RunState, Stepped, step};
use crate::wire::{JobMessage, Reply};

pub(super) struct Commit {
    pub run: Run,
    /// Of the run before the steps. 0 for a new run.
    pub version: i64,
    pub before: RunState,
    config_before: Arc<Config>,
    pub has_effect: bool,
    pub events: Vec<Event>,
    pub claimed: Vec<JobId>,
    /// The rate limits that jobs have met, which hold for their agents in every run.
    pub pauses: Vec<(AgentName, Pause)>,
    /// One for each input, in order.
    pub results: Vec<StepResult>,
}

impl Commit {
    pub fn on(Loaded { run, version }: Loaded) -> Self {
        Self {
            before: run.state.clone(),
            config_before: Arc::clone(&run.config),
            run,
            version,
            has_effect: false,
            events: Vec::new(),
            claimed: Vec::new(),
            pauses: Vec::new(),
            results: Vec::new(),
        }
    }

    /// A refused or ignored input changes nothing.
    pub fn step(&mut self, input: &Input) -> StepResult {
        // Postgres keeps microseconds, and a worker's copy must equal what another worker loads.
        let now = Utc::now().trunc_subsecs(6);
        let Stepped { answer, events } = step(&mut self.run, input, now).map_err(NotApplied::Refused)?;
        self.has_effect |= answer != Answer::Ignored;
        self.events.extend(events);
        match (answer, input) {
            (Answer::Claimed(attempt), _) => self.claimed.push(attempt.job),
            (Answer::Done, Input::Finish { attempt, outcome: Outcome::RateLimited { pause, .. }, .. }) => {
                let agent = self.run.jobs[attempt.job].spec.agent(&self.run);
                self.pauses.extend(agent.map(|agent| (agent.clone(), pause.clone())));
            }
            _ => {}
        }
        Ok(Applied { answer, reply: Reply::applied(&self.run, answer), claimed_in: None, outbox: Outbox::default() })
    }

    pub fn undone(mut self) -> Loaded {
        self.run.undo(self.before, self.config_before);
        Loaded { run: self.run, version: self.version }
    }

    /// Completes the steps' results. The first that was applied gets all that there is to publish.
    pub fn saved(self) -> (Loaded, Vec<StepResult>) {
        let Self { mut run, version, has_effect, events, claimed, mut results, .. } = self;
        // A paused job is offered by the sweeper when its time comes.
        let queued = run.jobs.changed().filter(|(_, job)| job.status == JobStatus::Queued && job.pause.is_none());
        let mut outbox = Outbox { jobs: queued.map(|(id, _)| JobMessage::new(&run, id)).collect(), events };
        run.mark_saved();
        let claimed_in = (!claimed.is_empty()).then(|| Arc::new(run.clone()));
        for applied in results.iter_mut().flatten() {
            applied.outbox = std::mem::take(&mut outbox);
            applied.claimed_in = claimed_in.clone();
        }
        (Loaded { run, version: version + i64::from(has_effect) }, results)
    }
}
