//! Turns that end early.

use super::*;

#[test]
fn the_next_try_has_the_files_and_the_conversation_of_one_that_failed_and_is_told_why() {
    let world = World::new();
    for (ending, why) in [("exit 1", "exited with status 1"), ("sleep 600", "did not finish within 2s")] {
        let script = format!(
            r#"{KEEPS_ITS_PROMPT}; echo $RECONVENE_TURN | tee -a log >> "$RECONVENE_SESSION_DIR/memory"
            [ $RECONVENE_TURN != 1 ] || {ending}; cp "$RECONVENE_SESSION_DIR/memory" ."#
        );
        let run = world.submit(&[&subtasks("a"), &agent("one", &script, "resumable = true\ntimeout = '2s'")]);
        assert_eq!(run.card("gates_passed")["subtasks"][0]["has_unfinished_work"], false);
        assert_eq!(run.decisions(), ["in_place_steer turn_failed"]);
        assert_contains(world.told("prompt-a-2"), why);
        assert_eq!(run.cli("diff", &[]).ok().matches("+1\n+2\n").count(), 2);
    }
}

#[test]
fn what_is_never_finished_is_not_assembled_and_can_be_checked_out() {
    let world = World::new();
    let author = strict("echo $RECONVENE_TURN >> $RECONVENE_SUBTASK; [ $RECONVENE_SUBTASK != b.1 ]");
    let run = world.submit(&[&subtasks("a b.1:a idle:b.1"), &author]);
    let card = run.card("turn_failed");
    assert_eq!(each(&card["subtasks"], "has_unfinished_work"), json!([false, true, false]));
    assert_contains(&card["review"]["detail"], &format!("reconvene checkout {} --subtask b.1", &run.id[..8]));
    assert!(!run.cli("diff", &[]).ok().contains("b.1"));

    run.cli("decline", &[]).ok();
    let branch = text(&run.cli("checkout", &["--subtask", "b.1", "--json"]).json()["branch"]);
    assert_eq!(world.repo.git(&["show", &format!("{branch}:b.1")]), "1\n2\n3");
    let log = world.repo.git(&["log", "--name-only", "--format=%s", &format!("main..{branch}")]);
    assert_eq!(log, "Unfinished: b.1\n\nb.1\nThe work that this subtask depends on\n\na");
    assert_contains(run.cli("checkout", &["--subtask", "idle"]).stderr, "no files have been saved for `idle`");
    assert_eq!(world.get(&run.path("/bundle?subtask=nobody")).0, 404);
    assert_contains(world.get(&format!("/runs/{}", run.id)).1, "--subtask b.1");
}

#[test]
fn a_stop_keeps_the_files_of_the_turns_that_it_ends() {
    let world = World::new();
    let run = world.submit(&[&one_turn(r#"echo half > a; echo yes > "$SHARED/begun"; sleep 600"#)]);
    world.told("begun");
    run.steer(&["stop"]);
    until("the files are saved", || run.status()["subtasks"][0]["has_unfinished_work"] == true);
    let branch = text(&run.cli("checkout", &["--subtask", "a", "--json"]).json()["branch"]);
    assert_eq!(world.repo.git(&["show", &format!("{branch}:a")]), "half");
}

#[test]
fn a_turn_whose_worker_was_killed_goes_on_from_its_files_even_if_another_job_takes_its_workspace_first() {
    for has_a_rival in [false, true] {
        let mut world = World::with_worker(&["--lease", "2s"]);
        world.repo.write(".env", "SECRET=hunter2\n");
        let script = format!(
            r#"{KEEPS_ITS_PROMPT}; if [ -e half ]; then touch whole; else
            touch half; cp .env copied; echo yes > "$SHARED/begun"; sleep 600; fi"#
        );
        let id = world.submit(&[&one_turn(&script), "[workspace]\ncopy = ['.env']\nsetup = 'touch made'"]).id;
        world.told("begun");
        world.worker = None;
        if has_a_rival {
            world.worker = Some(world.start_worker("home", &["--lease", "1h"]));
            assert_eq!(
                passes_at_once(&world.submit(&[&one_turn("touch own")]))["subtasks"][0]["files"],
                json!(["own"])
            );
        }
        world.worker = Some(world.start_worker("home", &["--lease", "2s"]));
        let card = Run { world: &world, id }.card("gates_passed");
        assert_eq!(card["subtasks"][0]["files"], json!(["half", "whole"]));
        assert_contains(world.told("prompt-a-1"), "may be half done");
    }
}

#[test]
fn a_turn_that_is_over_the_size_limit_loses_only_its_largest_file_and_the_card_says_so() {
    let world = World::with_worker(&["--max-turn-mib", "1"]);
    let run = world.submit(&[&one_turn("[ -e small ] || { echo work > small; head -c 2000000 /dev/urandom > huge; }")]);
    let card = run.card("gates_passed");
    assert_eq!((&card["subtasks"][0]["files"], &card["subtasks"][0]["turns"]), (&json!(["small"]), &json!(2)));
    assert_contains(&notices(&card, "files_left_out")[0], "not in its work: huge.");
}

#[test]
fn a_turn_that_fails_between_a_stash_and_its_pop_takes_no_earlier_work_back() {
    let world = World::new();
    let script =
        "case $RECONVENE_TURN in 1) echo work | tee new > README.md ;; 2) git stash; touch more; false ;; esac";
    let run = world.submit(&[&one_turn(script)]);
    run.card("gates_passed");
    run.request_changes("More.", &[]);
    let card = run.card("gates_passed");
    assert_eq!(card["subtasks"][0]["files"], json!(["README.md", "more", "new"]));
    assert_contains(&notices(&card, "files_left_out")[0], "left a git stash in turn 2");
}

#[test]
fn a_turn_whose_result_was_not_heard_goes_on_from_its_files() {
    let world = World::with_worker(&["--lease", "2s"]);
    let script = r#"if [ -e half ]; then touch whole; else touch half; echo yes > "$SHARED/begun"; sleep 600; fi"#;
    let run = world.submit(&[&one_turn(script)]);
    world.told("begun");
    // Its worker finds that another has the job, which is then lost.
    world.sql("UPDATE jobs SET attempt = 2, version = 1000 WHERE lane = 'turn'; UPDATE runs SET version = 1000");
    assert_eq!(run.card("gates_passed")["subtasks"][0]["files"], json!(["half", "whole"]));
}
