//! The decision table, row by row, and the budgets.

use super::*;

fn stale(severity: Severity) -> Signal {
    Signal { tree_hash: Some("0".repeat(40).into()), ..signal(Source::Agent, severity, "About an old tree.") }
}

#[test]
fn an_advisory_finding_is_shown_on_the_timeline_and_the_card_and_resets_nothing() {
    let mut run = plan("a").gates(&["safety"]).at_gates();
    run.conclude("safety", finding(Verdict::Advisory, "It logs an address.", &[]));
    assert_eq!(run.decisions(), ["advisory advisory"]);
    assert_eq!(&*run.card().feedback[0].feedback, "It logs an address.");
    assert_eq!((run.charges(), run.subtask("a").turns), ((0, vec![0]), 1));
}

#[test]
fn a_blocking_finding_of_the_safety_gate_comes_before_every_other_row() {
    let mut run = plan("a, b").gates(&["tests", "review", "safety"]).start();
    run.fail_turns("b", 3);
    run.work_all();
    run.signal(signal(Source::Agent, Severity::Blocking, "Hold on.")).unwrap();
    run.finish("tests", failed(FailureReason::SetupFailed));
    run.judge("safety", finding(Verdict::Blocking, "A key.", &[]));
    run.reject(&[]);
    assert_eq!(run.decisions().last().unwrap(), "proceed rai_red");
    assert_eq!(run.card().reason, CardReason::RaiRed);
}

#[test]
fn any_other_blocking_finding_opens_a_blocking_feedback_card() {
    let mut run = plan("a").at_gates();
    run.signal(signal(Source::Step, Severity::Blocking, "Hold on.")).unwrap();
    run.reject(&[]);
    assert_eq!(run.decisions(), ["proceed blocking_feedback"]);
    assert_eq!(run.card().reason, CardReason::BlockingFeedback);
}

#[test]
fn a_blocking_finding_about_another_tree_is_stale_like_any_other_and_stays_a_risk() {
    for (source, risk) in [(Source::Agent, RiskKind::BlockingFeedback), (Source::Rai, RiskKind::RaiRed)] {
        let mut run = plan("a").at_gates();
        run.signal(Signal { source, ..stale(Severity::Blocking) }).unwrap();
        run.pass_all();
        assert_eq!((run.card().reason, run.risks()), (CardReason::StaleFeedback, vec![risk]));
    }
}

#[test]
fn a_revision_goes_ahead_past_a_stale_block_but_never_past_a_red() {
    let mut run = plan("a").at_gates();
    run.signal(stale(Severity::Blocking)).unwrap();
    run.revise(&[], 1);
    run.pass_all();
    assert_eq!((run.card().reason, run.risks()), (CardReason::GatesPassed, vec![RiskKind::BlockingFeedback]));

    let mut run = plan("a").at_gates();
    run.signal(Signal { source: Source::Rai, ..stale(Severity::Blocking) }).unwrap();
    run.reject(&[]);
    assert_eq!(run.decisions(), ["proceed rai_red"]);
}

#[test]
fn missing_subtasks_open_a_card_instead_of_a_revision() {
    let mut run = plan("a, b").start();
    run.fail_turns("b", 3);
    run.work_all();
    run.reject(&["src/a.rs"]);
    assert_eq!(run.decision(), "proceed turn_failed");
    assert_eq!((run.card().reason, run.charges()), (CardReason::TurnFailed, (0, vec![0, 0])));
}

#[test]
fn a_gate_that_could_not_run_opens_a_card_instead_of_a_revision() {
    let mut run = plan("a").gates(&["tests", "review"]).at_gates();
    run.finish("tests", failed(FailureReason::WorkerError));
    run.reject(&[]);
    assert_eq!(run.decisions(), ["proceed gate_error"]);
    assert_eq!(run.card().reason, CardReason::GateError);
}

#[test]
fn when_only_stale_findings_are_left_a_card_opens() {
    let mut run = plan("a").at_gates();
    run.signal(stale(Severity::RequestChanges)).unwrap();
    run.pass_all();
    assert_eq!(run.decisions(), ["proceed stale_feedback"]);
    assert_eq!(run.card().reason, CardReason::StaleFeedback);
}

#[test]
fn a_stale_finding_does_not_widen_the_revision_that_a_current_one_starts() {
    let mut run = plan("a, b").at_gates();
    run.signal(stale(Severity::RequestChanges)).unwrap();
    run.reject(&["src/a.rs"]);
    assert_eq!(run.working(), ["a"]);
    assert_eq!(run.directives(), [DirectiveStatus::Applied, DirectiveStatus::Executing]);
}

#[test]
fn when_no_finding_is_left_the_card_opens_with_no_direction() {
    let run = plan("a").at_card();
    assert_eq!((run.card().reason, run.decisions().len()), (CardReason::GatesPassed, 0));
}

#[test]
fn when_the_plan_has_used_six_iterations_a_card_opens_and_nothing_is_charged() {
    let mut run = plan("a, b, c").at_gates();
    ["src/a.rs", "src/b.rs", "src/c.rs"].into_iter().for_each(|file| run.revise(&[file], 2));
    run.reject(&["src/a.rs"]);
    assert_eq!(run.decision(), "proceed steering_budget_exhausted");
    assert_eq!((run.card().reason, run.charges()), (CardReason::BudgetExhausted, (6, vec![2, 2, 2])));
}

#[test]
fn a_subtask_gets_three_revisions_and_its_fourth_rejection_reaches_a_person() {
    let mut run = plan("a, b").at_gates();
    run.revise(&["src/a.rs"], 3);
    run.reject(&["src/a.rs", "src/b.rs"]);
    assert_eq!((run.card().reason, run.charges()), (CardReason::BudgetExhausted, (3, vec![3, 0])));
    assert_eq!(run.event("coordinator.steering_decision")["escalation"], "human_review");
}

#[test]
fn a_spent_subtask_that_is_not_implicated_holds_nobody_up() {
    let mut run = plan("a, b after a").at_gates();
    run.revise(&["src/b.rs"], 3);
    run.revise(&["src/a.rs"], 1);
    assert_eq!((run.charges(), run.subtask("b").turns), ((4, vec![1, 3]), 5));
}

#[test]
fn when_every_implicated_subtask_is_resumable_each_is_steered_in_place() {
    let mut run = plan("a").authors(&["ann", "bob"]).at_gates();
    let child_run = run.subtask("a").child_run_id.unwrap();
    run.reject(&[]);
    assert_eq!(run.decisions(), ["in_place_steer resumable"]);
    let turn = run.turn("a");
    assert_eq!((turn.agent.as_str(), turn.child_run, turn.resume_on), ("ann", child_run, Some(HOST)));
    assert_eq!(run.workspace("a"), ["src/a.rs"]);
    assert_eq!((run.charges(), run.locked_out("a").len()), ((1, vec![1]), 0));
}

#[test]
fn otherwise_all_of_them_are_dispatched_fresh() {
    let mut run =
        plan("a, b").authors(&["ann", "bob"]).with(|it| it.config.agents[1].resumable = Some(false)).at_gates();
    run.reject(&[]);
    assert_eq!(run.decisions(), ["dispatch_fresh strict_lockout"]);
    assert_eq!((run.turn("a").resume_on, run.charges()), (None, (1, vec![1, 1])));
}

#[test]
fn a_decision_charges_once_however_often_its_job_arrives() {
    let mut run = plan("a").at_gates();
    run.judge("review", finding(Verdict::RequestChanges, "No.", &[]));
    let job = run.job("steer");
    assert_eq!([(); 2].map(|()| run.world.tell(Input::Decide { job })), [Answer::Done, Answer::Ignored]);
    assert_eq!(run.charges(), (1, vec![1]));
}

#[test]
fn a_persons_request_is_decided_alone_and_skips_the_first_four_rows() {
    let mut run = plan("a, b").gates(&["review", "safety"]).at_gates();
    run.finish("review", failed(FailureReason::SetupFailed));
    run.conclude("safety", finding(Verdict::Blocking, "A key.", &[]));
    run.review(request_for_changes(&["src/a.rs"])).unwrap();
    run.signal(signal(Source::Agent, Severity::Blocking, "Hold on.")).unwrap();
    run.decide();
    assert_eq!(run.working(), ["a"]);
    assert_eq!(run.directives()[1..], [DirectiveStatus::Executing, DirectiveStatus::Queued]);
}

#[test]
fn a_directive_executes_until_each_target_has_finished_a_turn_that_consumed_it() {
    let mut run = plan("a, b").at_gates();
    run.reject(&[]);
    run.work("a");
    run.lose("b");
    assert_eq!((run.directives(), run.working()), (vec![DirectiveStatus::Executing], vec!["b".into()]));
    run.work("b");
    assert_eq!(run.directives(), [DirectiveStatus::Applied]);
}
