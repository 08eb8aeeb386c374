//! A run whose stored JSON cannot be read.

use crate::harness::*;

const NONSENSE: &str = r#"'{"from": "another age"}'"#;

fn damage(run: &Run, table: &str, column: &str) {
    let key = if table == "runs" { "id" } else { "run_id" };
    run.world.sql(&format!("UPDATE {table} SET {column} = {NONSENSE} WHERE {key} = '{}'", run.id));
}

/// Each is in its turn when its worker is killed. A new one has only the web role.
fn lose_turns(world: &mut World, runs: usize, more: &str) -> Vec<String> {
    let plan = subtasks("a") + &agent("one", &format!("{}\n{WRITES_ITS_FILE}", held_until("go")), more);
    let ids: Vec<_> = (0..runs).map(|_| world.submit(&[&plan]).id).collect();
    let running = "SELECT count(*) FROM jobs WHERE lane = 'turn' AND status = 'running'";
    until("the turns run", || world.sql(running) == [runs.to_string()]);
    world.worker = Some(world.start_worker("home", &["--roles=web"]));
    world.release("go");
    ids
}

#[test]
fn it_says_so_and_can_be_stopped_while_the_others_are_recovered() {
    let places = [("plans", "plan"), ("configs", "config"), ("jobs", "spec"), ("subtasks", "draft"), ("runs", "halt")];
    let mut world = World::with_worker(&["--slots=8"]);
    let ids = lose_turns(&mut world, places.len() + 1, "");
    let mut runs: Vec<_> = ids.into_iter().map(|id| Run { world: &world, id }).collect();
    let sound = runs.pop().unwrap();
    runs.iter().zip(places).for_each(|(run, (table, column))| damage(run, table, column));
    let _worker = world.start_worker("other", &["--lease=1s"]);
    sound.card("gates_passed");
    assert_eq!(world.cli(&["list", "--json"]).json().as_array().unwrap().len(), places.len() + 1);
    assert_eq!(world.get("/").0, 200);

    for (run, (table, _)) in runs.iter().zip(places) {
        let shown = run.cli("status", &[]).ok();
        assert_contains(&shown, "this run cannot be read");
        assert_contains(&shown, &format!("of {table}"));
        assert_contains(run.cli("steer", &["amend", "-m", "more"]).fails(1), "this run cannot be read");
        run.steer(&["stop"]);
        assert_eq!(run.wait()["status"], "stopped");
        assert_eq!(each(&run.events("coordinator.stopped"), "reason"), json!(["stopped by tester"]));
    }
    assert_eq!(world.sql("SELECT count(*) FROM jobs WHERE status <> 'done'"), ["0"]);
}

#[test]
fn it_keeps_no_place_of_its_agents_and_goes_on_once_it_is_mended() {
    let mut world = World::new();
    let id = lose_turns(&mut world, 1, "max_parallel = 1").remove(0);
    let (broken, config) = (Run { world: &world, id }, world.sql("SELECT config FROM configs").remove(0));
    damage(&broken, "configs", "config");
    let _worker = world.start_worker("other", &["--lease=1s"]);
    world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "max_parallel = 1")]).card("gates_passed");
    world.sql(&format!("UPDATE configs SET config = $json${config}$json$ WHERE run_id = '{}'", broken.id));
    broken.card("gates_passed");
}

#[test]
fn it_holds_up_neither_deliveries_nor_events() {
    let mut world = World::with_worker(&["--roles=web,coordinator,turn,assemble"]);
    let approve = |subtask| {
        let run = world.submit(&[&subtasks(subtask), &agent("one", WRITES_ITS_FILE, "")]);
        run.card("gates_passed");
        run.cli("approve", &["--yes"]).ok();
        run.id
    };
    let ids = ["a", "b"].map(approve);
    world.worker = Some(world.start_worker("home", &["--roles=web"]));
    let [broken, sound] = ids.map(|id| Run { world: &world, id });
    damage(&broken, "rounds", "included");
    damage(&broken, "events", "payload");
    world.sql("UPDATE events SET published = false");
    let _worker = world.start_worker("other", &["--lease=1s"]);
    assert_eq!(sound.wait()["status"], "completed");
    until("the events are published", || world.sql("SELECT count(*) FROM events WHERE NOT published") == ["0"]);
    broken.steer(&["stop"]);
    assert_eq!(broken.status()["status"], "stopped");
}

#[test]
fn its_page_says_so_and_stops_it() {
    let mut world = World::new();
    let id = {
        let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
        run.card("gates_passed");
        run.id
    };
    world.worker = None;
    damage(&Run { world: &world, id: id.clone() }, "rounds", "results");
    world.worker = Some(world.start_worker("home", &[]));
    let (run, browser) = (Run { world: &world, id }, Browser::start());
    browser.visit(run.cli("open", &["--print"]).ok().trim());
    browser.wait_for("#unreadable", "this run cannot be read (row 1 of rounds");
    browser.click("#stop");
    browser.wait_for("#status", "Stopped");
    assert_eq!(run.status()["status"], "stopped");
}
