//! How the core's time grows with the plan: 2,000 subtasks against 200. `docs/simulation.md` has the method.

#[path = "../tests/pure"]
#[allow(dead_code, unused_imports)]
mod pure {
    pub mod planted;
    pub mod world {
        pub mod fixtures;
    }
}

use std::time::Instant;

use serde_json::{Map, json};

use self::pure::planted::{Case, Fault};

/// Milliseconds to the card, through one failed round.
///
/// Small plans are played several in a row, so that other load falls on both sizes alike.
fn time(size: usize, is_chained: bool, blame: bool) -> f64 {
    let depends_on = (0..size).map(|place| place.checked_sub(1).filter(|_| is_chained).into_iter().collect()).collect();
    let case = Case { depends_on, faults: vec![Fault { shows_with: vec![size / 3], author: size / 3, tries: 1 }] };
    let (cases, started) = (vec![case; 2_000 / size], Instant::now());
    cases.into_iter().for_each(|case| assert!(case.play(blame).has_converged));
    started.elapsed().as_secs_f64() * 1e3 / (2_000 / size) as f64
}

fn main() {
    let workloads = [
        ("flat", false, false),
        ("chained", true, false),
        ("flat_with_blame", false, true),
        ("chained_with_blame", true, true),
    ];
    let measure = |(name, is_chained, blame): (&str, bool, bool)| {
        let samples = [(); 100].map(|()| [200, 2_000].map(|size| time(size, is_chained, blame)));
        let [small, large] = [0, 1].map(|size| samples.iter().map(|sample| sample[size]).fold(f64::MAX, f64::min));
        (name.to_owned(), json!({ "ms_200": small, "ms_2000": large, "ratio": large / small }))
    };
    println!("{:#}", json!(Map::from_iter(workloads.map(measure))));
}
