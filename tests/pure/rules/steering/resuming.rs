//! When a conversation can be continued, and what happens when it turns out that it cannot.

use super::*;

#[test]
fn nothing_is_resumable_with_keep_sessions_off() {
    let mut run = plan("a").steering(|it| it.keep_sessions = false).at_gates();
    run.reject(&[]);
    assert_eq!(run.decisions(), ["dispatch_fresh single_eligible_agent"]);
}

#[test]
fn a_conversation_is_resumable_only_while_it_is_younger_than_the_retention() {
    for (hours, decision) in [(23, "in_place_steer resumable"), (24, "dispatch_fresh single_eligible_agent")] {
        let mut run = plan("a").at_gates();
        run.wait_hours(hours);
        run.reject(&[]);
        assert_eq!(run.decisions(), [decision]);
    }
}

#[test]
fn a_round_that_repeats_a_rejected_tree_is_not_resumable() {
    let mut run = plan("a").authors(&["ann", "bob"]).at_gates();
    run.reject(&[]);
    run.write("a", &[]);
    run.assemble();
    run.decide();
    assert_eq!(run.decisions(), ["in_place_steer resumable", "dispatch_fresh strict_lockout"]);
}

#[test]
fn one_author_changing_nothing_is_no_repeat_while_the_whole_tree_differs() {
    let mut run = plan("a, b").at_gates();
    run.reject(&[]);
    run.write("a", &[]);
    run.work_all();
    run.reject(&["src/a.rs"]);
    assert_eq!(run.decision(), "in_place_steer resumable");
}

/// After `mishap`, the same author has a new child run with the same instruction, at no further charge.
fn assert_starts_over_after(mishap: impl FnOnce(&mut Scene)) {
    let mut run = plan("a").authors(&["ann", "bob"]).at_gates();
    run.reject(&[]);
    let resumed = run.turn("a");
    mishap(&mut run);
    assert_eq!(run.decisions(), ["in_place_steer resumable", "dispatch_fresh in_place_unresumable"]);
    let fresh = run.turn("a");
    assert_ne!(fresh.child_run, resumed.child_run);
    assert_eq!((fresh.agent, fresh.consumes, fresh.resume_on), (resumed.agent, resumed.consumes, None));
    assert_eq!((run.charges(), run.locked_out("a").len()), ((1, vec![1]), 0));
}

#[test]
fn a_resume_that_fails_starts_over_visibly() {
    assert_starts_over_after(|run| {
        run.finish("a", TurnResult::Unresumable { detail: "it is gone".into(), draft: None })
    });
}

#[test]
fn a_host_that_is_silent_before_it_claims_the_turn_starts_it_over_visibly() {
    assert_starts_over_after(|run| {
        run.world.tell(Input::HostSilent { job: run.job("a") });
    });
}

#[test]
fn a_host_that_falls_silent_after_it_claims_the_turn_starts_it_over_visibly() {
    assert_starts_over_after(|run| {
        run.lose("a");
        run.world.tell(Input::HostSilent { job: run.job("a") });
    });
}

#[test]
fn a_conversation_that_expires_while_its_subtask_waits_starts_over_visibly() {
    let mut run = plan("a, b after a").at_gates();
    run.reject(&[]);
    run.wait_hours(24);
    run.work("a");
    assert_eq!(run.decision(), "dispatch_fresh in_place_unresumable");
    assert_eq!(run.turn("b").resume_on, None);
}

#[test]
fn nothing_is_resumable_with_a_retention_of_zero() {
    let mut run = plan("a").steering(|it| it.session_retention = "0s".parse().unwrap()).at_gates();
    run.reject(&[]);
    assert_eq!(run.decision(), "dispatch_fresh single_eligible_agent");
}
