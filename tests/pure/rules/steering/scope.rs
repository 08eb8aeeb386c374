//! Which subtasks a finding sends back.

use super::*;

const FALLBACK: &str = "coordinator.assembly_implicated_scope_fallback";

#[test]
fn the_subtasks_that_changed_a_hinted_file_are_implicated() {
    let mut run = plan("a, b, c").at_gates();
    run.reject(&["./src/a.rs:12", "c.rs", "no/such.rs"]);
    assert_eq!(run.working(), ["a", "c"]);
    assert_eq!(run.events(FALLBACK).len(), 0);
}

#[test]
fn the_subtasks_that_a_signal_names_are_implicated() {
    let mut run = plan("a, b, c, d").at_gates();
    let named = Signal {
        subtask_ids: vec!["a".parse().unwrap()],
        child_run_id: run.subtask("b").child_run_id,
        target_files: Some(vec!["src/c.rs".into()]),
        ..signal(Source::Agent, Severity::RequestChanges, "No.")
    };
    run.signal(named).unwrap();
    run.pass_all();
    assert_eq!(run.working(), ["a", "b", "c"]);
}

#[test]
fn a_rename_counts_under_both_names() {
    for name in ["README.md", "GUIDE.md"] {
        let mut run = plan("a, b").start();
        run.edit("a", |git, tree| {
            let copied = git.write(tree, "GUIDE.md", git.read(tree, "README.md"));
            git.write(copied, "README.md", ABSENT)
        });
        run.work_all();
        run.reject(&[name]);
        assert_eq!(run.working(), ["a"]);
    }
}

#[test]
fn dependents_are_rebuilt_with_their_authors_and_are_neither_locked_out_nor_charged() {
    let mut run = plan("a, b after a, c after b, d").forgetful(&["ann", "bob"]).at_gates();
    run.revise(&["src/a.rs"], 1);
    let requested = run.event("coordinator.assembly_changes_requested");
    assert_eq!(requested["implicatedSubtaskIds"], json!(["a"]));
    assert_eq!(requested["dependentSubtaskIds"], json!(["b", "c"]));
    assert_eq!(requested["redispatchSubtaskIds"], json!(["a", "b", "c"]));
    assert_eq!(["a", "b", "c", "d"].map(|id| run.subtask(id).turns), [2, 2, 2, 1]);
    assert_eq!(run.authors(), ["bob", "bob", "ann", "bob"]);
    assert_eq!((run.charges(), run.locked_out("b").len()), ((1, vec![1, 0, 0, 0]), 0));
}

#[test]
fn with_no_hint_line_everyone_is_implicated_and_the_fallback_says_why() {
    let mut run = plan("a, b").at_gates();
    run.conclude("review", finding(Verdict::RequestChanges, "The fault is in src/a.rs.", &[]));
    assert_eq!(run.working(), ["a", "b"]);
    assert_eq!(run.event(FALLBACK)["reason"], "no_target_files_field");
}

#[test]
fn with_hints_that_match_nothing_everyone_is_implicated_and_the_fallback_says_why() {
    let mut run = plan("a, b").at_gates();
    run.reject(&["README.md"]);
    assert_eq!(run.working(), ["a", "b"]);
    let expected = json!({
        "workPlanId": run.world.run.id, "source": "rubberduck", "reviewer": "review",
        "reason": "target_files_matched_nothing", "namedFiles": ["README.md"],
        "touchedFiles": ["src/a.rs", "src/b.rs"], "contributorIds": ["a", "b"],
    });
    assert_eq!(run.event(FALLBACK), expected);
}

#[test]
fn recovery_works_from_the_stored_scope_even_when_the_hint_would_now_match_others() {
    let mut run = plan("a, b").at_gates();
    run.reject(&["src/a.rs"]);
    run.steer(Verb::Amend, Some("b")).unwrap();
    run.write("b", &["src/a.rs"]);
    run.lose("a");
    run.fail_turns("a", 1);
    assert_eq!(run.working(), ["a"]);
    assert_eq!(run.world.run.directives[DirectiveId(1)].implicated, [SubtaskNo(1)]);
}
