use super::*;

fn disputed(gates: &[&str]) -> Scene {
    let mut run = plan("a").gates(gates).at_gates();
    run.conclude(gates[0], finding(Verdict::RequestChanges, "It is wrong.", &[]));
    run.dispute("a", "The goal asks for it.");
    run.assemble();
    run
}

#[test]
fn only_the_disputed_reviewer_judges_the_unchanged_tree_again() {
    let mut run = disputed(&["review", "safety"]);
    assert_eq!(run.jobs(), ["review"]);
    run.pass_all();
    assert_eq!((run.card().reason, run.charges()), (CardReason::GatesPassed, (1, vec![1])));
}

#[test]
fn a_reviewer_that_holds_to_its_finding_opens_a_card_with_both_sides() {
    let mut run = disputed(&["review"]);
    run.conclude("review", finding(Verdict::RequestChanges, "It is still wrong.", &[]));
    let card = run.card();
    assert_eq!((card.reason, run.charges()), (CardReason::Dispute, (1, vec![1])));
    assert!(card.detail.contains("The goal asks for it.") && card.detail.contains("It is still wrong."));
}

#[test]
fn a_person_who_sides_with_the_reviewer_is_not_asked_again() {
    let mut run = disputed(&["review"]);
    run.reject(&[]);
    run.request_changes(&[]);
    run.work_all();
    run.reject(&[]);
    assert_eq!(run.working(), ["a"]);
}

#[test]
fn a_commands_result_is_not_judged_again() {
    let mut run = plan("a").gates(&["tests"]).steering(|it| it.blame = false).at_gates();
    run.run_tests(|_, _| true);
    run.dispute("a", "The test is wrong.");
    run.assemble();
    assert_eq!(run.jobs(), ["steer"]);
    assert_eq!(run.event("subtask.dispute")["findings"], json!([]));
}

#[test]
fn after_a_dismissal_the_card_stays_and_retry_has_the_reviewer_look_again() {
    let mut run = disputed(&["review"]);
    run.reject(&[]);
    assert_eq!(run.dismiss(2), Err(RefusalKind::Invalid));
    run.dismiss(3).unwrap();
    assert_eq!(Vec::from_iter(run.card().feedback.iter().map(|it| it.dismissed)), [true, false, true]);
    run.steer(Verb::Retry, None).unwrap();
    run.assemble();
    run.pass_all();
    assert_eq!(run.card().reason, CardReason::GatesPassed);
}

#[test]
fn a_dismissal_spares_the_turn_that_has_not_started() {
    let mut run = plan("a").at_gates();
    run.reject(&[]);
    run.dismiss(1).unwrap();
    run.assemble();
    assert_eq!(run.jobs(), ["review"]);
}

#[test]
fn a_dismissed_red_stays_a_risk_even_when_its_reviewer_then_passes() {
    let mut run = plan("a").gates(&["safety"]).at_gates();
    run.conclude("safety", finding(Verdict::Blocking, "It leaks.", &["src/a.rs"]));
    run.dismiss(1).unwrap();
    assert_eq!(run.risks(), [RiskKind::RaiRed]);
    run.steer(Verb::Retry, None).unwrap();
    run.assemble();
    run.pass_all();
    assert_eq!(run.risks(), [RiskKind::RaiRed]);
}

#[test]
fn siding_with_the_reviewer_sends_back_only_who_disagreed() {
    let mut run = plan("a, b").at_gates();
    run.reject(&["src/a.rs"]);
    run.dispute("a", "It is right.");
    run.assemble();
    run.reject(&["src/a.rs"]);
    run.request_changes(&[]);
    assert_eq!(run.working(), ["a"]);
}
