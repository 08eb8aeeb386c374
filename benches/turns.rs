//! What blame by experiment saves in agent turns, against sending everyone back. `docs/simulation.md` has the method.

#[path = "../tests/pure"]
#[allow(dead_code)]
mod pure {
    pub mod planted;
    pub mod world {
        pub mod fixtures;
    }
}

use serde_json::json;

use self::pure::planted::{Played, Tally};

const PLANS: u64 = 1_000;

fn main() {
    let (tally, slow) = (Tally::of(PLANS, 2), Tally::of(PLANS, 3));
    let side = |played: &Played| {
        json!({
            "revision_turns": played.revision_turns,
            "gate_runs": played.gate_runs,
            "authors_sent_back": played.sent_back,
            "innocent_authors_sent_back": played.innocents_sent_back,
        })
    };
    let (on, off) = (&tally.with_blame, &tally.without);
    let figures = json!({
        "benchmark": "turns",
        "ratio": tally.ratio(),
        "plans": PLANS,
        "with_blame": side(on),
        "without_blame": side(off),
        "extra_gate_runs_per_plan": (on.gate_runs as f64 - off.gate_runs as f64) / PLANS as f64,
        "plans_that_converge_only_without_blame": tally.lost.len(),
        "with_faults_that_take_up_to_three_tries": {
            "ratio": slow.ratio(),
            "plans_that_converge_only_without_blame": slow.lost.len(),
        },
    });
    if std::env::args().any(|argument| argument == "--json") { println!("{figures}") } else { println!("{figures:#}") }
}
