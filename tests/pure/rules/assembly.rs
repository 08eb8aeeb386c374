//! Merging the subtasks, and what becomes of those that conflict.

use super::*;

fn depends_on(run: &Scene, subtask: &str) -> serde_json::Value {
    json!(run.subtask(subtask).depends_on)
}

/// Each of these subtasks changes `src/lib.rs`.
fn collide(run: &mut Scene, subtasks: &[&str]) {
    subtasks.iter().for_each(|subtask| run.write(subtask, &["src/lib.rs"]));
}

#[test]
fn subtasks_are_merged_in_dependency_order_with_ties_in_plan_order() {
    let mut run = plan("late after early, first, early, last").start();
    run.work("last");
    run.work_all();
    let started = run.event("coordinator.assembly_started");
    assert_eq!(started["includedSubtaskIds"], json!(["first", "early", "late", "last"]));
    assert_eq!(started["integrationBranch"], format!("reconvene/{}", run.world.run.id));
}

#[test]
fn in_one_pass_each_conflicting_subtask_gains_a_dependency_on_every_earlier_one_that_changed_the_path() {
    let mut run = plan("a, other, b, c").start();
    run.work("other");
    collide(&mut run, &["a", "b", "c"]);
    run.assemble();
    assert_eq!((depends_on(&run, "b"), depends_on(&run, "c")), (json!(["a"]), json!(["a", "b"])));
    collide(&mut run, &["b", "c"]);
    run.assemble();
    assert_eq!(run.jobs(), ["review"]);
}

#[test]
fn the_pass_is_one_signal_that_charges_the_plan_alone_and_locks_nobody_out() {
    let mut run = plan("a, b, c").forgetful(&["ann", "bob"]).start();
    collide(&mut run, &["a", "b", "c"]);
    run.assemble();
    assert_eq!(run.events("coordinator.steering_received").len(), 1);
    assert_eq!(run.event("coordinator.steering_received")["source"], "coordinator");
    assert_eq!(run.decisions(), ["dispatch_fresh merge_conflict"]);
    assert_eq!(run.charges(), (1, vec![0, 0, 0]));
    assert_eq!(run.authors(), ["ann", "bob", "ann"]);
}

#[test]
fn with_no_budget_left_conflicting_subtasks_count_as_missing() {
    let mut run = plan("a, b").steering(|it| it.max_plan_iterations = 0).start();
    collide(&mut run, &["a", "b"]);
    run.assemble();
    run.assemble();
    run.pass_all();
    assert_eq!(run.card().reason, CardReason::TurnFailed);
    assert!(run.card().detail.starts_with("Missing: b."));
    assert_eq!(run.subtask("b").files.len(), 1);
}

#[test]
fn a_conflict_in_a_subtasks_base_is_handled_the_same_way_and_charged_once() {
    let mut run = plan("a, b, c after a b, d after a b").start();
    collide(&mut run, &["a", "b"]);
    run.work("c");
    run.work("d");
    assert_eq!(run.events("run.cancelled").len(), 2);
    assert_eq!((run.working(), depends_on(&run, "b")), (vec!["b".into()], json!(["a"])));
    run.work_all();
    assert_eq!(run.jobs(), ["review"]);
    assert_eq!(run.charges(), (1, vec![0; 4]));
}

#[test]
fn a_file_conflicts_with_a_folder_of_its_name() {
    let mut run = plan("a, other, b").start();
    run.write("a", &["docs/guide.md"]);
    run.work("other");
    run.write("b", &["docs"]);
    let conflicts = vec![Conflict { subtask: SubtaskNo(3), paths: vec![RepoPath::from_bytes(b"docs")] }];
    run.finish("assemble", Err(conflicts));
    assert_eq!(depends_on(&run, "b"), json!(["a"]));
}
