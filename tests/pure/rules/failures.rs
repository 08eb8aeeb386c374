//! Turns that fail.

use super::*;

#[test]
fn a_failed_turn_starts_a_new_child_run_for_that_subtask_alone_at_no_charge() {
    for reason in [FailureReason::ExitStatus, FailureReason::Timeout, FailureReason::ConflictMarkers] {
        let mut run = plan("a, b").authors(&["ann", "bob"]).start();
        let (first, other) = (run.turn("a"), run.turn("b"));
        run.finish("a", failed(reason));
        assert_eq!(run.event("run.failed")["reason"], reason.as_str());
        assert_eq!(run.decisions(), ["dispatch_fresh turn_failed"]);
        assert_ne!(run.turn("a").child_run, first.child_run);
        assert_eq!((run.turn("a").agent, run.turn("b")), (first.agent, other));
        assert_eq!(run.charges(), (0, vec![0, 0]));
    }
}

#[test]
fn the_next_try_has_the_last_good_work_and_the_same_instruction() {
    let mut run = plan("a").at_gates();
    run.reject(&[]);
    run.fail_turns("a", 1);
    assert_eq!(run.workspace("a"), ["src/a.rs"]);
    assert_eq!((run.turn("a").consumes, run.turn("a").resume_on), (vec![DirectiveId(1)], Some(HOST)));
    assert_eq!(run.charges(), (1, vec![1]));
}

/// The turn writes the file, and then times out.
fn time_out(run: &mut Scene, subtask: &str, path: &str) {
    let Span { base, tree } = run.world.workspace(&run.turn(subtask)).unwrap();
    let draft = Some(Span { base, tree: run.world.git.touch(tree, path) });
    let failure = Failure::new(FailureReason::Timeout, "too slow");
    run.finish(subtask, TurnResult::Unfinished { failure, draft, host: Some(HOST) });
}

#[test]
fn the_second_try_goes_on_in_the_conversation_and_the_third_in_a_new_one_and_both_have_the_files() {
    let mut run = plan("a").start();
    let first = run.turn("a").child_run;
    time_out(&mut run, "a", "one");
    assert_eq!((run.turn("a").child_run, run.turn("a").resume_on), (first, Some(HOST)));
    time_out(&mut run, "a", "two");
    assert_eq!(run.turn("a").resume_on, None);
    assert_eq!(run.workspace("a"), ["one", "two"]);
    assert_eq!(run.decisions(), ["in_place_steer turn_failed", "dispatch_fresh turn_failed"]);
}

#[test]
fn unfinished_work_is_kept_and_never_assembled() {
    let mut run = plan("a, b").start();
    (0..3).for_each(|_| time_out(&mut run, "a", "half"));
    run.work_all();
    run.pass_all();
    assert_eq!(run.world.git.read(run.world.run.tree().unwrap(), "half"), ABSENT);
    assert!(run.card().detail.contains("--subtask a"), "{}", run.card().detail);
    run.steer(Verb::Retry, None).unwrap();
    assert_eq!(run.workspace("a"), ["half"]);
}

fn broken() -> TurnResult {
    TurnResult::SetupBroken { fault: "no such package".into(), inputs: vec![RepoPath::from_bytes(b"src/a.rs")] }
}

#[test]
fn work_that_breaks_setup_for_its_dependents_goes_back_to_its_author_once() {
    let mut run = plan("a, other, b after a other, c after a").start();
    ["a", "other"].into_iter().for_each(|subtask| run.work(subtask));
    run.finish("b", broken());
    run.finish("c", broken());
    assert_eq!(run.working(), ["a"]);
    assert_eq!(run.charges(), (1, vec![0; 4]));
    assert_eq!(run.decisions(), ["in_place_steer setup_broken"]);
    run.work("a");
    assert!(!run.world.run.gives_way_to_mend_setup(&run.turn("b"), &[RepoPath::from_bytes(b"src/a.rs")]));
}

#[test]
fn a_base_that_is_gone_moves_the_run_onto_the_tip_at_no_charge() {
    let mut run = plan("a, b after a").start();
    run.work("a");
    let base = run.turn("b").root;
    run.world.git.move_target("NEWS");
    let tip = run.world.git.tip();
    run.finish("b", Outcome::BaseGone { base, tip });
    assert_eq!((run.turn("b").root, run.charges()), (tip, (0, vec![0, 0])));
    assert!(run.workspace("b").iter().any(|path| path == "src/a.rs"));
    assert_eq!(run.event("run.cancelled")["reason"], "base_rewritten");
}

#[test]
fn a_failed_commit_is_reported_with_what_each_attempt_found() {
    let mut run = plan("a").start();
    let mut failure = Failure::new(FailureReason::CommitFailed, "index.lock exists");
    let detail = "it has an owner".into();
    failure.evidence.attempts =
        vec![LockReport { lock_present: true, cleared: false, age_s: Some(20.5), live_git_proc: true, detail }];
    run.finish("a", Outcome::Failed { failure });
    let attempt = json!({
        "lock_present": true, "cleared": false, "age_s": 20.5, "live_git_proc": true, "detail": "it has an owner"
    });
    assert_eq!(run.event("run.failed")["reason"], "commit_failed_persistent");
    assert_eq!(run.event("run.failed")["evidence"], json!({ "error": "index.lock exists", "attempts": [attempt] }));
    assert_eq!(run.events("subtask.completed").len(), 0);
}

#[test]
fn an_error_in_the_worker_is_a_failed_turn() {
    let mut run = plan("a").start();
    run.finish("a", failed(FailureReason::WorkerError));
    assert_eq!(run.event("run.failed")["reason"], "worker_error");
}

#[test]
fn the_third_try_goes_to_another_eligible_agent_and_nobody_is_locked_out() {
    let mut run = plan("a").authors(&["ann", "bob"]).start();
    run.fail_turns("a", 2);
    assert_eq!(run.authors(), ["bob"]);
    assert_eq!(run.locked_out("a"), NOBODY);
}

#[test]
fn the_third_try_stays_with_the_author_when_the_others_are_locked_out() {
    let mut run = plan("a").forgetful(&["ann", "bob"]).at_gates();
    run.reject(&[]);
    run.fail_turns("a", 2);
    assert_eq!(run.turn("a").agent.as_str(), "bob");
}

#[test]
fn only_failures_in_a_row_count() {
    let mut run = plan("a").start();
    run.fail_turns("a", 2);
    run.work_all();
    run.reject(&[]);
    run.fail_turns("a", 2);
    assert_eq!(run.working(), ["a"]);
}

#[test]
fn after_three_failures_the_rest_is_assembled_and_gated_and_a_card_lists_what_is_missing() {
    let mut run = plan("a, b after a, c").start();
    run.fail_turns("a", 3);
    assert_eq!(run.subtask("a").status, SubtaskStatus::Failed);
    run.work_all();
    assert_eq!(run.event("coordinator.assembly_started")["includedSubtaskIds"], json!(["c"]));
    run.pass_all();
    assert_eq!(run.card().reason, CardReason::TurnFailed);
    assert!(run.card().detail.starts_with("Missing: a, b."));
    assert_eq!(run.risks(), [RiskKind::MissingSubtasks]);
}

#[test]
fn a_directive_is_applied_when_its_target_goes_missing() {
    let mut run = plan("a").at_gates();
    run.reject(&[]);
    run.fail_turns("a", 3);
    assert_eq!(run.directives(), [DirectiveStatus::Applied]);
}
