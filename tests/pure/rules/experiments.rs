//! When experiments run, what becomes of those that go wrong, and flaky gates.

use super::*;

fn failure(files: &[&str]) -> Finding {
    finding(Verdict::RequestChanges, "1 failed", files)
}

/// The gate has failed with no hint.
fn failing(subtasks: &str) -> Scene {
    let mut run = plan(subtasks).gates(&["tests"]).at_gates();
    run.judge("tests", failure(&[]));
    run
}

#[test]
fn the_second_run_the_base_and_the_first_parts_are_tried_side_by_side_and_at_no_charge() {
    let run = failing("a, b");
    assert_eq!((run.jobs(), run.view().summary.stage), (vec!["tests".to_owned(); 3], Stage::Gates));
    assert_eq!((run.charges(), run.directives()), ((0, vec![0, 0]), vec![]));
}

#[test]
fn a_usable_hint_a_reviewer_and_blame_turned_off_call_for_no_experiment() {
    for (gate, files, blame) in [("tests", &["src/a.rs"][..], true), ("review", &[], true), ("tests", &[], false)] {
        let mut run = plan("a, b").gates(&[gate]).steering(|it| it.blame = blame).at_gates();
        run.judge(gate, failure(files));
        assert_eq!(run.jobs(), ["steer"]);
    }
}

#[test]
fn a_hint_that_matches_nothing_calls_for_experiments() {
    let mut run = plan("a, b").gates(&["tests"]).at_gates();
    run.judge("tests", failure(&["README.md"]));
    run.fail_with(&["src/b.rs"]);
    assert_eq!(run.working(), ["b"]);
}

#[test]
fn a_gate_that_passes_on_the_second_run_passes_and_is_a_risk() {
    let mut run = failing("a, b");
    run.pass_all();
    let card = run.card();
    assert_eq!((card.reason, card.gates[0].verdict), (CardReason::GatesPassed, Some(Verdict::Pass)));
    assert_eq!((card.gates[0].flaky, card.feedback.len()), (true, 0));
    assert_eq!(run.risks(), [RiskKind::FlakyGate]);
    let completed = run.events("coordinator.assembly_gate_completed");
    assert_eq!((completed.len(), &completed[0]["verdict"]), (1, &json!("pass")));
}

#[test]
fn an_experiment_whose_worker_is_lost_is_run_again() {
    let mut run = failing("a, b");
    run.lose("tests");
    run.fail_with(&["src/a.rs"]);
    assert_eq!(run.working(), ["a"]);
}

#[test]
fn an_experiment_that_cannot_run_leads_to_the_broad_fallback_and_not_to_a_card() {
    let mut run = failing("a, b");
    run.judge("tests", failure(&[]));
    run.finish("tests", failed(FailureReason::SetupFailed));
    run.decide();
    assert_eq!(run.working(), ["a", "b"]);
}

#[test]
fn an_experiment_that_times_out_has_failed() {
    let mut run = failing("a, b");
    let timeout = Finding { ground: Ground::Timeout, ..failure(&[]) };
    for finding in [timeout.clone(), finding(Verdict::Pass, "", &[]), timeout] {
        run.judge("tests", finding);
    }
    run.pass_all();
    assert_eq!(run.working(), ["a"]);
}

#[test]
fn a_steer_cancels_the_experiments_and_an_unchanged_tree_goes_on_where_they_stopped() {
    let mut run = failing("a, b");
    run.judge("tests", failure(&[]));
    run.steer(Verb::Amend, Some("a")).unwrap();
    assert_eq!(run.jobs(), ["a"]);
    run.write("a", &[]);
    run.assemble();
    assert!(
        matches!(run.spec("tests"), JobSpec::Check(Check { reason: CheckReason::Experiment(variation), .. }) if variation.kind() == ExperimentKind::Base)
    );
    assert_eq!(run.jobs(), ["tests", "tests"]);
}

#[test]
fn the_experiments_on_an_unchanged_tree_are_not_run_twice() {
    let mut run = failing("a, b");
    run.fail_with(&["src/a.rs"]);
    run.write("a", &[]);
    run.assemble();
    assert_eq!(run.jobs(), ["steer"]);
}
