//! A run with a model of all that surrounds it. Every step taken through it is held to the promises.

mod constraints;
mod conversation;
mod evidence;
pub mod fixtures;
pub mod git;
mod ledger;
mod promises;
pub mod suite;
mod workers;

use std::sync::Arc;

use chrono::{DateTime, Duration};
use reconvene::plan::{Config, Plan};
use reconvene::run::*;
use uuid::Uuid;

use self::evidence::Notebook;
use self::fixtures::person;
use self::git::Git;
use self::ledger::Ledger;
pub use self::workers::HOST;

pub struct World {
    pub run: Run,
    pub git: Git,
    pub now: Time,
    pub timeline: Vec<Event>,
    config: Arc<Config>,
    /// What a store would hold. Like one, it hears only of the rows that a step says it changed.
    stored: Run,
    ledger: Ledger,
    notebook: Notebook,
}

/// One step that had an effect.
struct Change<'a> {
    before: &'a Run,
    run: &'a Run,
    input: &'a Input,
    events: &'a [Event],
}

fn without_rows(run: &Run) -> Run {
    Run::new(run.id, run.repo.clone(), (*run.submission).clone(), run.submitter.clone())
}

impl World {
    pub fn start(plan: Plan, config: Config, git: Git) -> Self {
        let run = Run::new(RunId(Uuid::from_u128(7)), "/repo".parse().unwrap(), plan, person());
        let mut world = Self {
            stored: without_rows(&run),
            run,
            git,
            now: DateTime::UNIX_EPOCH,
            timeline: Vec::new(),
            config: Arc::new(config),
            ledger: Ledger::default(),
            notebook: Notebook::default(),
        };
        world.tell(Input::Start);
        world
    }

    pub fn apply(&mut self, input: &Input) -> Result<Answer, Refusal> {
        self.now += Duration::seconds(1);
        let stepped = step(&mut self.run, input, self.now);
        let (before, run) = (&self.stored, &self.run);
        match stepped {
            Err(refusal) => {
                promises::check_refusal(before, input, &refusal);
                constraints::check_untouched(before, run);
                Err(refusal)
            }
            Ok(Stepped { answer: Answer::Ignored, events }) => {
                assert_eq!(events, [], "an ignored input emitted events");
                constraints::check_untouched(before, run);
                Ok(Answer::Ignored)
            }
            Ok(Stepped { answer, events }) => {
                let change = Change { before, run, input, events: &events };
                constraints::check(&change);
                promises::check(&change);
                conversation::check(&change);
                self.ledger.enter(&change);
                self.notebook.enter(&change, &self.git);
                promises::check_bases(&change, &mut self.git);
                self.timeline.extend(events);
                self.save();
                Ok(answer)
            }
        }
    }

    /// For the inputs of workers, which are never refused.
    pub fn tell(&mut self, input: Input) -> Answer {
        self.apply(&input).expect("a worker's input was refused")
    }

    fn save(&mut self) {
        let (run, stored) = (&mut self.run, &mut self.stored);
        run.subtasks.changed().for_each(|(id, row)| stored.subtasks.load(id, row.clone()));
        run.directives.changed().for_each(|(id, row)| stored.directives.load(id, row.clone()));
        run.rounds.changed().for_each(|(id, row)| stored.rounds.load(id, row.clone()));
        run.jobs.changed().for_each(|(id, row)| stored.jobs.load(id, row.clone()));
        (stored.state, stored.config) = (run.state.clone(), run.config.clone());
        run.mark_saved();
    }

    /// Takes the step and then takes it back, as a writer does that loses the race to commit.
    ///
    /// Two more workers race it and must come to the same: one has followed the stored rows, and one loads them afresh.
    pub fn lose_race(&mut self, input: &Input) {
        let (state, config) = (self.stored.state.clone(), self.stored.config.clone());
        let mut fresh = without_rows(&self.run);
        (fresh.state, fresh.config) = (state.clone(), config.clone());
        self.stored.subtasks.iter().for_each(|(id, row)| fresh.subtasks.load(id, row.clone()));
        self.stored.directives.iter().for_each(|(id, row)| fresh.directives.load(id, row.clone()));
        self.stored.rounds.iter().for_each(|(id, row)| fresh.rounds.load(id, row.clone()));
        self.stored.jobs.iter().for_each(|(id, row)| fresh.jobs.load(id, row.clone()));
        let expected = step(&mut fresh, input, self.now).map(|it| it.events);
        for run in [&mut self.run, &mut self.stored] {
            assert_eq!(step(run, input, self.now).map(|it| it.events), expected, "a fresh worker decides otherwise");
            assert!(run.subtasks.values().eq(fresh.subtasks.values()), "a fresh worker sees other standings");
            run.undo(state.clone(), config.clone());
        }
        self.assert_stored();
    }

    pub fn assert_stored(&self) {
        assert!(self.run == self.stored, "the run differs from its stored rows");
    }
}
