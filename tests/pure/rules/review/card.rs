//! The card, and the three decisions on it.

use super::*;

#[test]
fn the_card_says_why_it_opened_with_the_feedback_and_each_gates_result() {
    let mut run = plan("a").gates(&["tests", "review"]).at_gates();
    run.revise(&[], 3);
    run.reject(&[]);
    let card = run.card();
    assert_eq!((card.reason, card.feedback.len(), card.rounds.len()), (CardReason::BudgetExhausted, 4, 4));
    let gates: Vec<_> = card.gates.iter().map(|gate| (gate.kind, gate.verdict.unwrap())).collect();
    assert_eq!(gates, [(GateKind::BuildTest, Verdict::Pass), (GateKind::Rubberduck, Verdict::RequestChanges)]);
    assert_eq!(run.directives(), [DirectiveStatus::Applied; 4]);
}

#[test]
fn an_approval_must_name_the_cards_tree() {
    let mut run = plan("a").at_gates();
    let earlier = run.tree();
    run.revise(&[], 1);
    run.pass_all();
    assert_eq!(run.review(approval(earlier, &[])), Err(RefusalKind::TreeMismatch));
    assert_eq!(run.review(Review { approved: true, ..Review::default() }), Err(RefusalKind::Invalid));
}

#[test]
fn a_card_with_no_round_cannot_be_approved() {
    let mut run = plan("a").start();
    run.finish("a", failed(FailureReason::SetupFailed));
    assert_eq!(run.review(approval(run.target_tree(), &[])), Err(RefusalKind::NoRound));
}

#[test]
fn an_approval_delivers_the_tree_even_with_failing_gates() {
    let mut run = plan("a").steering(|it| it.max_plan_iterations = 0).at_gates();
    run.reject(&[]);
    run.approve(&[]).unwrap();
    run.merge();
    assert_eq!((run.status(), run.target_tree()), (RunStatus::Completed, run.tree()));
}

#[test]
fn declining_ends_the_run_and_keeps_its_work() {
    let mut run = plan("a").at_card();
    let tree = run.tree();
    run.decline().unwrap();
    assert_eq!((run.status(), run.view().tree_hash), (RunStatus::Declined, Some(tree)));
    assert!(!run.target_has("src/a.rs"));
}

#[test]
fn a_decision_is_exactly_one_of_the_three_and_a_request_needs_feedback() {
    let mut run = plan("a").at_card();
    let blank = Review { feedback: Some(" ".into()), ..request_for_changes(&[]) };
    for review in [Review::default(), Review { declined: true, ..approval(run.tree(), &[]) }, blank] {
        assert_eq!(run.review(review), Err(RefusalKind::Invalid));
    }
}

#[test]
fn a_request_for_changes_zeroes_the_budgets_of_the_plan_the_implicated_and_their_dependents_then_charges_one() {
    let mut run = plan("a, b after a, c").at_gates();
    run.revise(&[], 3);
    run.reject(&[]);
    run.review(request_for_changes(&["src/a.rs"])).unwrap();
    assert_eq!((run.charges(), run.view().summary.human_review_round_trips), ((0, vec![0, 0, 3]), 1));
    run.decide();
    assert_eq!((run.charges(), run.working()), ((1, vec![1, 0, 3]), vec!["a".into()]));
}

#[test]
fn round_trips_have_no_cap_even_with_no_budget_at_all() {
    let mut run = plan("a").steering(|it| (it.max_plan_iterations, it.max_recovery_attempts) = (0, 0)).at_card();
    for _ in 0..25 {
        run.request_changes(&[]);
        run.work_all();
        run.reject(&[]);
    }
    assert_eq!(run.event("coordinator.steering")["humanReviewRoundTrip"], 25);
    assert_eq!(run.subtask("a").turns, 26);
}

#[test]
fn lockouts_stay_through_a_request_for_changes() {
    let mut run = plan("a").forgetful(&["ann", "bob"]).at_gates();
    run.revise(&[], 1);
    run.pass_all();
    run.request_changes(&[]);
    assert_eq!((run.authors(), run.locked_out("a")), (vec!["bob".into()], vec!["ann".into()]));
}

#[test]
fn failed_subtasks_get_the_feedback_too_and_three_new_tries() {
    let mut run = plan("a, b").start();
    run.fail_turns("b", 3);
    run.work_all();
    run.pass_all();
    run.request_changes(&["src/a.rs"]);
    run.fail_turns("b", 2);
    assert_eq!(run.turn("b").consumes, [DirectiveId(1)]);
    run.fail_turns("b", 1);
    assert_eq!(run.subtask("b").status, SubtaskStatus::Failed);
}

#[test]
fn past_the_cost_limit_a_request_for_changes_grants_the_same_amount_again() {
    let mut run = plan("a, b after a, c after b").steering(|it| it.max_cost_usd = Some(1.0)).start();
    run.work_for("a", dollars(1.5));
    run.request_changes(&[]);
    run.work_for("a", dollars(0.9));
    run.work_for("b", dollars(0.1));
    assert_eq!((run.card().reason, run.subtask("c").turns), (CardReason::CostLimit, 0));
}

#[test]
fn a_request_for_changes_before_the_base_is_known_reaches_the_first_turns() {
    let mut run = plan("a").submit();
    run.finish("prepare", failed(FailureReason::SetupFailed));
    run.request_changes(&[]);
    run.finish("prepare", run.world.prepared());
    assert_eq!(run.turn("a").consumes, [DirectiveId(1)]);
}

#[test]
fn of_two_decisions_that_race_one_wins_and_the_other_is_told_so() {
    let mut run = plan("a").at_card();
    run.review(request_for_changes(&[])).unwrap();
    assert_eq!(run.approve(&[]), Err(RefusalKind::NoOpenCard));
    assert_eq!(run.review(request_for_changes(&[])), Err(RefusalKind::NoOpenCard));
    assert_eq!(run.view().summary.human_review_round_trips, 1);
}

#[test]
fn approving_an_earlier_round_restores_its_work_and_delivers_it() {
    let mut run = plan("a, b").at_card();
    let first = run.tree();
    run.request_changes(&[]);
    ["a", "b"].into_iter().for_each(|subtask| run.write(subtask, &["src/lib.rs"]));
    run.assemble();
    run.work_all();
    run.pass_all();
    assert_eq!(run.approve_round(1, &[]), Ok(Answer::Done));
    run.merge();
    assert_eq!(run.target_tree(), first);
    let b = run.subtask("b");
    assert_eq!((b.status, b.depends_on.len(), b.files.len()), (SubtaskStatus::AssembleReady, 0, 1));
}

#[test]
fn work_that_the_approved_round_lacks_is_not_shown_as_delivered() {
    let mut run = plan("a, b").gates(&[]).start();
    run.fail_turns("b", 3);
    run.work_all();
    run.steer(Verb::Retry, None).unwrap();
    run.work_all();
    assert_eq!(run.approve_round(1, &[]), Err(RefusalKind::UnacceptedRisk));
    run.approve_round(1, &[RiskKind::MissingSubtasks]).unwrap();
    run.merge();
    assert_eq!((run.subtask("b").status, run.target_has("src/b.rs")), (SubtaskStatus::Failed, false));
}

#[test]
fn after_a_request_for_changes_the_card_names_the_round_that_the_person_last_saw() {
    let mut run = plan("a").at_gates();
    run.revise(&[], 1);
    run.pass_all();
    assert_eq!(run.card().since_round, None);
    run.request_changes(&[]);
    run.work_all();
    run.revise(&[], 1);
    run.pass_all();
    assert_eq!((run.card().since_round, run.card().rounds.len()), (Some(RoundNo(2)), 4));
}

#[test]
fn an_approval_with_only_the_start_of_the_hash_is_told_so() {
    let mut run = plan("a").at_card();
    let review = Review { tree_hash: Some(run.tree().to_string()[..10].into()), ..approval(run.tree(), &[]) };
    let refusal = run.world.apply(&Input::Review { review: review.try_into().unwrap(), sender: person() }).unwrap_err();
    assert!(refusal.error == RefusalKind::TreeMismatch && refusal.message.ends_with("give the whole hash"));
}

#[test]
fn a_blank_tree_hash_is_none() {
    let mut run = plan("a").at_card();
    let blank = Review { tree_hash: Some("".into()), ..Review::default() };
    assert_eq!(run.review(Review { approved: true, ..blank.clone() }), Err(RefusalKind::Invalid));
    assert_eq!(run.review(Review { declined: true, ..blank }), Ok(Answer::Done));
}
