//! A job that takes too much fails, says which limit it met, and leaves the pool at work.

use super::*;

/// Its first turn runs `greedy`, beside a modest run that lasts until that has failed. Returns the failure.
#[track_caller]
fn failure_of(world: &World, greedy: &str) -> String {
    let name = reconvene::store::new_secret();
    let waits = format!(r#"set +x; echo yes > "$SHARED/waits-{name}"; {}; touch a"#, held_until(&name));
    let modest = world.submit(&[&one_turn(&waits), &checks("test -e a")]);
    world.told(&format!("waits-{name}"));
    let script = format!("if [ $RECONVENE_TURN = 1 ]; then\n{greedy}\nfi; touch a");
    let run = world.submit(&[&subtasks("a"), &agent("one", &script, "")]);
    run.card("gates_passed");
    world.release(&name);
    passes_at_once(&modest);
    let failures = run.events("run.failed");
    assert_eq!(each(&failures, "reason"), json!(["limit_exceeded"]), "{}", run.timeline());
    text(&failures[0]["evidence"]["error"])
}

const HOLDS_300_MB: &str = "python3 -c 'import time; held = b\"x\" * 300_000_000; time.sleep(100)'";

#[test]
fn memory_is_counted_over_all_of_a_jobs_processes_and_its_files_in_memory() {
    let world = World::with_worker(&["--job-memory=200MiB"]);
    let spread =
        "for i in 1 2 3 4 5; do python3 -c 'import time; held = b\"x\" * 60_000_000; time.sleep(100)' & done; wait";
    for greedy in [HOLDS_300_MB, spread, "for place in /tmp ~ /dev/shm; do head -c 80M /dev/zero > $place/big; done"] {
        assert_contains(failure_of(&world, greedy), "more than 200.0 MiB of memory (the worker's --job-memory)");
    }
    let shared_and_reserved = "python3 -c 'import mmap, os, time
held, reserved = b\"x\" * 80_000_000, mmap.mmap(-1, 1 << 30)
os.fork(); os.fork(); time.sleep(0.5)'";
    passes_at_once(&world.submit(&[&one_turn(shared_and_reserved)]));
}

#[test]
fn processes_and_threads_are_counted() {
    let world = World::with_worker(&["--job-processes=50"]);
    let threads = "python3 -c 'import threading, time; [threading.Thread(target=time.sleep, args=[100]).start() for _ in range(80)]'";
    for greedy in ["for i in $(seq 400); do sleep 100 & done; wait", threads] {
        assert_contains(
            failure_of(&world, greedy),
            "more than 50 processes and threads (the worker's --job-processes)",
        );
    }
    passes_at_once(&world.submit(&[&one_turn("for i in $(seq 300); do (true &); done")]));
}

#[test]
fn a_job_that_fills_the_disk_fails_and_its_files_are_deleted() {
    let mut world = World::without_worker();
    let disk = format!("{}/home", world.folder().display());
    let mounts = ["--size", &(200 << 20).to_string(), "--tmpfs", &disk];
    world.worker =
        Some(world.start(&mut with_mounts(world.worker_command("home").arg("--min-free-disk=100MiB"), &mounts)));
    let floods = "for i in $(seq 170); do head -c 1M /dev/zero >> ~/.npm/big; sleep 0.01; done; sleep 100";
    for greedy in
        [floods, "head -c 170M /dev/zero > big", "fallocate -l 170M ~/.npm/big", "fallocate -l 170M big; sleep 100"]
    {
        assert_contains(failure_of(&world, greedy), "less than 100.0 MiB of disk free (the worker's --min-free-disk)");
    }
    passes_at_once(&world.submit(&[&one_turn("test ! -e ~/.npm/big; head -c 50M /dev/zero > ~/.npm/fair")]));
}

#[test]
fn a_gate_that_meets_a_limit_tells_the_author_which() {
    let world = World::with_worker(&["--job-memory=200MiB"]);
    let author = one_turn(r#"cat > "$SHARED/prompt"; echo $RECONVENE_TURN > turn"#);
    let run = world.submit(&[&author, &checks(&format!("if grep 1 turn; then {HOLDS_300_MB}; fi"))]);
    assert_eq!(run.card("gates_passed")["steering_iterations"], 1);
    assert_contains(world.told("prompt"), "[The gate was ended: it used more than 200.0 MiB of memory");
}
