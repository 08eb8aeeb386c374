//! What blame saves, on the plans of the `turns` benchmark and on the largest.

use super::planted::{Case, Fault, Tally};

#[test]
fn blame_needs_at_most_half_the_revision_turns_and_loses_no_plan() {
    let tally = Tally::of(300, 2);
    assert!(tally.ratio() <= 0.5, "the ratio is {}", tally.ratio());
    assert!(tally.lost.is_empty(), "these converge only without blame: {:?}", tally.lost);
}

#[test]
fn with_faults_that_take_every_revision_blame_loses_few_plans() {
    let lost = Tally::of(1_000, 3).lost;
    assert!(lost.len() < 11, "these converge only without blame: {lost:?}");
}

#[test]
fn one_fault_among_two_thousand_subtasks_costs_one_turn_and_sixteen_experiments() {
    let faults = vec![Fault { shows_with: vec![1_234], author: 1_234, tries: 1 }];
    let played = Case { depends_on: vec![Vec::new(); 2_000], faults }.play(true);
    assert_eq!((played.has_converged, played.revision_turns, played.experiments), (true, 1, 16));
}
