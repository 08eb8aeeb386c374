use reconvene::plan::Drafting;

use super::*;

fn drafted(then: Drafting) -> Scene {
    let mut run = plan("a").with(|it| (it.plan.draft, it.plan.subtasks) = (Some(then), Vec::new())).start();
    run.finish("plan", vec![subtask("a", &[]), subtask("b", &["a"]), subtask("c", &["b"])]);
    run
}

#[test]
fn a_draft_that_is_to_run_goes_straight_on() {
    assert_eq!(drafted(Drafting::Run).working(), ["a"]);
}

#[test]
fn a_draft_for_review_is_edited_on_its_card_and_starts_only_when_told() {
    let mut run = drafted(Drafting::Review);
    run.steer(Verb::Drop, Some("b")).unwrap();
    run.add("d", &["c"]).unwrap();
    assert_eq!((run.card().reason, run.jobs().len()), (CardReason::PlanReview, 0));
    assert_eq!(run.review(approval(TreeId([9; 20]), &[])), Err(RefusalKind::NoRound));
    run.steer(Verb::Start, None).unwrap();
    assert_eq!(json!(Vec::from_iter(run.view().subtasks.iter().map(|it| &it.depends_on))), json!([[], ["a"], ["c"]]));
    assert_eq!(run.steer(Verb::Start, None), Err(RefusalKind::NoOpenCard));
}

#[test]
fn a_person_may_start_subtasks_of_their_own_if_those_are_valid() {
    let mut run = drafted(Drafting::Review);
    let start = |subtasks| Steer { subtasks: Some(subtasks), ..Steer::new(Verb::Start) };
    for invalid in [vec![], vec![subtask("x", &["y"])], vec![subtask("x", &[]), subtask("x", &[])]] {
        assert_eq!(run.send_steer(start(invalid)), Err(RefusalKind::Invalid));
    }
    run.send_steer(start(vec![subtask("x", &[])])).unwrap();
    assert_eq!(run.working(), ["x"]);
}

#[test]
fn a_draft_that_is_sent_back_is_drafted_again() {
    let mut run = drafted(Drafting::Review);
    run.review(request_for_changes(&[])).unwrap();
    run.finish("plan", vec![subtask("x", &[])]);
    assert_eq!(run.card().plan, Some(vec![subtask("x", &[])]));
}

#[test]
fn a_planner_that_keeps_failing_opens_a_card_from_which_it_can_be_retried() {
    let mut run = plan("a").with(|it| (it.plan.draft, it.plan.subtasks) = (Some(Drafting::Run), Vec::new())).start();
    while run.status() == RunStatus::InProgress {
        run.finish("plan", failed(FailureReason::AgentError));
    }
    assert_eq!(run.card().reason, CardReason::SetupFailed);
    run.steer(Verb::Retry, None).unwrap();
    assert_eq!(run.jobs(), ["plan"]);
}
