//! One worker in trouble: killed, frozen, cut off, or with its disk full or wiped.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::rig::*;
use crate::harness::*;

const EVERY_ROLE_BUT_TURN: &str = "--roles=coordinator,web,assemble,gate,merge";

/// Adds a line to `starts`, waits until `go` and that line's number is released, and writes the number as its work.
fn counted_author(world: &World) -> String {
    let script = format!(
        "echo >> \"$SHARED/starts\"; n=$(wc -l < \"$SHARED/starts\"); echo $n > \"$SHARED/started-$n\"\n{}\n\
         echo $n > a.txt; echo $n > \"$SHARED/ended-$n\" # {}",
        held_until("go-$n"),
        world.shared("").display()
    );
    agent("one", &script, "")
}

/// The work is that of the last of so many starts, and all of them were one turn that cost nothing.
#[track_caller]
fn expect_one_turn(run: &Run, starts: usize) {
    let card = run.card("gates_passed");
    assert_contains(run.cli("diff", &[]).ok(), &format!("\n+{starts}\n"));
    assert_eq!(run.world.told("starts").len(), starts);
    assert_eq!([&card["subtasks"][0]["turns"], &card["steering_iterations"]], [1, 0], "{}", run.timeline());
    until("no process is left", || processes_of(run.world).is_empty());
}

#[test]
fn with_default_settings_a_killed_workers_job_runs_elsewhere_within_15_seconds() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN]);
    let doomed = world.start_worker("doomed", &["--roles=turn"]);
    let run = world.submit(&[&subtasks("a"), &counted_author(&world)]);
    world.told("started-1");
    let _other = world.start_worker("other", &["--roles=turn"]);
    let killed = Instant::now();
    drop(doomed);
    world.told("started-2");
    let taken = killed.elapsed();
    eprintln!("the agent was running elsewhere {taken:.1?} after the kill");
    assert!(taken < Duration::from_secs(15), "{taken:?}");
    world.release("go-2");
    expect_one_turn(&run, 2);
}

#[test]
fn a_worker_that_wakes_with_a_result_while_another_runs_its_job_is_not_heard() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN, "--lease=3s"]);
    let start = |home| world.start_worker(home, &["--roles=turn", "--lease=3s"]);
    let mut frozen = start("frozen");
    let run = world.submit(&[&subtasks("a"), &counted_author(&world)]);
    world.told("started-1");
    frozen.signal(Signal::STOP);
    world.release("go-1");
    let _other = start("other");
    world.told("started-2");
    frozen.signal(Signal::CONT);
    frozen.signal(Signal::TERM);
    assert_eq!(frozen.ended(), Some(0));
    assert_eq!(run.status()["subtasks"][0]["status"], "running", "{}", run.timeline());
    world.release("go-2");
    expect_one_turn(&run, 2);
}

#[test]
fn a_worker_that_wakes_after_its_job_is_done_ends_its_agent() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN, "--lease=2s"]);
    let start = |home| world.start_worker(home, &["--roles=turn", "--lease=2s"]);
    let frozen = start("frozen");
    let run = world.submit(&[&subtasks("a"), &counted_author(&world)]);
    world.told("started-1");
    frozen.signal(Signal::STOP);
    world.release("go-2");
    let _other = start("other");
    run.card("gates_passed");
    assert!(!processes_of(&world).is_empty());
    frozen.signal(Signal::CONT);
    expect_one_turn(&run, 2);
}

#[test]
fn a_job_that_kills_every_worker_that_takes_it_opens_a_card_and_blocks_nothing() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN, "--lease=1s"]);
    let deadly = world.submit(&[&subtasks("a"), &counted_author(&world)]);
    let start = || world.start_worker("doomed", &["--roles=turn", "--lease=1s"]);
    for start_number in 1..=6 {
        let _doomed = start();
        let has_started = || world.shared(&format!("started-{start_number}")).exists();
        until("the agent runs", || has_started() || deadly.status()["review"].is_object());
    }
    assert_contains(&deadly.card("turn_failed")["review"], "lost 6 times");
    let _survivor = start();
    world.submit(&[&subtasks("b"), &agent("one", WRITES_ITS_FILE, "")]).card("gates_passed");
}

#[test]
fn stalled_connections_are_given_up_and_the_running_agent_keeps_its_job() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN]);
    let stalled = Member::start(&world, "stalled", Disk::Usual, &["--roles=turn"]);
    let run = world.submit(&[&subtasks("a"), &counted_author(&world)]);
    world.told("started-1");
    assert!(stalled.postgres.stall() > 0 && stalled.rabbitmq.stall() > 0);
    world.submit(&[&subtasks("b"), &agent("one", WRITES_ITS_FILE, "")]).card("gates_passed");
    world.release("go-1");
    expect_one_turn(&run, 1);
}

#[test]
fn a_worker_with_a_full_disk_gives_up_its_job_and_takes_none_until_there_is_room() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN]);
    let full = Member::start(&world, "full", Disk::Small, &["--roles=turn"]);
    let run = world.submit(&[&subtasks("a"), &counted_author(&world)]);
    world.told("started-1");
    let filler = full.fill_disk();
    world.release("go-1");
    until("the job waits or fails", || run.status()["subtasks"][0]["status"] != "running");
    assert_contains(readiness(&world, &full.url().unwrap()), "disk");
    until("no worker takes the job", || run.status()["waiting"].is_object());
    drop(filler);
    world.release("go-2");
    expect_one_turn(&run, 2);
    assert_eq!(readiness(&world, &full.url().unwrap()), "ready");
}

#[test]
fn wiping_the_cache_under_a_running_agent_costs_the_run_nothing() {
    let world = World::with_worker(&[EVERY_ROLE_BUT_TURN]);
    let wiped = Member::start(&world, "wiped", Disk::Usual, &["--roles=turn"]);
    let run = world.submit(&[&subtasks("a"), &counted_author(&world)]);
    world.told("started-1");
    assert!(wiped.wipe_cache());
    // This one gets a new workspace at the path that the first had.
    let script = format!("{WRITES_ITS_FILE}\n{}", held_until("go"));
    let later = world.submit(&[&subtasks("b"), &agent("one", &script, "")]);
    world.told("prompt-b-1");
    ["go-1", "go-2", "go"].into_iter().for_each(|name| world.release(name));
    assert_eq!(later.card("gates_passed")["subtasks"][0]["files"], json!(["b.txt"]));
    expect_one_turn(&run, 2);
}
