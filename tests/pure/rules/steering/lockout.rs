//! Who takes over after a rejection.

use super::*;

/// A signal from `source` sends back work that `bob` could take over from `ann`.
fn after_feedback_from(source: Source) -> Scene {
    let mut run = plan("a").forgetful(&["ann", "bob"]).at_gates();
    run.signal(signal(source, Severity::RequestChanges, "No.")).unwrap();
    run.pass_all();
    run
}

#[test]
fn a_request_for_changes_from_a_gate_or_an_agent_is_a_rejection() {
    for source in [Source::Rai, Source::Rubberduck, Source::BuildTest, Source::Agent] {
        let run = after_feedback_from(source);
        assert_eq!(run.event("coordinator.steering_decision")["disposition"], "rejection");
        assert_eq!(run.locked_out("a"), ["ann"]);
    }
}

#[test]
fn a_persons_request_for_changes_is_a_rejection() {
    let mut run = plan("a").forgetful(&["ann", "bob"]).at_card();
    run.request_changes(&[]);
    assert_eq!(run.locked_out("a"), ["ann"]);
}

#[test]
fn feedback_from_the_coordinator_or_a_step_is_guidance_so_each_author_stays_in_a_new_child_run() {
    for source in [Source::Coordinator, Source::Step] {
        let run = after_feedback_from(source);
        assert_eq!(run.decisions(), ["dispatch_fresh guidance"]);
        assert_eq!(run.event("coordinator.steering_decision")["disposition"], "guidance");
        assert_ne!(run.event("subtask.dispatched")["childRunId"], run.event("subtask.assemble_ready")["childRunId"]);
        assert_eq!((run.authors(), run.locked_out("a").len()), (vec!["ann".into()], 0));
    }
}

#[test]
fn guidance_that_is_decided_with_a_rejection_still_locks_nobody_out() {
    let mut run = plan("a, b").forgetful(&["ann", "bob"]).at_gates();
    let guidance = signal(Source::Step, Severity::RequestChanges, "Add a comment.");
    run.signal(Signal { subtask_ids: vec!["b".parse().unwrap()], ..guidance }).unwrap();
    run.reject(&["src/a.rs"]);
    assert_eq!((run.locked_out("a").len(), run.locked_out("b").len()), (1, 0));
}

#[test]
fn when_each_has_another_agent_the_author_is_locked_out_and_the_next_in_the_roster_takes_over() {
    let mut run = plan("a, b").forgetful(&["ann", "bob", "cy"]).at_gates();
    let rejected = run.subtask("b").child_run_id.unwrap();
    run.reject(&["src/b.rs"]);
    assert_eq!(run.decisions(), ["dispatch_fresh strict_lockout"]);
    let rotation = json!({ "subtaskId": "b", "rotatedFrom": "bob", "rotatedTo": "cy", "lockedOutRoster": ["bob"] });
    assert_eq!(run.event("coordinator.steering_decision")["rotations"], json!([rotation]));
    assert_eq!((run.workspace("b"), run.turn("b").consumes), (vec!["src/b.rs".into()], vec![DirectiveId(1)]));
    assert_ne!(run.turn("b").child_run, rejected);
    run.work_all();
    run.reject(&["src/b.rs"]);
    assert_eq!(run.authors(), ["ann", "ann"]);
    assert_eq!(run.locked_out("b"), ["bob", "cy"]);
}

#[test]
fn when_one_has_no_other_agent_and_there_is_feedback_all_keep_their_authors() {
    let mut run = plan("a, b").forgetful(&["ann", "bob"]).at_gates();
    run.revise(&["src/a.rs"], 1);
    let earlier = run.subtask("b").child_run_id.unwrap();
    run.reject(&[]);
    assert_eq!(run.decision(), "dispatch_fresh single_eligible_agent");
    assert_eq!(run.authors(), ["bob", "bob"]);
    assert_eq!((run.locked_out("a").len(), run.locked_out("b").len()), (1, 0));
    assert_ne!(run.turn("b").child_run, earlier);
    assert_eq!((run.workspace("b"), run.charges()), (vec!["src/b.rs".into()], (2, vec![2, 1])));
}

#[test]
fn an_earlier_round_is_context_too() {
    let mut run = plan("a").forgetful(&["ann"]).at_gates();
    run.revise(&[], 1);
    run.conclude("review", finding(Verdict::RequestChanges, "", &[]));
    assert_eq!(run.decision(), "dispatch_fresh single_eligible_agent");
}

#[test]
fn when_one_has_no_other_agent_and_there_is_no_context_a_card_opens_and_nothing_is_charged() {
    let mut run = plan("a").forgetful(&["ann"]).at_gates();
    run.conclude("review", finding(Verdict::RequestChanges, " \n", &[]));
    assert_eq!(run.decisions(), ["proceed lockout_no_context"]);
    assert_eq!((run.card().reason, run.charges()), (CardReason::LockoutNoContext, (0, vec![0])));
}

#[test]
fn an_agent_that_took_over_but_has_written_nothing_yet_is_not_locked_out() {
    let mut run = plan("a").forgetful(&["ann", "bob", "cy"]).at_gates();
    run.reject(&[]);
    run.finish("a", failed(FailureReason::SetupFailed));
    run.request_changes(&[]);
    assert_eq!(run.locked_out("a"), ["ann"]);
    assert_eq!(run.turn("a").agent.as_str(), "bob");
}
