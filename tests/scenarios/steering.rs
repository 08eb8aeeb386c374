//! The steering rules that depend on real workspaces, conversations and processes.

use crate::harness::*;

const FAILS_ROUND_1_ON_A: &str =
    r#"[ $RECONVENE_ROUND != 1 ] || { echo "a is wrong"; echo "TARGET_FILES: a.txt"; exit 1; }"#;
const REMEMBERS: &str =
    r#"echo "$RECONVENE_TURN" >> "$RECONVENE_SESSION_DIR/turns"; echo $(cat "$RECONVENE_SESSION_DIR/turns") > a.txt"#;

#[test]
fn a_hand_over_keeps_the_work_and_rebuilds_the_dependents() {
    let world = World::new();
    let author = format!("{WRITES_ITS_FILE}\ncp a.txt \"seen-by-$RECONVENE_SUBTASK\" || true");
    let roster = [agent("one", &author, ""), agent("two", &author, "")].concat();
    let run = world.submit(&[&subtasks("a b:a c"), &roster, &tests(FAILS_ROUND_1_ON_A)]);
    let card = run.card("gates_passed");
    assert_eq!(run.decisions(), ["dispatch_fresh strict_lockout"]);
    assert_eq!(each(&card["subtasks"], "locked_out_agents"), json!([["one"], [], []]));
    assert_eq!(each(&card["subtasks"], "turns"), json!([2, 2, 1]));
    assert_contains(world.told("prompt-a-2"), "taking it over from one");
    assert_contains(world.told("prompt-b-2"), "a is wrong");
    run.deliver();
    assert_eq!([world.repo.file("a.txt"), world.repo.file("seen-by-b")], ["one 1\ntwo 2", "one 1\ntwo 2"]);
}

#[test]
fn a_revision_in_place_goes_to_the_host_that_has_the_conversation() {
    let world = World::new();
    let _other = world.start_worker("other", &["--roles=turn"]);
    let gate = tests(r#"[ $RECONVENE_ROUND = 4 ] || { echo TARGET_FILES: a.txt; exit 1; }"#);
    let run = world.submit(&[&subtasks("a"), &agent("one", REMEMBERS, "resumable = true"), &gate]);
    run.card("gates_passed");
    assert_eq!(run.decisions(), ["in_place_steer resumable"; 3]);
    run.deliver();
    assert_eq!(world.repo.file("a.txt"), "1 2 3 4");
}

#[test]
fn a_conversation_that_is_gone_gives_one_visible_fresh_start_at_no_further_charge() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "resumable = true")]);
    let before = run.card("gates_passed");
    std::fs::remove_dir_all(world.folder().join("home/cache")).unwrap();
    run.request_changes("more, please", &[]);
    let after = run.card("gates_passed");
    assert_eq!(run.decisions(), ["in_place_steer resumable", "dispatch_fresh in_place_unresumable"]);
    assert_eq!((&after["steering_iterations"], &after["subtasks"][0]["recovery_attempts"]), (&json!(1), &json!(1)));
    assert_ne!(before["subtasks"][0]["child_run_id"], after["subtasks"][0]["child_run_id"]);
    assert_contains(world.told("prompt-a-3"), "more, please");
    assert_contains(run.cli("diff", &["--full"]).ok(), "+one 1\n+one 3");
}

#[test]
fn a_conversation_on_a_silent_host_is_started_afresh_elsewhere() {
    let world = World::with_worker(&["--roles=coordinator,web,assemble,gate,merge", "--lease=2s"]);
    let first = world.start_worker("first", &["--roles=turn", "--lease=2s"]);
    let run = world.submit(&[&subtasks("a"), &agent("one", REMEMBERS, "resumable = true")]);
    run.card("gates_passed");
    drop(first);
    let _second = world.start_worker("second", &["--roles=turn", "--lease=2s"]);
    run.request_changes("again", &[]);
    run.card("gates_passed");
    assert_eq!(run.decisions(), ["in_place_steer resumable", "dispatch_fresh in_place_unresumable"]);
}

#[test]
fn conflicting_subtasks_are_ordered_and_markers_left_in_are_a_failed_turn() {
    let world = World::new();
    let script = r#"cat > "$SHARED/prompt-$RECONVENE_SUBTASK-$RECONVENE_TURN"
        case $RECONVENE_TURN in 1) echo $RECONVENE_SUBTASK > README.md ;; 2) ;; *) sed -i '/^[<=>]\{7\}/d' README.md ;; esac"#;
    let run = world.submit(&[&subtasks("a b"), &agent("one", script, "")]);
    let card = run.card("gates_passed");
    assert_eq!(run.decisions(), ["dispatch_fresh merge_conflict", "dispatch_fresh turn_failed"]);
    assert_eq!(each(&run.events("run.failed"), "reason"), json!(["conflict_markers"]));
    assert_eq!(each(&card["subtasks"], "depends_on"), json!([[], ["a"]]));
    assert_contains(world.told("prompt-b-2"), "README.md: both sides changed it");
    run.deliver();
    assert_eq!(world.repo.file("README.md"), "a\nb");
}

#[test]
fn after_three_failures_the_rest_is_gated_and_retry_gives_new_tries() {
    let world = World::new();
    let script = format!(
        "[ $RECONVENE_SUBTASK != a ] || [ -e \"$SHARED/mended\" ] || {{ echo broken; exit 3; }}\n{WRITES_ITS_FILE}"
    );
    let run = world.submit(&[&subtasks("a b:a c"), &agent("one", &script, ""), &tests("test -f c.txt")]);
    let card = run.card("turn_failed");
    assert_eq!(each(&card["subtasks"], "status"), json!(["failed", "pending", "assemble_ready"]));
    assert_eq!(each(&card["review"]["gates"], "verdict"), json!(["pass"]));
    assert_contains(&card["review"]["detail"], "status 3");
    assert_contains(run.cli("approve", &["--yes"]).fails(1), "missing_subtasks");

    world.release("mended");
    run.steer(&["retry"]);
    assert_eq!(run.card("gates_passed")["steering_iterations"], 0);
}

#[test]
fn redirect_cuts_a_turn_short_and_keeps_its_files() {
    let world = World::new();
    let script =
        format!("{WRITES_ITS_FILE}\n[ $RECONVENE_TURN != 1 ] || {{ echo here > \"$SHARED/started\"; sleep 600; }}");
    let run = world.submit(&[&subtasks("a"), &agent("one", &script, "")]);
    world.told("started");
    run.steer(&["redirect", "-m", "go the other way"]);
    assert_eq!(run.card("gates_passed")["steering_iterations"], 0);
    assert_eq!(each(&run.events("run.cancelled"), "reason"), json!(["redirected"]));
    assert_contains(world.told("prompt-a-2"), "go the other way");
    assert_contains(run.cli("diff", &[]).ok(), "+one 1\n+one 2");
}

#[test]
fn amend_lets_the_turn_finish_and_then_gives_another() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", &format!("{WRITES_ITS_FILE}\n{}", held_until("go")), "")]);
    world.told("prompt-a-1");
    assert_eq!(run.cli("steer", &["amend", "-m", "and this too", "--json"]).json()["status"], "executing");
    world.release("go");
    assert_eq!(each(&run.card("gates_passed")["directives"], "status"), json!(["applied"]));
    assert_eq!(run.events("run.cancelled"), json!([]));
    assert_contains(world.told("prompt-a-2"), "and this too");
}

#[test]
fn stop_ends_the_run_and_its_processes_on_another_worker() {
    let world = World::with_worker(&["--roles=coordinator,web,assemble"]);
    let _author = world.start_worker("other", &["--roles=turn"]);
    let script = r#"exec 9> "$SHARED/lock"; flock 9; echo here > "$SHARED/started"; sleep 600"#;
    let run = world.submit(&[&subtasks("a"), &agent("one", script, "")]);
    world.told("started");
    let lock = std::fs::File::open(world.shared("lock")).unwrap();
    assert!(lock.try_lock().is_err());
    run.steer(&["stop"]);
    assert_eq!(run.wait()["status"], "stopped");
    until("the agent's processes end", || lock.try_lock().is_ok());
}

#[test]
fn a_signal_from_outside_is_judged_with_the_round_even_if_the_gates_pass() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a b"), &agent("one", &format!("{WRITES_ITS_FILE}\n{}", held_until("go")), "")]);
    let signal =
        json!({ "source": "agent", "severity": "request-changes", "feedback": "b is slow", "subtask_ids": ["b"] });
    let (status, directive) = world.post(&run.path("/signals"), signal);
    assert_eq!((status, &directive["status"]), (201, &json!("queued")));
    world.release("go");
    assert_eq!(each(&run.card("gates_passed")["subtasks"], "turns"), json!([1, 2]));
    assert_contains(world.told("prompt-b-2"), "b is slow");
}

#[test]
fn a_stale_index_lock_is_cleared_and_a_young_one_is_waited_out() {
    let world = World::with_worker(&["--stale-lock-threshold-seconds=1"]);
    let script = format!(
        "{WRITES_ITS_FILE}\ntouch .git/index.lock; [ $RECONVENE_SUBTASK = young ] || touch -d '1 hour ago' .git/index.lock"
    );
    let run = world.submit(&[&subtasks("old young"), &agent("one", &script, "")]);
    assert_eq!(each(&run.card("gates_passed")["subtasks"], "files"), json!([["old.txt"], ["young.txt"]]));
    assert_eq!(run.events("run.failed"), json!([]));
}

#[test]
fn an_index_lock_with_a_live_owner_is_left_alone_and_the_turn_fails_with_evidence() {
    let world = World::with_worker(&["--sandbox=none", "--stale-lock-threshold-seconds=1"]);
    let first = format!(
        "touch -d '1 hour ago' .git/index.lock; echo \"$PWD/.git/index.lock\" > \"$SHARED/path\"; {}",
        held_until("go")
    );
    let script = format!("{WRITES_ITS_FILE}\n[ $RECONVENE_TURN != 1 ] || {{ {first}; }}");
    let run = world.submit(&[&subtasks("a"), &agent("one", &script, "")]);
    let _owner = std::fs::File::open(world.told("path").trim()).unwrap();
    world.release("go");
    run.card("gates_passed");
    let failed = &run.events("run.failed")[0];
    assert_eq!(failed["reason"], "commit_failed_persistent");
    for (key, value) in [("lock_present", true), ("cleared", false), ("live_git_proc", true)] {
        assert_eq!(each(&failed["evidence"]["attempts"], key), json!([value, value, value]), "{key}");
    }
    assert!(failed["evidence"]["attempts"][0]["age_s"].as_f64().unwrap() > 3_000.0);
    assert_eq!(run.events("subtask.completed"), json!([]));
}
