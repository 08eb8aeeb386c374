//! Programs and a database of different ages.

use crate::harness::*;

fn migrate_to_a_later_format(world: &World) {
    world.sql("CREATE OR REPLACE FUNCTION data_format() RETURNS integer LANGUAGE sql IMMUTABLE RETURN 1000");
}

fn tables(world: &World) -> Vec<String> {
    world.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
}

fn everything(world: &World) -> Vec<String> {
    tables(world).iter().flat_map(|table| world.sql(&format!("SELECT it::text FROM {table} it ORDER BY 1"))).collect()
}

#[test]
fn a_worker_works_on_when_every_table_gains_a_column() {
    let world = World::new();
    let plan = |outline| subtasks(outline) + &agent("one", WRITES_ITS_FILE, "") + &tests("true");
    let before = world.submit(&[&plan("a")]);
    before.card("gates_passed");
    for table in tables(&world) {
        world.sql(&format!("ALTER TABLE {table} ADD COLUMN added integer NOT NULL DEFAULT 7"));
    }
    before.request_changes("again", &[]);
    for run in [before, world.submit(&[&plan("b")])] {
        run.card("gates_passed");
        run.deliver();
    }
}

#[test]
fn a_program_that_is_too_old_stops_says_why_and_writes_nothing() {
    let mut world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    let approval = json!({ "run_id": run.id, "approved": true, "tree_hash": run.card("gates_passed")["tree_hash"] });
    migrate_to_a_later_format(&world);
    let (broker, mut worker) = (world.broker(), world.worker.take().unwrap());
    broker.publish("review", approval);
    assert_eq!(worker.ended(), Some(1));
    assert_contains(worker.log().lines().last().unwrap(), "upgrade this worker");
    until("the approval is back in its queue", || broker.depth("reconvene.reviews") == 1);
    assert_eq!(world.sql("SELECT stage FROM runs"), ["review"]);

    let before = everything(&world);
    let commands = [&["migrate"][..], &["token", "create", "ci"], &["prune"]].map(|words| world.command(words));
    for mut command in commands.into_iter().chain([world.worker_command("home")]) {
        assert_contains(Finished::of(&mut command).fails(1), "format 1000, for which this Reconvene is too old");
    }
    assert_eq!(everything(&world), before);
    assert_eq!(broker.depth("reconvene.rejected"), 0);
}

/// 0.1.0 knows of no format. It names itself `reconvene`, and begins each of its writes with one of these.
#[test]
fn the_first_release_can_neither_start_nor_write() {
    let world = World::without_worker();
    let statements = [
        "SELECT version FROM __diesel_schema_migrations",
        "UPDATE runs SET version = 1",
        "INSERT INTO runs SELECT * FROM runs",
        "DELETE FROM runs",
        "UPDATE jobs SET seen_at = now()",
        "UPDATE events SET published = true",
        "INSERT INTO logs (run_id) SELECT id FROM runs",
        "INSERT INTO requests SELECT * FROM requests",
        "UPDATE requests SET deferred = true",
        "INSERT INTO hosts SELECT * FROM hosts",
        "DELETE FROM tokens WHERE false",
        "DELETE FROM sign_ins",
        "DELETE FROM notes",
    ];
    block_on(async {
        let url = format!("{}?application_name=reconvene", world.database_url);
        let (client, socket) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(socket);
        for statement in statements {
            let error = client.batch_execute(statement).await.expect_err(statement);
            assert_contains(error.as_db_error().unwrap().message(), "upgrade this worker");
        }
    });
    statements.into_iter().for_each(|statement| drop(world.sql(statement)));
}

#[test]
fn the_migrations_leave_the_format_that_the_program_names() {
    assert_eq!(World::without_worker().sql("SELECT data_format()"), [reconvene::store::FORMAT.to_string()]);
}
