//! A machine that sleeps, and a clock that is set.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::*;

const NOTES_EACH_START: &str = r#"echo start >> "$SHARED/starts"; touch work"#;

#[test]
fn a_clock_that_leaps_ends_no_healthy_turn_and_hides_no_dead_worker() {
    let mut world = World::with_worker(&["--lease", "4s"]);
    let id = world.submit(&[&one_turn(&format!("{NOTES_EACH_START}; {}", held_until("go")))]).id;
    world.told("starts");
    // To the sweeper this is a leap of an hour after every renewal.
    world.sql(
        "CREATE FUNCTION leap() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN NEW.seen_at := now() - interval ''1 hour''; RETURN NEW; END';
         CREATE TRIGGER leap BEFORE UPDATE OF seen_at ON jobs FOR EACH ROW EXECUTE FUNCTION leap()",
    );
    let mut renewals = std::collections::HashSet::new();
    until("two leases have gone by", || {
        renewals.extend(world.sql("SELECT seen_at FROM jobs WHERE status = 'running'"));
        renewals.len() > 20
    });
    assert_eq!(world.told("starts"), "start\n");

    world.worker = None;
    world.sql("DROP TRIGGER leap ON jobs; UPDATE jobs SET seen_at = now() + interval '1 hour'");
    world.release("go");
    world.worker = Some(world.start_worker("home", &["--lease", "4s"]));
    Run { world: &world, id }.card("gates_passed");
    assert_eq!(world.told("starts"), "start\nstart\n");
}

#[test]
fn time_in_which_the_worker_stood_still_counts_towards_no_timeout_and_no_lease() {
    let world = World::with_worker(&["--lease", "4s"]);
    let script = format!("{NOTES_EACH_START}; {}", held_until("go"));
    let run = world.submit(&[&subtasks("a"), &agent("one", &script, "timeout = '6s'\nidle_timeout = '6s'")]);
    world.told("starts");
    let (worker, stopped) = (world.worker.as_ref().unwrap(), Instant::now());
    worker.signal(Signal::STOP);
    until("both timeouts would have passed", || stopped.elapsed() > Duration::from_secs(7));
    let renewed = || world.sql("SELECT seen_at FROM jobs WHERE lane = 'turn'");
    let before = renewed();
    worker.signal(Signal::CONT);
    until("the worker is awake", || renewed() != before);
    world.release("go");
    passes_at_once(&run);
    assert_eq!(world.told("starts"), "start\n");
}
