//! `add` and `drop`.

use super::*;

#[test]
fn subtasks_are_added_and_dropped_by_queue_http_and_command_line_while_the_others_keep_their_work() {
    let world = World::new();
    let author = format!(
        "{WRITES_ITS_FILE}\nls > \"$SHARED/saw-$RECONVENE_SUBTASK\"\n[ $RECONVENE_SUBTASK != slow ] || {}",
        held_until("never")
    );
    let run = world.submit(&[&subtasks("a b:a c:b slow"), &agent("one", &author, "")]);
    world.told("saw-slow");
    let add =
        json!({ "run_id": run.id, "kind": "add", "subtask_id": "d", "instruction": "Do d.", "depends_on": ["a"] });
    assert_eq!(world.broker().ask("steer", add, Default::default())["status"], "applied");
    assert_eq!(world.post(&run.path("/steer"), json!({ "kind": "drop", "subtask_id": "slow" })).0 / 100, 2);
    run.card("gates_passed");

    run.steer(&["drop", "--subtask", "b"]);
    run.steer(&["add", "--subtask", "e", "--depends-on", "d", "--title", "Add e", "-m", "Do e."]);
    assert_contains(run.cli("steer", &["add", "--subtask", "b", "-m", "Again."]).fails(1), "is taken");
    assert_contains(run.cli("steer", &["add", "-m", "No id."]).fails(2), "--subtask");
    let card = run.card("gates_passed");
    assert_eq!((turns(&card), &card["review"]["risks"]), (json!([1, 1, 2, 1, 1, 1]), &json!([])));
    assert_eq!(world.told("saw-c"), "README.md\na.txt\nc.txt\n");
    assert_contains(world.told("prompt-c-2"), "A person has dropped b, slow");
    run.deliver();
    assert_eq!(world.repo.git(&["ls-files"]), "README.md\na.txt\nc.txt\nd.txt\ne.txt");
    assert_eq!(world.repo.history().last().unwrap(), "Add e");
    run.cli("checkout", &["--subtask", "b"]).ok();
}

#[test]
fn fifty_changes_to_two_hundred_subtasks_cost_only_the_turns_that_they_must() {
    let world = World::new();
    let chains = (0..50).map(|n| format!("a{n} b{n}:a{n} c{n}:b{n} d{n}:c{n} "));
    let author = r#"echo $RECONVENE_TURN >> $RECONVENE_SUBTASK.txt
        case $RECONVENE_SUBTASK-$RECONVENE_TURN in a?-1|a1?-1) echo 'QUESTION: Which?' ;; esac"#;
    let run = world.submit(&[&subtasks(&chains.collect::<String>()), &agent("one", author, "")]);
    assert_eq!(run.card("question")["questions"].as_array().unwrap().len(), 20);
    (0..20).for_each(|n| run.steer(&["answer", "--subtask", &format!("a{n}"), "-m", "This one."]));
    run.card("gates_passed");
    for n in 20..35 {
        run.steer(&["add", "--subtask", &format!("e{n}"), "--depends-on", &format!("b{n}"), "-m", "More."]);
        run.steer(&["drop", "--subtask", &format!("b{}", n + 15)]);
    }
    let card = run.card("gates_passed");
    // One more for each answer and each addition, and two for what stood on each drop.
    let taken: u64 = turns(&card).as_array().unwrap().iter().filter_map(Value::as_u64).sum();
    assert_eq!((taken, &card["steering_iterations"]), (200 + 20 + 15 + 2 * 15, &json!(0)));
}
