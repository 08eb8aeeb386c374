//! When a subtask gets a turn, who takes it, and what it starts from.

use super::*;

#[test]
fn a_subtask_starts_when_all_that_it_depends_on_is_ready() {
    let mut run = plan("c after a b, a, b").start();
    assert_eq!(run.working(), ["a", "b"]);
    run.work("a");
    assert_eq!(run.working(), ["b"]);
    run.work("b");
    assert_eq!(run.working(), ["c"]);
}

#[test]
fn a_subtask_waits_for_a_dependency_that_is_ready_but_due() {
    let mut run = plan("a, b after a").start();
    run.steer(Verb::Amend, Some("a")).unwrap();
    run.work("a");
    assert_eq!(run.working(), ["a"]);
    run.work("a");
    assert_eq!(run.working(), ["b"]);
}

#[test]
fn a_turn_consumes_the_instructions_present_at_its_dispatch() {
    let mut run = plan("a").at_gates();
    run.reject(&[]);
    run.steer(Verb::Amend, Some("a")).unwrap();
    assert_eq!(run.turn("a").consumes, [DirectiveId(1)]);
    run.work("a");
    assert_eq!(run.turn("a").consumes, [DirectiveId(2)]);
}

#[test]
fn a_subtask_is_due_again_when_the_work_under_it_changes_during_its_turn() {
    let mut run = plan("a, b after a").start();
    run.work("a");
    run.steer(Verb::Amend, Some("a")).unwrap();
    run.work("a");
    run.work("b");
    assert_eq!(run.turn("b").turn, 2);
}

#[test]
fn a_dependent_is_not_rebuilt_when_the_revision_changed_nothing() {
    let mut run = plan("a, b after a").at_gates();
    run.reject(&["src/a.rs"]);
    run.write("a", &[]);
    assert_eq!(run.jobs(), ["assemble"]);
}

#[test]
fn assembly_starts_when_nothing_runs_or_can_start() {
    let mut run = plan("a, b").start();
    run.work("a");
    assert_eq!(run.jobs(), ["b"]);
    run.work("b");
    assert_eq!(run.jobs(), ["assemble"]);
}

#[test]
fn making_a_subtask_due_cancels_an_unfinished_round_and_its_late_results_are_ignored() {
    let mut run = plan("a, b").at_gates();
    let reviewer = run.claim("review");
    run.steer(Verb::Amend, Some("b")).unwrap();
    assert_eq!(run.jobs(), ["b"]);
    let late = finding(Verdict::RequestChanges, "No.", &[]);
    assert_eq!(run.report(reviewer, late), Answer::Ignored);
}

#[test]
fn a_base_holds_exactly_the_transitive_dependencies_whatever_else_has_finished() {
    let mut run = plan("a, other, b after a, c after a, tip after b c").start();
    ["other", "a", "b"].into_iter().for_each(|subtask| run.work(subtask));
    assert_eq!(run.workspace("c"), ["src/a.rs"]);
    run.work("c");
    assert_eq!(run.workspace("tip"), ["src/a.rs", "src/b.rs", "src/c.rs"]);
}

#[test]
fn a_later_turn_starts_from_the_earlier_work_carried_onto_the_new_base() {
    let mut run = plan("a, b after a, c after a, tip after b c").at_gates();
    run.reject(&["src/b.rs"]);
    run.write("b", &["src/new.rs"]);
    assert_eq!(run.working(), ["tip"]);
    assert_eq!(run.workspace("tip"), ["src/a.rs", "src/b.rs", "src/c.rs", "src/new.rs", "src/tip.rs"]);
}

#[test]
fn the_first_author_is_the_eligible_agent_with_the_fewest_subtasks_and_ties_go_by_the_roster() {
    let run = plan("a, b, c").authors(&["ann", "bob"]).start();
    assert_eq!(run.authors(), ["ann", "bob", "ann"]);
}

#[test]
fn a_subtask_that_names_its_agent_gets_it_and_counts_towards_its_share() {
    let draft = plan("a, b, c").authors(&["ann", "bob"]);
    let run = draft.with(|it| it.plan.subtasks[2].agent = "ann".parse().ok()).start();
    assert_eq!(run.authors(), ["bob", "ann", "ann"]);
}

#[test]
fn an_agent_is_eligible_only_when_its_roles_hold_the_subtasks_role() {
    let mut draft = plan("a, b, guide");
    draft.config.agents.insert(0, agent("writer", &["docs"], true));
    draft.plan.subtasks[2].role = "docs".parse().unwrap();
    assert_eq!(draft.start().authors(), ["ann", "ann", "writer"]);
}

#[test]
fn a_result_that_arrives_twice_counts_once() {
    let mut run = plan("a").start();
    let attempt = run.claim("a");
    run.work("a");
    assert_eq!(run.report(attempt, failed(FailureReason::Timeout)), Answer::Ignored);
    assert_eq!(run.world.tell(Input::Claim { job: attempt.job }), Answer::Ignored);
    assert_eq!(run.events("subtask.assemble_ready").len(), 1);
}
