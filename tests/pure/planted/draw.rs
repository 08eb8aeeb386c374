//! Seeded plans with planted faults, each played with blame and without.

use fastrand::Rng;

use super::{Case, Fault, Played};

/// 4 to 32 subtasks, each on up to two earlier ones, and one or two faults that take up to `most_tries` to mend.
fn draw(seed: u64, most_tries: u32) -> Case {
    let mut rng = Rng::with_seed(seed);
    let dependencies = |place: usize| {
        let count = rng.usize(..=2);
        rng.choose_multiple(0..place, count)
    };
    let size = Rng::with_seed(!seed).usize(4..=32);
    let depends_on: Vec<_> = (0..size).map(dependencies).collect();
    let faults = (0..rng.usize(1..=2)).map(|_| fault(&mut rng, &depends_on, most_tries)).collect();
    Case { depends_on, faults }
}

fn fault(rng: &mut Rng, depends_on: &[Vec<usize>], most_tries: u32) -> Fault {
    let (size, author) = (depends_on.len(), rng.usize(..depends_on.len()));
    let other = match rng.u8(..100) {
        // It clashes with some other subtask's work.
        0..15 => Some((author + rng.usize(1..size)) % size),
        // It shows only once a dependent uses it, so the experiments point at the dependent.
        15..30 => rng.choice((0..size).filter(|&later| depends_on[later].contains(&author)).collect::<Vec<_>>()),
        _ => None,
    };
    // Each try mends three faults in four.
    let tries = (1..most_tries).find(|_| rng.u8(..4) > 0).unwrap_or(most_tries);
    Fault { shows_with: other.into_iter().chain([author]).collect(), author, tries }
}

/// Sums over many plans.
#[derive(Default)]
pub struct Tally {
    pub with_blame: Played,
    pub without: Played,
    /// The seeds and faults of the plans that converge only without blame.
    pub lost: Vec<(u64, Vec<Fault>)>,
}

impl Tally {
    pub fn of(plans: u64, most_tries: u32) -> Self {
        let mut tally = Self::default();
        for seed in 0..plans {
            let case = draw(seed, most_tries);
            let [with_blame, without] = [true, false].map(|blame| case.clone().play(blame));
            tally.lost.extend((without.has_converged && !with_blame.has_converged).then_some((seed, case.faults)));
            tally.with_blame.add(&with_blame);
            tally.without.add(&without);
        }
        tally
    }

    pub fn ratio(&self) -> f64 {
        self.with_blame.revision_turns as f64 / self.without.revision_turns as f64
    }
}

impl Played {
    fn add(&mut self, more: &Self) {
        self.revision_turns += more.revision_turns;
        self.gate_runs += more.gate_runs;
        self.experiments += more.experiments;
        self.sent_back += more.sent_back;
        self.innocents_sent_back += more.innocents_sent_back;
    }
}
