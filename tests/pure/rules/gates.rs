//! What each kind of gate can answer, and which results are kept.

use super::*;

const ALL: [&str; 3] = ["tests", "review", "safety"];

fn unreadable() -> Finding {
    Finding { ground: Ground::Unreadable, ..finding(Verdict::Pass, "It all looks fine to me.", &[]) }
}

#[test]
fn all_gates_run_side_by_side_and_their_findings_are_decided_together_once() {
    let mut run = plan("a, b, c").gates(&ALL).at_gates();
    assert_eq!(run.jobs(), ALL);
    run.judge("review", finding(Verdict::RequestChanges, "No.", &["src/a.rs"]));
    assert_eq!(run.working(), NOBODY);
    run.conclude("tests", finding(Verdict::RequestChanges, "1 failed", &["src/a.rs", "src/b.rs"]));
    assert_eq!(run.decisions().len(), 1);
    assert_eq!(run.charges(), (1, vec![1, 1, 0]));
}

#[test]
fn a_failing_command_requests_changes_with_its_output_as_feedback() {
    for ground in [Ground::Answer, Ground::Timeout] {
        let mut run = plan("a").gates(&["tests"]).at_gates();
        run.conclude("tests", Finding { ground, ..finding(Verdict::RequestChanges, "1 failed", &["src/a.rs"]) });
        let received = run.event("coordinator.steering_received");
        assert_eq!([&received["source"], &received["feedback"]], ["build-test", "1 failed"]);
        assert_eq!(run.working(), ["a"]);
    }
}

#[test]
fn a_reviewers_revise_requests_changes() {
    for (gate, source) in [("review", "rubberduck"), ("safety", "rai")] {
        let mut run = plan("a").gates(&ALL).at_gates();
        run.conclude(gate, finding(Verdict::RequestChanges, "No.", &[]));
        let received = run.event("coordinator.steering_received");
        assert_eq!([&received["source"], &received["severity"]], [source, "request-changes"]);
        assert_eq!(run.working(), ["a"]);
    }
}

#[test]
fn yellow_is_advisory() {
    let mut run = plan("a").gates(&ALL).at_gates();
    run.conclude("safety", finding(Verdict::Advisory, "It logs an address.", &["src/a.rs"]));
    assert_eq!((run.card().reason, run.risks()), (CardReason::GatesPassed, vec![]));
    assert_eq!(run.card().gates[2].verdict, Some(Verdict::Advisory));
}

#[test]
fn red_opens_a_card_with_no_autonomous_retry() {
    let mut run = plan("a").gates(&ALL).at_gates();
    run.conclude("safety", finding(Verdict::Blocking, "A key is in the source.", &["src/a.rs"]));
    assert_eq!(run.card().reason, CardReason::RaiRed);
    assert_eq!(run.subtask("a").turns, 1);
}

#[test]
fn a_safety_answer_that_stays_unreadable_counts_as_red() {
    let mut run = plan("a").gates(&ALL).at_gates();
    run.conclude("safety", unreadable());
    assert_eq!(run.event("run.rai_error"), json!({ "reason": "unparseable_after_reask" }));
    assert_eq!((run.card().reason, run.risks()), (CardReason::RaiRed, vec![RiskKind::RaiRed]));
}

#[test]
fn a_review_that_stays_unreadable_is_a_gate_error() {
    let mut run = plan("a").at_gates();
    run.conclude("review", unreadable());
    assert_eq!(run.card().reason, CardReason::GateError);
}

#[test]
fn a_gate_that_cannot_run_opens_a_card_and_blames_no_author() {
    for (failure, reason) in
        [(FailureReason::ExitStatus, CardReason::GateError), (FailureReason::SetupFailed, CardReason::SetupFailed)]
    {
        let mut run = plan("a").forgetful(&["ann", "bob"]).at_gates();
        run.finish("review", failed(failure));
        assert_eq!((run.card().reason, run.card().gates[0].verdict), (reason, Some(Verdict::Error)));
        assert_eq!((run.charges(), run.authors()), ((0, vec![0]), vec!["ann".into()]));
    }
}

#[test]
fn an_unchanged_tree_is_not_checked_twice() {
    let mut run = plan("a").gates(&ALL).at_gates();
    run.reject(&[]);
    run.write("a", &[]);
    run.assemble();
    assert_eq!(run.jobs(), ["steer"]);
    assert_eq!(run.events("coordinator.assembly_gate_completed").len(), 6);
}

#[test]
fn errors_and_timeouts_are_not_kept() {
    let mut run = plan("a").gates(&ALL).at_gates();
    run.finish("review", failed(FailureReason::Timeout));
    run.conclude("tests", Finding { ground: Ground::Timeout, ..finding(Verdict::RequestChanges, "", &["src/a.rs"]) });
    run.steer(Verb::Retry, None).unwrap();
    run.assemble();
    assert_eq!(run.jobs(), ["tests", "review"]);
}

#[test]
fn with_no_gates_the_card_opens_on_the_assembled_tree() {
    let run = plan("a").gates(&[]).at_gates();
    assert_eq!((run.card().reason, run.card().tree_hash), (CardReason::GatesPassed, Some(run.tree())));
}
