//! Workers: their slots, the repositories that they serve, and their comings and goings.

use rustix::process::Signal;

use crate::harness::*;

const EVERY_ROLE_BUT_TURN: &str = "--roles=coordinator,web,assemble,gate,merge";
const TURNS: &str = "reconvene.jobs.turn";

#[test]
fn a_full_worker_leaves_the_backlog_in_the_queue_where_an_operator_can_read_it() {
    let world = World::with_worker(&["--slots=2"]);
    let run = world.submit(&[&subtasks("a b c d e"), &agent("one", &held_until("go"), "")]);
    let broker = world.broker();
    until("two run and three wait", || {
        broker.depth(TURNS) == 3 && world.sql("SELECT count(*) FROM jobs WHERE status = 'running'") == ["2"]
    });
    let metrics = text(&world.get("/metrics").1);
    for figure in
        ["reconvene_backlog_jobs{lane=\"turn\"} 3", "reconvene_busy_slots{lane=\"turn\"} 2", "reconvene_open_cards 0"]
    {
        assert_contains(&metrics, figure);
    }
    let job = broker.next(TURNS);
    assert_eq!([&job["run_id"], &job["agent"]], [&run.id, "one"]);
    world.release("go");
    run.card("no_changes");
}

#[test]
fn purging_or_deleting_a_job_queue_loses_nothing() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN]);
    let (run, broker) = (world.submit(&[&subtasks("a b"), &agent("one", WRITES_ITS_FILE, "")]), world.broker());
    until("the turns are queued", || broker.depth(TURNS) == 2);
    block_on(broker.channel.queue_purge(TURNS.into(), Default::default())).unwrap();
    until("they are queued again", || broker.depth(TURNS) == 2);
    let _author = world.start_worker("other", &["--roles=turn"]);
    run.card("gates_passed");
    for queue in [TURNS, "reconvene.jobs.steer", "reconvene.jobs.assemble", "reconvene.reviews"] {
        block_on(broker.channel.queue_delete(queue.into(), Default::default())).unwrap();
    }
    run.request_changes("again", &[]);
    assert_eq!(each(&run.card("gates_passed")["subtasks"], "turns"), json!([2, 2]));
}

#[test]
fn a_job_that_no_worker_serves_shows_as_waiting() {
    let world = World::with_worker(&["--allow-repo=/elsewhere/*", "--roles=coordinator,web,assemble"]);
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    let waits_for = |cause: &str| until(cause, || text(&run.status()["waiting"]["reason"]).contains(cause));
    waits_for("--allow-repo");
    let _allowed =
        world.start_worker("second", &["--roles=assemble", &format!("--allow-repo={}", world.repo.address())]);
    waits_for(TURNS);
    let _author = world.start_worker("third", &["--roles=turn"]);
    assert_eq!(run.card("gates_passed")["waiting"], Value::Null);
}

#[test]
fn on_sigterm_a_worker_lets_its_job_finish_and_takes_no_other() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN]);
    let mut leaving = world.start_worker("leaving", &["--roles=turn"]);
    let run =
        world.submit(&[&subtasks("a b:a"), &agent("one", &format!("{WRITES_ITS_FILE}\n{}", held_until("go")), "")]);
    world.told("prompt-a-1");
    leaving.signal(Signal::TERM);
    let ready = || reconvene::support::http::client(&leaving.url).unwrap().get(format!("{}/readyz", leaving.url));
    until("it says that it is not ready", || world.send(ready()).0 == 503);
    world.release("go");
    assert_eq!(leaving.ended(), Some(0));
    assert_eq!(each(&run.status()["subtasks"], "status"), json!(["assemble_ready", "dispatched"]));
}

#[test]
fn past_its_grace_a_worker_saves_the_files_and_hands_the_job_back_at_no_cost() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN]);
    let mut leaving = world.start_worker("leaving", &["--roles=turn", "--grace=0s"]);
    let script = format!("{WRITES_ITS_FILE}\necho here > \"$SHARED/started\"\n{}", held_until("go"));
    let run = world.submit(&[&subtasks("a"), &agent("one", &script, "")]);
    world.told("started");
    leaving.signal(Signal::TERM);
    assert_eq!(leaving.ended(), Some(0));
    world.release("go");
    let _next = world.start_worker("next", &["--roles=turn"]);
    assert_eq!(run.card("gates_passed")["subtasks"][0]["turns"], 1);
    assert_contains(run.cli("diff", &[]).ok(), "+one 1\n+one 1\n");
    assert_eq!((run.decisions().len(), world.sql("SELECT sum(losses) FROM jobs")), (0, vec!["0".to_owned()]));
}

#[test]
fn a_frozen_workers_late_result_does_not_count() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN, "--lease=2s"]);
    let start = |home: &str| {
        world.start(
            world
                .worker_command(home)
                .args(["--roles=turn", "--lease=2s", "--pass-env=SHARED,WORKER"])
                .env("WORKER", home),
        )
    };
    let mut frozen = start("frozen");
    let script = format!("echo $WORKER | tee a.txt > \"$SHARED/$WORKER\"\n{}", held_until("go"));
    let run = world.submit(&[&subtasks("a"), &agent("one", &script, "")]);
    world.told("frozen");
    frozen.signal(Signal::STOP);
    world.release("go");
    let _other = start("other");
    run.card("gates_passed");
    frozen.signal(Signal::CONT);
    frozen.signal(Signal::TERM);
    assert_eq!(frozen.ended(), Some(0));
    assert_eq!(each(&run.events("subtask.assemble_ready"), "turn"), json!([1]));
    run.deliver();
    assert_eq!(world.repo.file("a.txt"), "other");
}

#[test]
fn one_large_run_does_not_starve_a_small_one() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN]);
    let author = agent("one", r#"echo $RECONVENE_SUBTASK >> "$SHARED/order""#, "");
    let large = world.submit(&[&subtasks(&(0..60).map(|n| format!("s{n} ")).collect::<String>()), &author]);
    until("the large run's turns are queued", || large.status()["stage"] == "turns");
    let small = world.submit(&[&subtasks("small"), &author]);
    until("the small run's turn is queued", || small.status()["stage"] == "turns");
    let _author = world.start_worker("other", &["--roles=turn", "--slots=2"]);
    small.card("no_changes");
    large.card("no_changes");
    let place = world.told("order").lines().position(|id| id == "small").unwrap();
    assert!(place < 12, "{place} turns went first");
}

#[test]
fn workers_that_start_together_migrate_an_empty_database_once() {
    let world = World::without_worker();
    world.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    std::thread::scope(|scope| {
        let starting = ["a", "b", "c", "d"].map(|home| scope.spawn(|| world.start_worker(home, &["--roles=web"])));
        starting.into_iter().for_each(|worker| drop(worker.join().unwrap()));
    });
    let migrations = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations")).unwrap().count();
    assert_eq!(world.sql("SELECT count(*) FROM __diesel_schema_migrations"), [migrations.to_string()]);
    assert_eq!(world.cli(&["migrate", "--json"]).json(), json!({ "applied": 0 }));
}

#[test]
fn json_logs_name_the_run_and_the_job() {
    let world = World::with_worker(&["--log-format=json"]);
    let run = world.submit(&[&subtasks("a"), &agent("one", "true", "")]);
    run.card("no_changes");
    let log = world.worker.as_ref().unwrap().log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let turn = lines.iter().find(|line| line["span"]["subject"] == "a").expect(&log);
    assert_eq!([&turn["span"]["run"], &turn["span"]["job"]], [&run.id, "2"]);
}

/// Postgres compiles a statement that it estimates to be dear, and this one runs after every delivery.
#[test]
fn offering_unblocked_jobs_stays_cheap_before_postgres_has_statistics() {
    let world = World::new();
    world.sql("ALTER TABLE jobs SET (autovacuum_enabled = false)");
    world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]).card("gates_passed");
    world.sql(
        "INSERT INTO jobs SELECT (jsonb_populate_record(job, jsonb_build_object('number', number))).*
         FROM (SELECT job FROM jobs job WHERE status = 'done' LIMIT 1) one, generate_series(100, 20000) number",
    );
    let statement = include_str!("../../src/store/queue/offer_unblocked.sql");
    let plan: Value = world.sql(&format!("EXPLAIN (FORMAT JSON) {statement}"))[0].parse().unwrap();
    let (cost, most) = (plan[0]["Plan"]["Total Cost"].as_f64().unwrap(), world.sql("SHOW jit_above_cost"));
    assert!(cost < most[0].parse().unwrap(), "{cost}");
}
