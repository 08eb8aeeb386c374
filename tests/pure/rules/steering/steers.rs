//! An operator's verbs, at a card and away from one.

use super::*;

#[test]
fn send_is_a_note_on_the_timeline_and_changes_nothing_else() {
    for mut run in [plan("a").start(), plan("a").at_card()] {
        let before = run.view();
        run.steer(Verb::Send, Some("a")).unwrap();
        let note = run.event("coordinator.steering");
        assert_eq!([&note["kind"], &note["status"], &note["note"]], ["send", "applied", "Use tabs."]);
        assert_eq!((run.view().subtasks, run.view().review), (before.subtasks, before.review));
    }
}

#[test]
fn send_amend_and_redirect_need_an_instruction() {
    let mut run = plan("a").start();
    for verb in [Verb::Send, Verb::Amend, Verb::Redirect] {
        assert_eq!(run.send_steer(Steer { instruction: None, ..steer(verb, None) }), Err(RefusalKind::Invalid));
    }
}

#[test]
fn at_a_card_amend_and_redirect_are_exactly_a_request_for_changes() {
    for verb in [Verb::Amend, Verb::Redirect] {
        let mut run = plan("a, b").at_gates();
        run.revise(&[], 3);
        run.reject(&[]);
        run.steer(verb, None).unwrap();
        run.decide();
        assert_eq!(run.directives()[4..], [DirectiveStatus::Relayed, DirectiveStatus::Executing]);
        assert_eq!((run.charges(), run.view().summary.human_review_round_trips), ((1, vec![1, 1]), 1));
        assert_eq!(run.event("coordinator.assembly_implicated_scope_fallback")["source"], "human-review");
    }
}

#[test]
fn at_a_card_a_target_implicates_that_subtask_and_those_that_changed_the_same_files() {
    let mut run = plan("a, b after a, c").start();
    run.write("a", &["src/lib.rs"]);
    run.write("b", &["src/lib.rs"]);
    run.work_all();
    run.pass_all();
    run.send_steer(Steer { target_child_run_id: run.subtask("b").child_run_id, ..steer(Verb::Amend, None) }).unwrap();
    run.decide();
    assert_eq!(run.charges(), (1, vec![1, 1, 0]));
}

#[test]
fn away_from_a_card_amend_makes_its_target_due_with_the_same_author_in_place_at_no_charge() {
    let mut run = plan("a, b").authors(&["ann", "bob"]).start();
    run.work("a");
    run.steer(Verb::Amend, Some("a")).unwrap();
    let turn = run.turn("a");
    assert_eq!((turn.agent.as_str(), turn.resume_on, turn.consumes), ("ann", Some(HOST), vec![DirectiveId(1)]));
    assert_eq!(run.charges(), (0, vec![0, 0]));
}

#[test]
fn amend_lets_a_running_turn_finish() {
    let mut run = plan("a").start();
    let attempt = run.claim("a");
    run.steer(Verb::Amend, Some("a")).unwrap();
    assert!(!run.world.run.jobs[attempt.job].cut_short);
    run.work("a");
    assert_eq!(run.directives(), [DirectiveStatus::Executing]);
}

#[test]
fn redirect_cuts_a_running_turn_short_and_keeps_its_files() {
    let mut run = plan("a").start();
    let (attempt, base) = (run.claim("a"), run.target_tree());
    run.steer(Verb::Redirect, Some("a")).unwrap();
    assert!(run.world.run.jobs[attempt.job].cut_short);
    let draft = Some(Span { base, tree: run.world.git.touch(base, "src/half.rs") });
    run.report(attempt, TurnResult::CutShort { draft, host: Some(HOST) });
    assert_eq!(run.event("run.cancelled")["reason"], "redirected");
    assert_eq!(run.workspace("a"), ["src/half.rs"]);
    assert_eq!((run.turn("a").resume_on, run.turn("a").consumes), (Some(HOST), vec![DirectiveId(1)]));
}

#[test]
fn redirect_replaces_a_turn_that_has_not_started_or_whose_worker_is_lost() {
    let mut run = plan("a").start();
    run.steer(Verb::Redirect, None).unwrap();
    run.claim("a");
    run.steer(Verb::Redirect, None).unwrap();
    run.lose("a");
    assert_eq!((run.turn("a").turn, run.turn("a").consumes), (3, vec![DirectiveId(1), DirectiveId(2)]));
}

#[test]
fn away_from_a_card_a_bare_steer_goes_to_every_unfinished_subtask_or_to_all_if_all_are_finished() {
    let mut run = plan("a, b, c after b").start();
    run.work("a");
    run.steer(Verb::Amend, None).unwrap();
    run.work_all();
    assert_eq!(["a", "b", "c"].map(|id| run.subtask(id).turns), [1, 2, 1]);
    run.steer(Verb::Amend, None).unwrap();
    run.work_all();
    assert_eq!(["a", "b", "c"].map(|id| run.subtask(id).turns), [2, 3, 2]);
}

#[test]
fn a_steer_that_meets_a_pending_decision_comes_after_it() {
    let mut run = plan("a, b").at_gates();
    run.judge("review", finding(Verdict::RequestChanges, "No.", &["src/a.rs"]));
    run.steer(Verb::Amend, Some("b")).unwrap();
    assert_eq!(run.jobs(), ["a", "b"]);
    assert_eq!(run.charges(), (1, vec![1, 0]));
}

#[test]
fn retry_runs_a_failed_setup_again() {
    let mut run = plan("a").submit();
    run.finish("prepare", failed(FailureReason::SetupFailed));
    run.steer(Verb::Retry, None).unwrap();
    run.finish("prepare", run.world.prepared());
    run.finish("a", failed(FailureReason::SetupFailed));
    run.steer(Verb::Retry, None).unwrap();
    assert_eq!(run.jobs(), ["a"]);
}

#[test]
fn retry_gives_a_failed_subtask_new_tries_and_leaves_the_others_alone() {
    let mut run = plan("a, b").gates(&[]).start();
    run.fail_turns("b", 3);
    run.work_all();
    run.steer(Verb::Retry, None).unwrap();
    run.fail_turns("b", 2);
    assert_eq!(run.jobs(), ["b"]);
}

#[test]
fn retry_runs_a_failed_gate_again() {
    let mut run = plan("a").at_gates();
    run.finish("review", failed(FailureReason::Timeout));
    run.steer(Verb::Retry, None).unwrap();
    run.assemble();
    run.pass_all();
    assert_eq!((run.card().reason, run.subtask("a").turns), (CardReason::GatesPassed, 1));
}

#[test]
fn past_the_cost_limit_retry_grants_the_same_amount_again() {
    let mut run = plan("a, b after a, c after b").steering(|it| it.max_cost_usd = Some(1.0)).start();
    run.work_for("a", dollars(1.5));
    run.steer(Verb::Retry, None).unwrap();
    run.work_for("b", dollars(0.9));
    run.work_for("c", dollars(0.1));
    assert_eq!(run.card().reason, CardReason::CostLimit);
}

#[test]
fn retry_is_refused_away_from_a_card_and_where_nothing_failed() {
    assert_eq!(plan("a").start().steer(Verb::Retry, None), Err(RefusalKind::NoOpenCard));
    assert_eq!(plan("a").at_card().steer(Verb::Retry, None), Err(RefusalKind::NothingToRetry));
}

#[test]
fn stop_ends_the_run_at_a_card() {
    let mut run = plan("a").at_card();
    run.steer(Verb::Stop, None).unwrap();
    assert_eq!((run.status(), run.view().review), (RunStatus::Stopped, None));
}

#[test]
fn stop_ends_the_run_and_its_turns() {
    let mut run = plan("a, b").start();
    let attempt = run.claim("a");
    run.steer(Verb::Stop, None).unwrap();
    assert!(!run.world.run.is_current(attempt));
    assert_eq!((run.status(), run.events("run.cancelled").len()), (RunStatus::Stopped, 2));
}

#[test]
fn in_the_stages_merge_and_scribe_only_send_is_taken() {
    let mut run = plan("a").at_card_with_a_scribe();
    let taken = |run: &mut Scene| Verb::ALL.iter().filter(|&&verb| run.steer(verb, None).is_ok()).collect::<Vec<_>>();
    run.approve(&[]).unwrap();
    assert_eq!(taken(&mut run), [&Verb::Send]);
    run.merge();
    assert_eq!(taken(&mut run), [&Verb::Send]);
}
