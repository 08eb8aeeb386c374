//! The states of a run, of a subtask and of a directive.

use super::*;

fn state(run: &Scene) -> [&'static str; 3] {
    let summary = run.view().summary;
    assert_eq!(summary.coordinator_steerable, summary.stage != Stage::Done);
    [summary.plan_status.as_str(), summary.stage.as_str(), summary.status.as_str()]
}

#[test]
fn a_run_is_dispatching_while_its_base_is_resolved_and_turns_run() {
    assert_eq!(state(&plan("a").submit()), ["dispatching", "prepare", "in_progress"]);
    assert_eq!(state(&plan("a").start()), ["dispatching", "turns", "in_progress"]);
}

#[test]
fn a_run_is_assembling_through_assembly_gates_merge_and_scribe() {
    let mut run = plan("a").with(|it| it.config.scribe.agent = JUDGE.parse().ok()).start();
    run.work("a");
    assert_eq!(state(&run), ["assembling", "assemble", "in_progress"]);
    run.assemble();
    assert_eq!(state(&run), ["assembling", "gates", "in_progress"]);
    run.revise(&[], 1);
    run.pass_all();
    run.approve(&[]).unwrap();
    assert_eq!(state(&run), ["assembling", "merge", "in_progress"]);
    run.merge();
    assert_eq!(state(&run), ["assembling", "scribe", "in_progress"]);
}

#[test]
fn a_run_is_steering_while_directives_are_stored_and_the_decision_is_pending() {
    let mut run = plan("a").at_gates();
    run.judge("review", finding(Verdict::RequestChanges, "No.", &[]));
    assert_eq!(state(&run), ["assembly_steering", "steering", "in_progress"]);
    assert_eq!(run.jobs(), ["steer"]);
    assert_eq!(run.subtask("a").status, SubtaskStatus::AssembleReady);
}

#[test]
fn a_run_in_review_waits_for_ever_and_holds_no_worker() {
    let mut run = plan("a").at_card();
    assert_eq!(state(&run), ["in_review", "review", "awaiting_review"]);
    assert_eq!(run.jobs(), NOBODY);
    run.wait_hours(24 * 400);
    assert_eq!(run.approve(&[]), Ok(Answer::Done));
}

#[test]
fn a_delivered_run_is_complete() {
    let mut run = plan("a").at_card();
    run.approve(&[]).unwrap();
    run.merge();
    assert_eq!(state(&run), ["assembly_complete", "done", "completed"]);
    assert_eq!(run.view().summary.merged_commit, Some(run.world.git.tip()));
}

#[test]
fn a_declined_run_is_done() {
    let mut run = plan("a").at_card();
    run.decline().unwrap();
    assert_eq!(state(&run), ["assembly_declined", "done", "declined"]);
}

#[test]
fn a_stopped_run_is_done() {
    let mut run = plan("a").start();
    run.steer(Verb::Stop, None).unwrap();
    assert_eq!(state(&run), ["stopped", "done", "stopped"]);
}

#[test]
fn a_subtask_is_pending_then_dispatched_then_running_then_ready() {
    let mut run = plan("a, b after a").start();
    assert_eq!(run.subtask("b").status, SubtaskStatus::Pending);
    run.work("a");
    assert_eq!(run.subtask("b").status, SubtaskStatus::Dispatched);
    run.claim("b");
    assert_eq!(run.subtask("b").status, SubtaskStatus::Running);
    run.work("b");
    assert_eq!(run.subtask("b").status, SubtaskStatus::AssembleReady);
}

#[test]
fn a_subtask_that_changed_nothing_is_completed_and_counts_as_ready() {
    let mut run = plan("a, b after a").start();
    run.write("a", &[]);
    assert_eq!(run.subtask("a").status, SubtaskStatus::Completed);
    assert_eq!(run.event("subtask.completed")["subtaskId"], "a");
    assert_eq!(run.working(), ["b"]);
}

#[test]
fn a_directive_is_queued_then_executing_then_applied() {
    let mut run = plan("a").at_gates();
    run.judge("review", finding(Verdict::RequestChanges, "No.", &[]));
    assert_eq!(run.directives(), [DirectiveStatus::Queued]);
    run.decide();
    assert_eq!(run.directives(), [DirectiveStatus::Executing]);
    run.work("a");
    assert_eq!(run.directives(), [DirectiveStatus::Applied]);
}

#[test]
fn a_directive_that_is_open_when_the_run_ends_is_superseded() {
    let mut run = plan("a").at_gates();
    run.reject(&[]);
    run.signal(signal(Source::Agent, Severity::RequestChanges, "And this.")).unwrap();
    run.steer(Verb::Stop, None).unwrap();
    assert_eq!(run.directives(), [DirectiveStatus::Superseded, DirectiveStatus::Superseded, DirectiveStatus::Applied]);
}
