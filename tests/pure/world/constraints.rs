//! What the store relies on: the named constraints of its tables, and the columns that it never updates.

use reconvene::run::*;

use super::Change;

pub(super) fn check_untouched(before: &Run, run: &Run) {
    let rows = run.subtasks.changed().count()
        + run.directives.changed().count()
        + run.rounds.changed().count()
        + run.jobs.changed().count();
    assert!(rows == 0 && run.state == before.state, "a refused or ignored input changed the run");
}

pub(super) fn check(&Change { before, run, events, .. }: &Change) {
    let mut sequence = before.state.last_sequence;
    for event in events {
        sequence += 1;
        assert_eq!(event.sequence, sequence, "a gap in the sequence");
    }
    assert_eq!(run.state.last_sequence, sequence, "a gap in the sequence");
    check_state(&run.state);

    for (_, subtask) in run.subtasks.changed() {
        let is_under_way = matches!(subtask.status, SubtaskStatus::Dispatched | SubtaskStatus::Running);
        assert!(!subtask.status.is_ready() || subtask.work.is_some(), "ready_means_it_has_work");
        assert_eq!(is_under_way, subtask.job.is_some(), "under_way_means_it_has_a_job");
        let is_locked_out = subtask.agent.as_ref().is_some_and(|agent| subtask.locked_out.contains(agent));
        assert!(!is_locked_out, "the_author_is_not_locked_out");
    }
    for (id, directive) in run.directives.changed() {
        let is_executing = directive.status == DirectiveStatus::Executing;
        assert!(!is_executing || !directive.implicated.is_empty(), "executing_means_it_has_a_scope");
        assert!(directive.verb().is_none() || directive.source() == Source::HumanReview, "a_verb_is_a_persons_act");
        if let Some(old) = before.directives.get(id) {
            let Directive { status, round, implicated, .. } = directive.clone();
            assert_eq!(*directive, Directive { status, round, implicated, ..old.clone() }, "a fixed column changed");
        }
    }
    for (id, round) in run.rounds.changed() {
        if let Some(old) = before.rounds.get(id) {
            assert!((old.base, old.tree) == (round.base, round.tree), "a fixed column changed");
        }
    }
    for (_, job) in run.jobs.changed() {
        assert!(job.status != JobStatus::Running || job.attempt > 0, "running_means_it_was_claimed");
        assert!(job.pause.is_none() || job.status == JobStatus::Queued, "only_a_queued_job_is_paused");
    }
}

/// `budgets_are_not_negative` holds by the counters' type.
fn check_state(state: &RunState) {
    let status = state.plan_status();
    let fits = matches!(
        (status.as_str(), state.stage().as_str()),
        ("dispatching", "prepare" | "turns")
            | ("assembling", "assemble" | "gates" | "merge" | "scribe")
            | ("assembly_steering", "steering")
            | ("in_review", "review")
            | ("in_pull_request", "pull_request")
            | ("assembly_complete" | "assembly_declined" | "stopped", "done")
    );
    assert!(fits, "stage_fits_plan_status");
    assert_eq!(state.card().is_some(), status == PlanStatus::InReview, "card_is_open_exactly_in_review");
    let is_delivering = matches!(state.stage(), Stage::Merge | Stage::Scribe);
    assert!(!is_delivering || state.approval().is_some(), "only_an_approval_is_delivered");
    assert!(status != PlanStatus::Complete || state.delivered().is_some(), "a_complete_run_has_its_commit");
}
