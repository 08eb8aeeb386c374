//! One writer: 32 stores, each with a connection and a copy of the run of its own, race on real Postgres.

use std::sync::Arc;

use reconvene::plan::{Format, parse};
use reconvene::run::{
    Answer, Attempt, Finding, Ground, Input, JobId, JobSpec, Outcome, Review, RunId, SenderKind, Task, Verdict,
};
use reconvene::store::{Attachments, Store};

use crate::harness::*;

const RIVALS: usize = 32;

/// How many of the inputs had an effect. All rivals have loaded the run before any of them writes.
fn race(world: &World, run: &Run, input: impl Fn(usize) -> Input) -> usize {
    let (id, start) = (RunId(run.id.parse().unwrap()), Arc::new(tokio::sync::Barrier::new(RIVALS)));
    let rival = |n| {
        let (store, start, input) = (Store::new(&world.database_url, 1).unwrap(), Arc::clone(&start), input(n));
        async move {
            store.read(id, |_| ()).await.unwrap();
            start.wait().await;
            let applied = store.apply(id, &input, &Attachments::default()).await;
            applied.unwrap().is_ok_and(|applied| applied.answer != Answer::Ignored)
        }
    };
    let results = block_on(async { tokio::task::JoinSet::from_iter((0..RIVALS).map(rival)).join_all().await });
    results.into_iter().filter(|&had_effect| had_effect).count()
}

fn review(body: Value) -> Input {
    let review: Review = parse(body.to_string().as_bytes(), Format::Json).unwrap();
    Input::Review { review: review.try_into().unwrap(), sender: SenderKind::Token.named("tester") }
}

/// A run at a card, with no coordinator left to act on what follows.
fn at_a_card(world: &mut World) -> (String, Value) {
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), &tests("! ls a.txt")]);
    let (card, id) = (run.card("steering_budget_exhausted"), run.id);
    world.worker = Some(world.start_worker("home", &["--roles=web"]));
    (id, card)
}

#[test]
fn of_32_workers_that_race_one_escalation_one_opens_the_card() {
    let mut world = World::with_worker(&["--roles=coordinator,web,turn,assemble"]);
    let plan = [subtasks("a"), agent("one", WRITES_ITS_FILE, ""), reviewer("rai", "true")].concat();
    let id = world.submit(&[&plan]).id;
    until("the gate is queued", || world.sql("SELECT stage FROM runs") == ["gates"]);
    world.worker = Some(world.start_worker("home", &["--roles=web"]));
    let (run, store) = (Run { world: &world, id }, Store::new(&world.database_url, 1).unwrap());
    let open_job = || -> (JobId, Arc<JobSpec>) {
        let look = |run: &reconvene::run::Run| (run.open_jobs()[0], run.jobs[run.open_jobs()[0]].spec.clone());
        block_on(store.read(RunId(run.id.parse().unwrap()), look)).unwrap().unwrap()
    };

    let (job, _) = open_job();
    assert_eq!(race(&world, &run, |_| Input::Claim { job }), 1);
    let red = Finding::new(Verdict::Blocking, Ground::Answer, "a secret".into());
    let task = block_on(store.read(RunId(run.id.parse().unwrap()), |run| run.task(job))).unwrap().flatten();
    let Some(Task::Check(check)) = task else { panic!("not a check: {task:?}") };
    let outcome = Outcome::Checked(check, red);
    let finish = Input::Finish { attempt: Attempt { job, number: 1 }, outcome, usage: Default::default() };
    assert_eq!(race(&world, &run, |_| finish.clone()), 1);

    let (job, spec) = open_job();
    assert_eq!(*spec, JobSpec::Steer);
    assert_eq!(race(&world, &run, |_| Input::Decide { job }), 1);
    assert_eq!(each(&run.events("coordinator.assembly_review_requested"), "reason"), json!(["rai_red"]));
    assert_eq!(each(&run.status()["directives"], "status"), json!(["applied"]));
}

#[test]
fn of_32_workers_that_race_one_budget_reset_one_resets_it() {
    let mut world = World::new();
    let (id, _) = at_a_card(&mut world);
    let run = Run { world: &world, id };
    assert_eq!(race(&world, &run, |_| review(json!({ "request_changes": true, "feedback": "again" }))), 1);
    let after = run.status();
    assert_eq!([&after["human_review_round_trips"], &after["steering_iterations"]], [1, 0]);
    assert_eq!(each(&run.events("coordinator.steering"), "humanReviewRoundTrip"), json!([1]));
}

#[test]
fn of_approvals_and_requests_for_changes_that_race_one_wins() {
    let mut world = World::new();
    let (id, card) = at_a_card(&mut world);
    let run = Run { world: &world, id };
    let bodies = [
        json!({ "approved": true, "tree_hash": card["tree_hash"] }),
        json!({ "request_changes": true, "feedback": "no" }),
    ];
    assert_eq!(race(&world, &run, |n| review(bodies[n % 2].clone())), 1);
    let (after, approvals) =
        (run.status(), run.events("coordinator.assembly_review_approved").as_array().unwrap().len());
    let outcome = (text(&after["stage"]), approvals, after["human_review_round_trips"].as_u64().unwrap());
    assert!([("merge".to_owned(), 1, 0), ("steering".to_owned(), 0, 1)].contains(&outcome), "{outcome:?}");
    assert_eq!(world.sql("SELECT count(*) FROM jobs WHERE status <> 'done'"), ["1"]);
}

#[test]
fn steps_that_share_a_commit_each_count_once_even_from_a_stale_copy() {
    let world = World::with_worker(&["--roles=coordinator,web,assemble"]);
    let run = world.submit(&[&subtasks("a b c d e f g h"), &agent("one", "true", "")]);
    until("the turns are queued", || world.sql("SELECT stage FROM runs") == ["turns"]);
    let (id, stores) = (RunId(run.id.parse().unwrap()), [(); 2].map(|()| Store::new(&world.database_url, 2).unwrap()));
    let jobs = stores.each_ref().map(|store| block_on(store.read(id, |run| run.open_jobs())).unwrap().unwrap());
    let version = || world.sql("SELECT version FROM runs")[0].parse::<usize>().unwrap();
    let claim_twice = |store: &Store, jobs: &[JobId]| {
        let claim = async |&job: &JobId| {
            store.apply(id, &Input::Claim { job }, &Attachments::default()).await.unwrap().unwrap()
        };
        let results = block_on(futures::future::join_all(jobs.iter().chain(jobs).map(claim)));
        let claims = results.iter().filter(|applied| applied.answer != Answer::Ignored).count();
        (claims, results.iter().map(|applied| applied.outbox.events.len()).sum::<usize>())
    };

    let before = version();
    assert_eq!(claim_twice(&stores[0], &jobs[0][..5]), (5, 5));
    assert_eq!(version(), before + 2, "the first goes alone, and the four that came meanwhile go together");
    assert_eq!(claim_twice(&stores[1], &jobs[1]), (3, 3));
    assert_eq!(each(&run.events("subtask.running"), "subtaskId").as_array().unwrap().len(), 8);
    assert_eq!(world.sql("SELECT count(*) = max(sequence) FROM events"), ["t"]);
}
