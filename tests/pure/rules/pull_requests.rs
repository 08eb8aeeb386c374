//! A run that goes on from its pull request.

use super::*;

fn proposed(draft: Draft) -> Scene {
    let mut run = draft.with(|it| it.config.delivery.deliver = Deliver::PullRequest).at_card();
    approve_and_push(&mut run);
    run
}

fn approve_and_push(run: &mut Scene) {
    run.approve(&[]).unwrap();
    run.merge();
    assert_eq!((run.status(), run.jobs().len()), (RunStatus::InPullRequest, 0));
}

fn hear(run: &mut Scene, change: impl FnOnce(&mut Sighting)) -> Answer {
    let mut seen = run.world.sighting();
    change(&mut seen);
    run.world.tell(Input::PullRequest(RequestNews::Open(seen)))
}

#[test]
fn comments_are_one_request_for_changes_and_neither_they_nor_their_answers_count_again() {
    let mut run = proposed(plan("a, b, c"));
    let remarks = vec![remark("1", Some(SubtaskNo(1))), remark("2", Some(SubtaskNo(3)))];
    hear(&mut run, |seen| seen.remarks = remarks.clone());
    run.decide();
    assert_eq!((run.working(), run.view().summary.human_review_round_trips), (vec!["a".into(), "c".into()], 1));
    run.work_all();
    run.pass_all();
    approve_and_push(&mut run);
    assert_eq!(hear(&mut run, |seen| seen.remarks = [remarks, vec![remark("re 1", None)]].concat()), Answer::Ignored);
}

#[test]
fn news_that_was_gathered_before_the_runs_last_event_is_not_believed() {
    let mut run = proposed(plan("a"));
    let late = Sighting { remarks: vec![remark("1", None)], ..run.world.sighting() };
    run.steer(Verb::Send, None).unwrap();
    assert_eq!(run.world.tell(Input::PullRequest(RequestNews::Open(late))), Answer::Ignored);
}

#[test]
fn a_failed_check_is_a_finding_under_the_usual_budget_and_is_heard_once_for_a_commit() {
    let mut run = proposed(plan("a").steering(|it| it.max_plan_iterations = 1));
    let fails = |seen: &mut Sighting| seen.checks = vec![failed_check("ci", false)];
    hear(&mut run, fails);
    run.decide();
    run.work_all();
    run.pass_all();
    approve_and_push(&mut run);
    hear(&mut run, fails);
    run.decide();
    assert_eq!(run.card().reason, CardReason::BudgetExhausted);
    approve_and_push(&mut run);
    assert_eq!(hear(&mut run, fails), Answer::Ignored);
}

#[test]
fn a_check_that_fails_on_the_target_too_is_only_a_notice() {
    let mut run = proposed(plan("a"));
    hear(&mut run, |seen| seen.checks = vec![failed_check("ci", true)]);
    assert_eq!((run.status(), run.view().notices[0].kind), (RunStatus::InPullRequest, NoticeKind::CheckFailsOnTarget));
}

#[test]
fn a_merge_during_a_revision_ends_the_run_and_says_what_is_not_in_it() {
    let mut run = proposed(plan("a"));
    run.steer(Verb::Amend, None).unwrap();
    run.decide();
    run.world.tell(Input::PullRequest(RequestNews::Merged(run.world.git.tip())));
    assert_eq!((run.status(), run.view().notices[0].kind), (RunStatus::Completed, NoticeKind::MergedEarly));
}

#[test]
fn a_closed_request_declines_the_run() {
    let mut run = proposed(plan("a"));
    run.world.tell(Input::PullRequest(RequestNews::Closed));
    assert_eq!(run.status(), RunStatus::Declined);
}
