//! From the approval to the target, which may have moved.

use super::*;

/// Two subtasks, approved after `tests` and `review` passed.
fn approved() -> Scene {
    let mut run = plan("a, b").forgetful(&["ann", "bob"]).gates(&["tests", "review"]).at_card();
    run.approve(&[]).unwrap();
    run
}

fn merge_after_a_commit_to(run: &mut Scene, path: &str) {
    run.world.git.move_target(path);
    run.merge();
}

#[test]
fn after_a_crash_a_recorded_candidate_that_the_target_contains_counts_as_delivered() {
    let mut run = approved();
    let attempt = run.claim("merge");
    run.world.merged(attempt);
    let pushed = run.world.git.tip();
    run.lose("merge");
    merge_after_a_commit_to(&mut run, "NEWS");
    assert_eq!(run.view().summary.merged_commit, Some(pushed));
    assert_eq!(run.world.git.target.len(), 3);
}

#[test]
fn a_worker_that_has_lost_the_job_cannot_record_a_candidate() {
    let mut run = approved();
    let attempt = run.claim("merge");
    run.lose("merge");
    assert_eq!(run.world.tell(Input::Candidate { attempt, commit: run.world.git.tip() }), Answer::Ignored);
}

#[test]
fn on_a_moved_target_the_build_test_gates_run_on_the_carried_tree_and_it_lands_with_no_second_approval() {
    let mut run = approved();
    merge_after_a_commit_to(&mut run, "NEWS");
    assert_eq!(run.jobs(), ["tests"]);
    run.pass_all();
    run.merge();
    assert_eq!(run.status(), RunStatus::Completed);
    assert!(run.target_has("NEWS") && run.target_has("src/a.rs"));
}

#[test]
fn a_conflict_with_the_target_makes_its_tip_the_base_and_leads_through_steering_to_a_new_card() {
    let mut run = approved();
    merge_after_a_commit_to(&mut run, "src/b.rs");
    run.decide();
    assert_eq!(run.decisions(), ["dispatch_fresh guidance"]);
    assert_eq!((run.working(), run.turn("b").root), (vec!["b".into()], run.world.git.tip()));
    run.work_all();
    run.pass_all();
    assert_eq!(run.card().reason, CardReason::GatesPassed);
}

#[test]
fn a_gate_that_passed_before_and_fails_on_the_carried_tree_goes_back_to_steering() {
    let mut run = approved();
    merge_after_a_commit_to(&mut run, "NEWS");
    run.conclude("tests", finding(Verdict::RequestChanges, "1 failed", &["src/a.rs"]));
    assert_eq!((run.working(), run.turn("a").root), (vec!["a".into()], run.world.git.tip()));
    assert!(!run.target_has("src/a.rs"));
}

#[test]
fn a_gate_that_the_person_saw_failing_does_not_hold_the_carried_tree_up() {
    let mut run = plan("a").gates(&["tests"]).steering(|it| it.max_plan_iterations = 0).at_gates();
    let failure = finding(Verdict::RequestChanges, "1 failed", &["src/a.rs"]);
    run.conclude("tests", failure.clone());
    run.approve(&[]).unwrap();
    merge_after_a_commit_to(&mut run, "NEWS");
    run.judge("tests", failure);
    run.merge();
    assert_eq!(run.status(), RunStatus::Completed);
}

#[test]
fn a_gate_that_cannot_run_on_the_carried_tree_blocks_the_merge() {
    let mut run = approved();
    merge_after_a_commit_to(&mut run, "NEWS");
    run.finish("tests", failed(FailureReason::SetupFailed));
    assert_eq!(run.card().reason, CardReason::MergeBlocked);
}

#[test]
fn the_third_move_in_one_delivery_blocks_the_merge() {
    let mut run = approved();
    for _ in 0..2 {
        merge_after_a_commit_to(&mut run, "NEWS");
        run.pass_all();
    }
    merge_after_a_commit_to(&mut run, "NEWS");
    assert_eq!(run.card().reason, CardReason::MergeBlocked);
}

#[test]
fn the_queues_own_landings_do_not_count_as_moves() {
    let mut run = approved();
    for _ in 0..5 {
        run.world.git.move_target("NEWS");
        let attempt = run.claim("merge");
        let MergeResult::Carried { tip, tree, followers, .. } = run.world.merged(attempt) else {
            panic!("not carried")
        };
        run.report(attempt, MergeResult::Carried { tip, tree, by_the_queue: true, followers });
        run.pass_all();
    }
    run.merge();
    assert_eq!(run.status(), RunStatus::Completed);
}

#[test]
fn a_run_follows_only_one_with_the_same_commands_and_only_if_what_its_approver_saw_can_be_named() {
    let (leader, mut others) = (approved(), [["tests"], ["lint"]].map(|gates| plan("a").gates(&gates).at_card()));
    let mut red = plan("a").gates(&["tests"]).steering(|it| it.max_plan_iterations = 0).at_gates();
    red.conclude("tests", finding(Verdict::RequestChanges, "1 failed", &["src/a.rs"]));
    let follows =
        |run: &mut Scene| run.approve(&[]).is_ok() && run.world.run.as_a_follower_of(&leader.world.run).is_some();
    assert_eq!(Vec::from_iter(others.iter_mut().chain([&mut red]).map(follows)), [true, false, false]);
    assert!(leader.world.run.may_lead() && !red.world.run.may_lead());
}

#[test]
fn a_refused_push_opens_a_card_in_gits_own_words_and_retry_delivers() {
    let mut run = approved();
    let failure = Failure::new(FailureReason::WorkerError, "remote: protected branch");
    run.finish("merge", Outcome::Failed { failure });
    assert_eq!((run.card().reason, &*run.card().detail), (CardReason::MergeBlocked, "remote: protected branch"));
    run.steer(Verb::Retry, None).unwrap();
    run.merge();
    assert_eq!(run.status(), RunStatus::Completed);
}

#[test]
fn retry_does_not_deliver_past_a_risk_that_joined_the_card() {
    let mut run = approved();
    run.finish("merge", failed(FailureReason::WorkerError));
    run.signal(signal(Source::Rai, Severity::Blocking, "A key.")).unwrap();
    assert_eq!(run.steer(Verb::Retry, None), Err(RefusalKind::UnacceptedRisk));
}

#[test]
fn an_approval_may_switch_to_delivering_a_branch() {
    let mut run = approved();
    run.finish("merge", failed(FailureReason::WorkerError));
    run.review(Review { deliver: Some(Deliver::Branch), ..approval(run.tree(), &[]) }).unwrap();
    run.merge();
    assert_eq!((run.status(), run.target_has("src/a.rs")), (RunStatus::Completed, false));
}

#[test]
fn after_a_branch_was_blocked_the_target_moves_only_for_an_approval_that_says_so() {
    for (deliver, moves) in [(None, false), (Some(Deliver::Merge), true)] {
        let mut run = approved();
        run.finish("merge", failed(FailureReason::WorkerError));
        run.review(Review { deliver: Some(Deliver::Branch), ..approval(run.tree(), &[]) }).unwrap();
        run.finish("merge", failed(FailureReason::WorkerError));
        run.review(Review { deliver, ..approval(run.tree(), &[]) }).unwrap();
        run.merge();
        assert_eq!((run.status(), run.target_has("src/a.rs")), (RunStatus::Completed, moves));
    }
}

#[test]
fn a_scribes_failure_never_undoes_a_delivery() {
    let mut run = plan("a").at_card_with_a_scribe();
    run.approve(&[]).unwrap();
    run.merge();
    run.finish("scribe", failed(FailureReason::Timeout));
    assert_eq!(run.event("coordinator.assembly_scribe_completed")["reason"], "it broke");
    assert_eq!(run.status(), RunStatus::Completed);
}

#[test]
fn a_gate_that_the_person_saw_unable_to_run_does_not_block_the_carried_tree() {
    let mut run = plan("a").gates(&["tests"]).at_gates();
    run.finish("tests", failed(FailureReason::WorkerError));
    run.approve(&[]).unwrap();
    merge_after_a_commit_to(&mut run, "NEWS");
    run.finish("tests", failed(FailureReason::WorkerError));
    run.merge();
    assert!(run.target_has("src/a.rs"));
}

#[test]
fn a_scribe_waits_out_a_limit_for_fifteen_minutes_in_all_and_no_longer() {
    let mut run = plan("a").at_card_with_a_scribe();
    run.approve(&[]).unwrap();
    run.merge();
    for status in [RunStatus::InProgress, RunStatus::Completed] {
        let pause = Pause { reason: "a usage limit".into(), until: run.world.now + chrono::Duration::minutes(10) };
        run.world.tell(Input::Pause { job: run.job("scribe"), pause });
        assert_eq!(run.status(), status);
        run.wait_hours(1);
    }
    assert!(run.event("coordinator.assembly_scribe_completed")["reason"].to_string().contains("a usage limit"));
}
