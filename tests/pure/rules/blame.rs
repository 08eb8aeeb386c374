//! Blame by experiment: who is sent back when a failing gate names no file.

use super::*;

const RESOLVED: &str = "coordinator.assembly_blame_resolved";
const FALLBACK: &str = "coordinator.assembly_implicated_scope_fallback";

fn at_tests(subtasks: &str) -> Scene {
    plan(subtasks).gates(&["tests"]).at_gates()
}

fn sixteen() -> Scene {
    at_tests(&(0..16).map(|n| format!("s{n}")).collect::<Vec<_>>().join(","))
}

fn evidence(run: &Scene) -> String {
    run.world.run.feedback().entries.pop().and_then(|entry| entry.evidence).expect("no evidence").to_string()
}

#[test]
fn of_sixteen_subtasks_only_the_guilty_one_gets_another_turn_after_at_most_ten_experiments() {
    for guilty in (0..16).map(|n| format!("s{n}")) {
        let mut run = sixteen();
        run.fail_with(&[&format!("src/{guilty}.rs")]);
        assert_eq!(run.working(), [guilty.as_str()]);
        assert_eq!(evidence(&run), format!("The gate `tests` passes without {guilty}. It fails with {guilty} alone."));
        assert!(run.event(RESOLVED)["experiments"].as_u64().unwrap() <= 10);
        assert_eq!((run.charges().0, run.charges().1.iter().sum(), run.events(FALLBACK).len()), (1, 1, 0));
    }
}

#[test]
fn of_a_pair_that_fails_only_together_the_later_is_rebuilt_on_the_earlier_and_nobody_else_gets_a_turn() {
    for (first, second) in (0..16).flat_map(|second| (0..second).map(move |first| (first, second))) {
        let mut run = sixteen();
        run.fail_with(&[&format!("src/s{first}.rs src/s{second}.rs")]);
        assert_eq!(run.working(), [format!("s{second}")]);
        assert!(run.workspace(&format!("s{second}")).contains(&format!("src/s{first}.rs")));
        assert!(evidence(&run).contains(&format!("s{first} and s{second} fail only together.")));
        assert!(run.view().gates[0].experiments <= 16);
    }
}

#[test]
fn separate_faults_are_found_in_one_round() {
    let mut run = at_tests("a, b, c, d, e");
    run.fail_with(&["src/b.rs", "src/c.rs src/e.rs"]);
    assert_eq!(run.event(RESOLVED)["subtaskIds"], json!(["b", "e"]));
}

#[test]
fn a_subtask_is_tried_with_what_it_depends_on_and_left_out_with_what_is_built_on_it() {
    let mut run = at_tests("top after mid, other, mid after low, low");
    run.fail_with(&["src/mid.rs"]);
    let expected = "The gate `tests` passes without mid and the work built on that. \
                    It fails with just mid and what that depends on.";
    assert_eq!((run.working(), evidence(&run)), (vec!["mid".into()], expected.into()));
    assert_eq!(run.event("coordinator.assembly_changes_requested")["dependentSubtaskIds"], json!(["top"]));
}

#[test]
fn a_subtask_that_changed_nothing_is_never_a_suspect() {
    let mut run = plan("a, idle after a, b after idle").gates(&["tests"]).start();
    run.work("a");
    run.write("idle", &[]);
    run.work_all();
    run.fail_with(&["src/b.rs"]);
    assert_eq!(run.event(RESOLVED)["subtaskIds"], json!(["b"]));
}

#[test]
fn when_the_experiments_single_nobody_out_everyone_is_implicated_and_the_fallback_says_why() {
    let cases: [(&[&str], &str); 3] = [
        (&["README.md"], "fails on the base too"),
        (&["src/a.rs src/c.rs src/e.rs"], "the results do not agree"),
        (&["src/a.rs", "src/b.rs", "src/c.rs", "src/d.rs"], "more than 3 separate causes"),
    ];
    for (faults, why) in cases {
        let mut run = at_tests("a, b, c, d, e");
        run.fail_with(faults);
        assert_eq!((run.working().len(), run.events(RESOLVED).len()), (5, 0));
        assert_eq!(run.event(FALLBACK)["reason"], "no_target_files_field");
        assert!(run.event(FALLBACK)["evidence"].as_str().unwrap().contains(why), "{}", evidence(&run));
    }
}

#[test]
fn a_suspect_that_changed_only_tests_brings_its_neighbours_with_it() {
    let mut run = plan("code, checks after code, docs after checks, other").gates(&["tests"]).start();
    run.work("code");
    run.write("checks", &["tests/new.rs"]);
    run.work_all();
    run.fail_with(&["tests/new.rs"]);
    assert_eq!(run.event(RESOLVED)["subtaskIds"], json!(["code", "checks", "docs"]));
}

#[test]
fn if_the_same_suspect_fails_again_its_neighbours_are_added_then_everyone_and_last_what_it_is_built_on() {
    let mut run = at_tests("a, b after a, c after b, d after c, e");
    for attempts in [[0, 1, 0, 0, 0], [1, 2, 1, 0, 0], [2, 3, 2, 1, 1], [3, 3, 2, 1, 1]] {
        run.fail_with(&["src/b.rs"]);
        assert_eq!(run.charges().1, attempts);
        run.work_all();
    }
    run.fail_with(&["src/b.rs"]);
    assert_eq!(run.card().reason, CardReason::BudgetExhausted);

    run.request_changes(&["src/b.rs"]);
    run.work_all();
    run.fail_with(&["src/b.rs"]);
    assert_eq!(run.event("coordinator.steering_decision")["subtaskIds"], json!(["b"]), "a person starts it afresh");
}

#[test]
fn the_second_time_all_that_the_suspect_is_built_on_counts_as_its_neighbours() {
    let mut run = at_tests("a, b after a, c after b, d");
    run.fail_with(&["src/c.rs"]);
    run.work_all();
    run.fail_with(&["src/c.rs"]);
    assert_eq!(run.charges().1, [1, 1, 2, 0]);
}

#[test]
fn another_suspect_starts_with_a_clean_record() {
    let mut run = at_tests("a, b after a, c after a");
    run.fail_with(&["src/b.rs"]);
    run.work_all();
    run.fail_with(&["src/c.rs"]);
    assert_eq!(run.charges(), (2, vec![0, 1, 1]));
}

#[test]
fn a_suspect_at_its_last_revision_brings_its_neighbours_with_it() {
    let mut run = plan("a, b after a, c").gates(&["tests", "review"]).at_gates();
    run.revise(&["src/b.rs"], 2);
    run.fail_with(&["src/b.rs"]);
    assert_eq!(run.charges(), (3, vec![1, 3, 0]));
}

#[test]
fn one_with_no_revision_left_is_not_brought_in_on_a_guess() {
    let mut run = plan("a, b after a, c").gates(&["tests", "review"]).at_gates();
    run.revise(&["src/a.rs"], 3);
    for _ in 0..3 {
        run.fail_with(&["src/b.rs"]);
        run.work_all();
    }
    assert_eq!(run.charges(), (6, vec![3, 3, 1]));
}

#[test]
fn of_a_pair_in_which_one_has_no_revision_left_the_other_is_sent_back() {
    for (spent, other) in [("src/a.rs", "b"), ("src/b.rs", "a")] {
        let mut run = plan("a, b").gates(&["tests", "review"]).at_gates();
        run.revise(&[spent], 3);
        run.fail_with(&["src/a.rs src/b.rs"]);
        assert_eq!(run.working(), [other]);
    }
}

#[test]
fn a_failure_on_a_moved_target_is_looked_into_like_any_other() {
    let mut run = plan("a, b, c").gates(&["tests"]).at_card();
    run.approve(&[]).unwrap();
    run.world.git.move_target("NEWS");
    run.merge();
    run.fail_with(&["NEWS src/b.rs"]);
    assert_eq!((run.working(), run.turn("b").root), (vec!["b".into()], run.world.git.tip()));
}
