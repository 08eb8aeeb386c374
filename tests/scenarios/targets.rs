//! No verb ignores a target that it was given.

use crate::harness::*;

#[test]
fn what_can_only_end_the_whole_run_is_refused_for_a_part_of_it() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a b"), &agent("one", WRITES_ITS_FILE, "")]);
    let card = run.card("gates_passed");
    assert_contains(run.cli("steer", &["stop", "--subtask", "b"]).fails(2), "with redirect");
    let (tree, child_run) = (&card["tree_hash"], &card["subtasks"][1]["child_run_id"]);
    let cases = [
        ("/steer", json!({ "kind": "stop", "subtask_id": "b" }), "leave the target out"),
        ("/steer", json!({ "kind": "stop", "target_child_run_id": child_run }), "leave the target out"),
        ("/assembly/review", json!({ "approved": true, "tree_hash": tree, "subtask_ids": ["a"] }), "the whole run"),
        ("/assembly/review", json!({ "declined": true, "target_files": ["b.txt"] }), "the whole run"),
    ];
    for (route, body, cure) in cases {
        let (status, refusal) = world.post(&run.path(route), body);
        assert_eq!(status, 400, "{refusal}");
        assert_contains(&refusal["message"], cure);
    }
    assert_eq!(run.status()["status"], "awaiting_review");
}

#[test]
fn a_retry_for_one_subtask_runs_only_that_one_again() {
    let world = World::new();
    let script = r#"[ "$RECONVENE_SUBTASK" = c ] || [ -e "$SHARED/mended" ] || exit 1"#;
    let run = world.submit(&[&subtasks("a b c"), &agent("one", script, "")]);
    run.card("turn_failed");
    world.release("mended");
    assert_contains(run.cli("steer", &["retry", "--subtask", "c"]).fails(1), "`c` has not failed; name one of a, b");
    run.steer(&["retry", "--subtask", "b"]);
    assert_eq!(each(&run.card("turn_failed")["subtasks"], "turns"), json!([3, 4, 1]));
}

#[test]
fn a_note_for_a_subtask_says_so_on_the_timeline() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a b"), &agent("one", WRITES_ITS_FILE, "")]);
    run.steer(&["send", "--subtask", "b", "-m", "Mind the tax"]);
    assert_eq!(each(&run.events("coordinator.steering"), "subtaskIds"), json!([["b"]]));
    assert_contains(run.timeline(), "tester steers with send for b: Mind the tax");
}

#[test]
fn changes_cannot_be_asked_of_an_earlier_round() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    run.card("gates_passed");
    run.request_changes("again", &[]);
    run.card("gates_passed");
    let ask = |round| {
        world.post(&run.path("/assembly/review"), json!({ "request_changes": true, "feedback": "no", "round": round }))
    };
    assert_contains(ask(1).1, "changes are made to the newest round");
    assert_eq!(ask(2).0, 200);
}
