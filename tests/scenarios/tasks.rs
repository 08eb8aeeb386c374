//! A worker's background tasks.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use reconvene::support::tasks::Tasks;
use rustix::process::Signal;
use tokio_util::sync::CancellationToken;

use crate::harness::*;

/// Each task's name, and how often it has been started again.
fn restarts(world: &World) -> Vec<(String, u32)> {
    let count = |line: &str| {
        let (name, count) = line.strip_prefix("reconvene_task_restarts_total{task=\"")?.split_once("\"} ")?;
        Some((name.to_owned(), count.parse().unwrap()))
    };
    text(&world.get("/metrics").1).lines().filter_map(count).collect()
}

#[test]
fn each_task_that_is_killed_shows_in_readyz_and_is_started_again() {
    let world = World::with_worker(&["--lease=2s"]);
    let script = format!("echo > $SHARED/started; {}\n{WRITES_ITS_FILE}", held_until("go"));
    let run = world.submit(&[&subtasks("a"), &agent("one", &script, ""), &tests("true")]);
    world.told("started");
    let tasks = restarts(&world);
    for expected in [
        "sweeper",
        "job outbox",
        "event outbox",
        "reconvene.reviews",
        "reconvene.jobs.turn",
        "hourly housekeeping",
        "http",
    ] {
        assert!(tasks.contains(&(expected.to_owned(), 0)), "{expected} is not among {tasks:?}");
    }

    // The server is one of them, so a request that it had taken may be cut off.
    let readiness = || block_on(async { world.request(reqwest::Method::GET, "/readyz").send().await?.text().await });
    until("/readyz names them all", || {
        world.worker.as_ref().unwrap().signal(Signal::USR1);
        readiness().is_ok_and(|answer| tasks.iter().all(|(name, _)| answer.contains(name)))
    });
    until("the worker is ready again", || readiness().is_ok_and(|answer| answer == "ready\n"));
    assert!(restarts(&world).iter().all(|(_, count)| *count > 0));

    world.release("go");
    assert_eq!(run.card("gates_passed")["subtasks"][0]["turns"], 1);
    let later = world.submit(&[&subtasks("b"), &agent("one", WRITES_ITS_FILE, "")]);
    run.deliver();
    later.card("gates_passed");
    world.sql("UPDATE events SET published = false");
    until("the sweeper publishes", || world.sql("SELECT count(*) FROM events WHERE NOT published") == ["0"]);
}

#[test]
fn a_task_that_panics_or_returns_is_started_again_until_the_worker_drains() {
    let (draining, starts) = (CancellationToken::new(), Arc::new(AtomicUsize::new(0)));
    let (tasks, told) = (Tasks::new(draining.clone()), draining.clone());
    block_on(async {
        tasks.keep_until_drained("fickle", &starts, move |starts| {
            let told = told.clone();
            async move {
                match starts.fetch_add(1, SeqCst) {
                    0 => std::panic::resume_unwind(Box::new("it broke")),
                    1 => {}
                    _ => told.cancelled().await,
                }
            }
        })
    });
    until("it is well", || starts.load(SeqCst) == 3 && tasks.down().is_empty());
    draining.cancel();
    block_on(tasks.drained());
    assert_eq!(starts.load(SeqCst), 3);
}
