//! Gates that come after others, and gates that only advise.

use super::single_results::suite;
use super::*;

/// `review` comes after `tests`.
fn ordered() -> Draft {
    plan("a, b").gates(&["tests", "review"]).with(|it| it.config.gates[1].after = vec!["tests".parse().unwrap()])
}

fn failure() -> Finding {
    finding(Verdict::RequestChanges, "1 failed", &["src/a.rs"])
}

#[test]
fn a_gate_starts_once_those_before_it_have_passed_and_not_on_a_tree_that_goes_back() {
    let mut run = ordered().at_gates();
    run.judge("tests", failure());
    assert_eq!(run.jobs(), ["steer"]);
    run.decide();
    run.work_all();
    assert_eq!(run.jobs(), ["tests"]);
    run.judge("tests", finding(Verdict::Pass, "", &[]));
    assert_eq!(run.jobs(), ["review"]);
}

#[test]
fn before_a_card_opens_the_gates_that_were_held_back_run_and_each_finding_counts_once() {
    let mut run = ordered().steering(|it| it.max_plan_iterations = 0).at_gates();
    run.conclude("tests", failure());
    assert_eq!(run.jobs(), ["review"]);
    run.reject(&["src/b.rs"]);
    let card = run.card();
    assert_eq!((card.reason, card.feedback.len()), (CardReason::BudgetExhausted, 2));
}

#[test]
fn a_steer_in_that_wait_leaves_no_stale_finding_behind() {
    let mut run = ordered().steering(|it| it.max_plan_iterations = 0).at_gates();
    run.conclude("tests", failure());
    run.steer(Verb::Amend, Some("a")).unwrap();
    run.work_all();
    run.pass_all();
    assert_eq!(run.card().reason, CardReason::GatesPassed);
}

#[test]
fn a_steer_waits_out_a_decision_that_a_kept_result_puts_off() {
    let mut run = ordered().steering(|it| it.max_plan_iterations = 0).at_gates();
    run.conclude("tests", failure());
    run.reject(&["src/b.rs"]);
    run.request_changes(&["src/a.rs"]);
    run.write("a", &[]);
    run.assemble();
    run.steer(Verb::Amend, Some("a")).unwrap();
    assert_eq!((run.view().summary.human_review_round_trips, run.jobs()), (2, vec!["steer".to_owned()]));
}

#[test]
fn old_failures_hold_no_gate_back() {
    let mut run = ordered().at_gates();
    run.run_suite(|_, _| suite(&[("old", TestStatus::Failed)]));
    assert_eq!((run.card().reason, run.card().gates[1].verdict), (CardReason::BaseFailing, Some(Verdict::Pass)));
}

#[test]
fn an_advisory_gates_failure_is_advice_and_holds_up_neither_a_gate_nor_a_delivery() {
    let mut run = ordered().with(|it| it.config.gates[0].advisory = true).at_gates();
    run.conclude("tests", finding(Verdict::RequestChanges, "1 failed", &[]));
    let card = run.card();
    assert_eq!((card.reason, card.feedback[0].severity), (CardReason::GatesPassed, Severity::Advisory));
    run.approve(&[]).unwrap();
    run.world.git.move_target("NEWS");
    run.merge();
    run.judge("tests", failure());
    assert_eq!(run.jobs(), ["merge"]);
}

#[test]
fn a_red_stops_the_work_though_its_gate_only_advises() {
    let mut run = plan("a").gates(&["safety"]).with(|it| it.config.gates[0].advisory = true).at_gates();
    run.conclude("safety", finding(Verdict::Blocking, "A key.", &[]));
    assert_eq!(run.card().reason, CardReason::RaiRed);
}

#[test]
fn protected_files_are_put_back_beside_the_gate_and_that_is_given_up_if_the_gate_fails() {
    let mut run = plan("a").gates(&["tests"]).with(|it| it.base_files.push("tests/old.rs")).start();
    run.write("a", &["tests/old.rs", "src/a.rs"]);
    run.assemble();
    assert_eq!(run.jobs(), ["tests", "tests"]);
    run.judge("tests", failure());
    assert_eq!(run.jobs(), ["steer"]);
}
