//! Signals from outside.

use super::*;

fn objection() -> Signal {
    signal(Source::Agent, Severity::RequestChanges, "It breaks the importer.")
}

#[test]
fn a_signal_cannot_claim_the_source_human_review() {
    let mut run = plan("a").at_card();
    assert_eq!(run.signal(Signal { source: Source::HumanReview, ..objection() }), Err(RefusalKind::Invalid));
}

#[test]
fn a_signal_that_names_what_the_run_does_not_have_is_refused() {
    let mut run = plan("a").start();
    let child_run_id = Some(ChildRunId(uuid::Uuid::nil()));
    assert_eq!(run.signal(Signal { child_run_id, ..objection() }), Err(RefusalKind::Invalid));
    let subtask_ids = vec!["z".parse().unwrap()];
    assert_eq!(run.signal(Signal { subtask_ids, ..objection() }), Err(RefusalKind::Invalid));
}

#[test]
fn feedback_past_256_kib_is_refused() {
    let mut run = plan("a").start();
    assert!(run.signal(Signal { feedback: "x".repeat(256 << 10).into(), ..objection() }).is_ok());
    let feedback = "x".repeat((256 << 10) + 1).into();
    assert_eq!(run.signal(Signal { feedback, ..objection() }), Err(RefusalKind::TooLarge));
}

#[test]
fn an_advisory_signal_is_applied_at_once() {
    let mut run = plan("a").start();
    run.signal(Signal { severity: Severity::Advisory, ..objection() }).unwrap();
    assert_eq!(run.directives(), [DirectiveStatus::Applied]);
    assert_eq!(run.decisions(), ["advisory advisory"]);
}

#[test]
fn any_other_waits_and_is_judged_with_the_next_round_even_if_all_gates_pass() {
    let mut run = plan("a").start();
    run.signal(objection()).unwrap();
    run.work_all();
    assert_eq!((run.directives(), run.subtask("a").turns), (vec![DirectiveStatus::Queued], 1));
    run.pass_all();
    assert_eq!(run.turn("a").consumes, [DirectiveId(1)]);
}

#[test]
fn a_signal_about_the_current_tree_is_not_stale_in_any_letter_case() {
    let mut run = plan("a").at_gates();
    run.signal(Signal { tree_hash: Some(run.tree().to_string().to_uppercase().into()), ..objection() }).unwrap();
    run.pass_all();
    assert_eq!(run.working(), ["a"]);
}

#[test]
fn at_a_card_a_signal_is_added_to_it_and_nothing_restarts() {
    let mut run = plan("a").at_card();
    run.signal(objection()).unwrap();
    assert_eq!(run.decisions(), ["proceed gates_passed"]);
    assert_eq!(&*run.card().feedback[0].feedback, "It breaks the importer.");
    assert_eq!(run.events("coordinator.assembly_review_requested").len(), 1);
}

#[test]
fn a_waiting_signal_settles_with_a_card_that_opens_before_any_round() {
    let mut run = plan("a").start();
    run.signal(objection()).unwrap();
    run.finish("a", failed(FailureReason::SetupFailed));
    assert_eq!((run.directives(), run.card().feedback.len()), (vec![DirectiveStatus::Applied], 1));
}

#[test]
fn signals_are_refused_in_the_stages_merge_and_scribe_and_after_the_end() {
    let mut run = plan("a").at_card_with_a_scribe();
    run.approve(&[]).unwrap();
    assert_eq!(run.signal(objection()), Err(RefusalKind::TooLate));
    run.merge();
    assert_eq!(run.signal(objection()), Err(RefusalKind::TooLate));
    run.finish("scribe", Ended);
    assert_eq!(run.signal(objection()), Err(RefusalKind::TooLate));
}
