//! From a plan to the target.

use crate::harness::*;

#[test]
fn a_plan_is_done_in_dependency_order_and_lands_as_one_commit_a_subtask() {
    let world = World::new();
    let author = agent("one", r#"echo $(ls *.txt 2>/dev/null) > "$RECONVENE_SUBTASK.txt""#, "");
    let run = world.submit(&[&subtasks("a b c:a d:b,c"), &author, &tests("test -f d.txt")]);
    let card = run.card("gates_passed");
    assert_eq!(world.repo.history().len(), 1, "nothing lands before the approval");

    let done = run.deliver();
    assert_eq!(world.repo.history(), ["The user's commit", "a", "b", "c", "d"]);
    assert_eq!([world.repo.file("c.txt"), world.repo.file("d.txt")], ["a.txt", "a.txt b.txt c.txt"]);
    assert_eq!(world.repo.git(&["rev-parse", "main^{tree}"]), text(&card["tree_hash"]));
    assert_eq!(done["merged_commit"], world.repo.tip());
    assert_eq!(world.repo.git(&["status", "--porcelain"]), "", "the checkout moves with its branch");
    let sequences: Vec<_> = run.all_events().iter().map(|event| event["sequence"].as_u64().unwrap()).collect();
    assert_eq!(sequences, (1..=done["sequence"].as_u64().unwrap()).collect::<Vec<_>>());
}

#[test]
fn a_gate_that_never_passes_ends_at_a_card_and_a_person_refills_the_budget() {
    let world = World::new();
    let gate = tests(r#"echo "fault $RECONVENE_ROUND"; exit 1"#);
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), &gate]);
    let card = run.card("steering_budget_exhausted");
    assert_eq!(each(&card["review"]["feedback"], "feedback"), json!(["fault 1", "fault 2", "fault 3", "fault 4"]));
    assert_eq!((&card["steering_iterations"], &card["subtasks"][0]["turns"]), (&json!(3), &json!(4)));

    run.request_changes("try it my way", &[]);
    let card = run.card("steering_budget_exhausted");
    assert_eq!((&card["human_review_round_trips"], &card["subtasks"][0]["turns"]), (&json!(1), &json!(7)));
    for feedback in ["fault 1", "fault 4", "try it my way", "fault 6"] {
        assert_contains(world.told("prompt-a-7"), feedback);
    }

    run.deliver();
    assert_eq!(world.repo.file("a.txt").lines().count(), 7, "each revision starts from the earlier work");
}

#[test]
fn rejected_content_never_reaches_the_repository() {
    let world = World::new();
    let author = agent(
        "one",
        r#"if [ $RECONVENE_TURN = 1 ]; then echo hunter2 > a.txt; git add -A; git commit -qm wip; else echo clean > a.txt; fi; echo "I used hunter3""#,
        "",
    );
    let run = world.submit(&[&subtasks("a"), &author, &tests("! grep hunter a.txt")]);
    run.card("gates_passed");
    run.deliver();
    assert_eq!(world.repo.file("a.txt"), "clean");
    assert!(world.repo.holds_anywhere("clean") && !world.repo.holds_anywhere("hunter"));
}

#[test]
fn a_declined_run_delivers_nothing_and_its_work_can_still_be_checked_out() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    run.card("gates_passed");
    run.cli("decline", &[]).ok();
    assert_eq!(run.wait()["plan_status"], "assembly_declined");
    assert_eq!(world.repo.history().len(), 1);

    run.cli("checkout", &[]).ok();
    assert_eq!(world.repo.git(&["show", &format!("reconvene/{}:a.txt", run.id)]), "one 1");
    assert_eq!(world.repo.git(&["branch", "--show-current"]), "main");
    assert_contains(run.cli("approve", &["--yes"]).fails(1), "no card is open");
}

#[test]
fn a_plan_completes_on_three_workers_that_share_only_the_servers_and_the_repository() {
    let world = World::with_worker(&["--roles=coordinator,web,assemble,gate,merge"]);
    let _authors = ["second", "third"].map(|home| {
        world.start(
            world
                .worker_command(home)
                .args(["--roles=turn", "--slots=1", "--pass-env=SHARED,WORKER"])
                .env("WORKER", home),
        )
    });
    // Neither of the first two can finish alone, so they must be on different workers.
    let script = r#"touch "$SHARED/$RECONVENE_SUBTASK"; until [ -e "$SHARED/a" ] && [ -e "$SHARED/b" ]; do sleep 0.02; done
        echo $(cat a.txt b.txt 2>/dev/null) $WORKER > "$RECONVENE_SUBTASK.txt""#;
    let gate = tests(r#"[ $RECONVENE_ROUND = 2 ] || { echo "TARGET_FILES: c.txt"; exit 1; }"#);
    let revise = r#"; echo $RECONVENE_TURN > "$RECONVENE_SUBTASK.turn""#;
    let run = world.submit(&[
        &subtasks("a b c:a,b"),
        &agent("one", &format!("{script}{revise}"), ""),
        &agent("two", &format!("{script}{revise}"), ""),
        &gate,
    ]);
    run.card("gates_passed");
    run.deliver();
    let [a, b, c] = ["a.txt", "b.txt", "c.txt"].map(|path| world.repo.file(path));
    assert_ne!(a, b);
    assert!(c.starts_with(&format!("{a} {b} ")), "{c}");
    assert_eq!(world.repo.file("c.turn"), "2");
}

#[test]
fn an_author_that_changes_nothing_is_completed_and_the_card_says_so() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", "true", "")]);
    assert_eq!(run.card("no_changes")["subtasks"][0]["status"], "completed");
    assert_contains(run.cli("status", &[]).ok(), "changed nothing");
    assert_eq!(run.cli("checkout", &["--json"]).json()["commit"], world.repo.tip());
    assert_eq!(run.deliver()["merged_commit"], world.repo.tip());
    assert_eq!(world.repo.history().len(), 1);
}

#[test]
fn the_configuration_is_frozen_so_an_agent_cannot_change_its_gates() {
    let world = World::new();
    let config =
        [agent("one", "echo > reconvene.toml", ""), tests("exit 1"), "[steering]\nmax_plan_iterations = 1".into()];
    world.repo.commit(&[("reconvene.toml", &config.concat())]);
    let (_, run) = world.post("/api/runs", world.message(&[&subtasks("a")]));
    let card = Run { world: &world, id: text(&run["id"]) }.wait();
    assert_eq!(each(&card["review"]["gates"], "verdict"), json!(["request-changes"]));
}
