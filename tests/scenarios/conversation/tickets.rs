//! From a goal or a document to a plan.

use super::*;

fn world_with_a_planner() -> World {
    let world = World::new();
    world.repo.commit(&[("reconvene.toml", &(planner_and(WRITES_ITS_FILE) + &tests("echo the suite")))]);
    world
}

#[test]
fn a_ticket_on_the_queue_is_drafted_and_run() {
    let world = world_with_a_planner();
    let ticket = json!({ "repo": world.repo.address(), "goal": "Export invoices", "draft": "run" });
    let run = Run { world: &world, id: text(&world.broker().ask("run", ticket, Default::default())["run_id"]) };
    assert_eq!(each(&run.card("gates_passed")["subtasks"], "id"), json!(["a", "b", "c"]));
    let told = world.told("planner");
    ["Export invoices", "echo the suite", "one, for the roles: code"]
        .iter()
        .for_each(|part| assert_contains(&told, part));
    run.deliver();
    assert_eq!(world.repo.git(&["ls-files"]), "README.md\na.txt\nb.txt\nc.txt\nreconvene.toml");
}

#[test]
fn a_draft_is_sent_back_and_then_edited_and_started() {
    let world = world_with_a_planner();
    let submitted = world.cli(&["run", "-m", "Export invoices", "--draft", "review", "--json"]).json();
    let run = Run { world: &world, id: text(&submitted["id"]) };
    assert_eq!(run.card("plan_review")["subtasks"], json!([]));
    assert_contains(run.cli("approve", &["--yes"]).fails(1), "start");
    run.request_changes("Use fewer.", &[]);
    assert_eq!(each(&run.card("plan_review")["review"]["plan"], "id"), json!(["a", "b", "c"]));
    ["Use fewer.", "> prompt = \"Do c.\""].iter().for_each(|part| assert_contains(world.told("planner"), part));

    run.steer(&["drop", "--subtask", "c"]);
    let file = world.plan_file(world.cli(&["plan", "--run", &run.id]).ok().replace("Do b.", "Do b well."));
    run.steer(&["start", "--plan", &file]);
    assert_eq!(each(&run.card("gates_passed")["subtasks"], "id"), json!(["a", "b"]));
    let parts = ["Do b well.", "A person has dropped c.", "about an earlier draft"];
    parts.iter().for_each(|part| assert_contains(world.told("prompt-b-1"), part));
}

#[test]
fn a_document_is_drafted_from_and_running_it_names_that_cure() {
    let world = World::without_worker();
    world.repo.commit(&[("reconvene.toml", &planner_and("true"))]);
    let plan = |file: &str| {
        let mut command = world.command(&["plan", "--json", "--from", file, "--pass-env", "SHARED", "--writable"]);
        Finished::of(command.arg(world.shared("")).env("SHARED", world.shared("")))
    };
    let documents = [
        ("tasks.md", "\u{feff}# Tasks\r\n- [ ] T001 [P] Create the model\r\n", "> # Tasks\n> - [ ] T001"),
        ("tasks.json", r#"{"tasks": [{"id": 1, "title": "Serve the rows"}]}"#, "Serve the rows"),
    ];
    for (file, contents, part) in documents {
        world.repo.write(file, contents);
        assert_contains(world.cli(&["run", file]).fails(2), &format!("reconvene plan --from {file}"));
        assert_eq!(each(&plan(file).json()["subtasks"], "id"), json!(["a", "b", "c"]));
        assert_contains(world.told("planner"), part);
    }
    for (contents, complaint) in
        [(b" \n".to_vec(), "is empty"), (b"\xff\xfe".to_vec(), "UTF-8"), (vec![b'x'; 300_000], "256 KiB")]
    {
        world.repo.write("bad.md", contents);
        assert_contains(plan("bad.md").fails(2), complaint);
    }
}
