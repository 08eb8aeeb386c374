//! How long the web role takes to send the first screen of a large run, and of a large inbox.
//!
//! `cargo bench --bench pages`. A number after `--` multiplies the subtasks, the diff and the inbox.

#[allow(dead_code, unused_imports)]
#[path = "../tests/harness/mod.rs"]
mod harness;

use std::time::{Duration, Instant};

use harness::*;

const TARGET: Duration = Duration::from_millis(300);
const EVENTS: u64 = 10_000;
const REQUESTS: usize = 21;

/// 250 lines of Rust.
const AUTHOR: &str = r#"mkdir -p src; for n in $(seq 50); do
printf '/// Step %s of %s.\npub fn step_%s(input: &str) -> Result<usize, Error> {\n    let total = input.split(", ").count() + %s;\n    Ok(total)\n}\n' $n $RECONVENE_SUBTASK $n $n
done > "src/$RECONVENE_SUBTASK.rs"; echo "I wrote the steps.""#;

fn main() {
    let scale: usize = std::env::args().skip(1).find_map(|word| word.parse().ok()).unwrap_or(1);
    let world = World::new();
    let run = large_run(&world, 200 * scale);
    let lines =
        run.cli("diff", &[]).ok().lines().filter(|line| line.starts_with('+') && !line.starts_with("+++")).count();
    let (page, events) = (format!("/runs/{}", run.id), run.status()["sequence"].clone());
    fill_inbox(&world, 10_000 * scale);
    let runs = &world.sql("SELECT count(*) FROM runs")[0];

    println!("Milliseconds from the request to the last byte, over {REQUESTS} requests on loopback.");
    println!("{:<58} {:>7} {:>7} {:>7} {:>7}", "", "first", "median", "slowest", "KiB");
    let medians = [
        measure(&world, &format!("card: {} subtasks, {lines} lines, {events} events", 200 * scale), &page, "step_50"),
        measure(&world, "one more file of it", &format!("{page}/lines?round=1&file=150&from=0"), "step_50"),
        measure(&world, &format!("inbox: {runs} runs"), "/", "A goal"),
        measure(&world, "the same, searched", "/?q=goal+77", "A goal"),
    ];
    assert!(scale > 1 || medians.iter().all(|median| *median < TARGET), "a median is over {TARGET:?}");
}

/// A real run in chains of four, at its card. Its round, jobs and events are then copied until it has `EVENTS`
/// events, as if every subtask had been revised that often.
fn large_run(world: &World, size: usize) -> Run<'_> {
    let outline = (0..size).map(|n| if n % 4 == 0 { format!("s{n} ") } else { format!("s{n}:s{} ", n - 1) });
    let run = world.submit(&[&subtasks(&outline.collect::<String>()), &agent("one", AUTHOR, ""), &tests("true")]);
    run.cli("wait", &[]).ok();
    run.card("gates_passed");
    let events = run.status()["sequence"].as_u64().unwrap();
    let (rounds, jobs) = (EVENTS.div_ceil(events), &world.sql("SELECT count(*) FROM jobs")[0]);
    let copy = |table: &str, column: &str, step: &str| {
        format!(
            "CREATE TEMPORARY TABLE copies AS SELECT {table}.*, n FROM {table}, generate_series(1, {rounds} - 1) AS n;
             UPDATE copies SET {column} = {column} + n * {step}; ALTER TABLE copies DROP COLUMN n;
             INSERT INTO {table} SELECT * FROM copies; DROP TABLE copies;"
        )
    };
    let copies =
        [copy("events", "sequence", &events.to_string()), copy("jobs", "number", jobs), copy("rounds", "number", "1")];
    world.sql(&format!(
        "{} UPDATE runs SET round = {rounds}, last_sequence = {rounds} * {events}, version = version + 1",
        copies.concat()
    ));
    run
}

/// Copies of the real run's row. A tenth are at a card, and the rest were declined.
fn fill_inbox(world: &World, size: usize) {
    world.sql(&format!(
        "CREATE TEMPORARY TABLE copies AS SELECT runs.*, n FROM runs, generate_series(2, {size}) AS n;
         UPDATE copies SET id = gen_random_uuid(), goal = goal || ' ' || n, created_at = created_at - n * interval '1 min',
             card_opened_at = card_opened_at - n * interval '1 min';
         UPDATE copies SET status = 'declined', plan_status = 'assembly_declined', stage = 'done', card_reason = NULL,
             card_opened_at = NULL WHERE n % 10 > 0;
         ALTER TABLE copies DROP COLUMN n;
         INSERT INTO runs SELECT * FROM copies;
         ANALYZE"
    ));
}

fn measure(world: &World, name: &str, path: &str, expected: &str) -> Duration {
    let (mut times, mut size) = (Vec::new(), 0);
    for _ in 0..REQUESTS {
        let (request, started) = (world.request(reqwest::Method::GET, path).bearer_auth(&world.token), Instant::now());
        let page = block_on(async { request.send().await?.error_for_status()?.text().await }).unwrap();
        times.push(started.elapsed());
        assert_contains(&page, expected);
        size = page.len() >> 10;
    }
    let first = times[0];
    times.sort();
    let shown =
        [first, times[REQUESTS / 2], times[REQUESTS - 1]].map(|time| format!("{:7.1}", time.as_secs_f64() * 1e3));
    println!("{name:<58} {} {size:>7}", shown.join(" "));
    times[REQUESTS / 2]
}
