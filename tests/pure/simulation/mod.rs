//! Random runs of the core, each from a seed. `docs/simulation.md` has the commands.

mod conversation;
mod coverage;
mod forge;
mod people;
mod queue;
mod setup;
mod suite;
mod workers;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use fastrand::Rng;
use reconvene::plan::SubtaskPlan;
use reconvene::run::*;

use self::coverage::Coverage;
use self::setup::Odds;
use super::world::World;

/// Far more than any run needs, so reaching it means a loop that costs no turns.
const PATIENCE: usize = 20_000;

struct Simulation {
    seed: u64,
    world: World,
    /// What the planner will come up with, if the plan has only a goal.
    to_draft: Vec<SubtaskPlan>,
    rng: Rng,
    odds: Odds,
    /// Inputs on their way. They arrive in any order, and some more than once.
    mail: Vec<Input>,
    steps: u64,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (world, to_draft) = setup::world(&mut rng);
        Self { seed, world, to_draft, odds: Odds::draw(&mut rng), rng, mail: Vec::new(), steps: 0 }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn play(&mut self) {
        for _ in 0..self.rng.usize(10..160) {
            match self.world.run.state.status() {
                RunStatus::InPullRequest if self.chance(10) => self.converse(),
                RunStatus::InPullRequest if self.chance(10) => self.meddle(),
                RunStatus::InPullRequest => self.poll_the_forge(),
                RunStatus::InProgress | RunStatus::AwaitingReview
                    if self.world.run.state.pull_request.is_some() && self.chance(5) =>
                {
                    self.poll_the_forge();
                }
                RunStatus::InProgress if self.chance(self.odds.replanning / 4) => self.converse(),
                RunStatus::AwaitingReview if self.chance(self.odds.replanning) => self.converse(),
                RunStatus::InProgress if self.chance(self.odds.meddling / 4) => self.meddle(),
                RunStatus::InProgress => self.work(),
                RunStatus::AwaitingReview if self.chance(20) => self.meddle(),
                RunStatus::AwaitingReview => self.answer_card(),
                RunStatus::Completed | RunStatus::Declined | RunStatus::Stopped => break,
            }
        }
        // The people leave. Workers go on failing as before.
        self.mail.retain(|input| !matches!(input, Input::Steer { .. } | Input::Review { .. } | Input::PullRequest(_)));
        for _ in 0..PATIENCE {
            if self.world.run.state.status() != RunStatus::InProgress && self.mail.is_empty() {
                return self.check_rest();
            }
            self.work();
        }
        panic!("promise 1: the run reached neither a card nor an end");
    }

    fn check_rest(&self) {
        self.world.assert_stored();
        let run = &self.world.run;
        if let (RunStatus::Completed, Some(round)) = (run.view().summary.status, run.round()) {
            for (number, subtask) in run.subtasks.iter() {
                let is_delivered = round.subtasks().any(|&included| included == number);
                assert_eq!(subtask.status.is_ready(), is_delivered, "a delivered run misreports subtask {number}");
            }
        }
    }

    /// Sends an input now or later, and perhaps again.
    fn send(&mut self, input: Input) {
        if self.chance(self.odds.delay) { self.mail.push(input) } else { self.deliver(input) }
    }

    fn deliver(&mut self, input: Input) {
        self.steps += 1;
        if self.chance(2) {
            // The loser is this very input, or one that is still on its way.
            self.world.lose_race(self.mail.get(self.rng.usize(..=self.mail.len())).unwrap_or(&input));
        }
        if let Ok(Answer::Claimed(attempt)) = self.world.apply(&input) {
            self.run_job(attempt);
        }
        if self.chance(self.odds.repeat) {
            self.mail.push(input);
        }
    }
}

#[test]
fn random_runs_keep_every_promise_and_reach_every_decision() {
    let (mut coverage, mut steps, started) = (Coverage::default(), 0, Instant::now());
    let seeds = crate::harness::seeds("RECONVENE_SEEDS", 4_000);
    for seed in seeds.clone() {
        let mut simulation = Simulation::new(seed);
        if catch_unwind(AssertUnwindSafe(|| simulation.play())).is_err() {
            for event in &simulation.world.timeline {
                eprintln!("{:>4} {}", event.sequence, serde_json::to_string(&event.kind).unwrap());
            }
            panic!("seed {seed} failed; RECONVENE_SEEDS=1@{seed} repeats it");
        }
        coverage.add(&simulation.world.timeline);
        steps += simulation.steps;
    }
    println!("seeds {seeds:?}: {steps} steps in {:.1?}\n{coverage}", started.elapsed());
    // A few seeds are for repeating a failure, and cannot reach everything.
    if seeds.count() >= 4_000 {
        assert_eq!(coverage.missed(), [""; 0], "these were never reached");
    }
}
