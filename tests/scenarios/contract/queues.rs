//! Publishing to RabbitMQ.

use lapin::BasicProperties;
use uuid::Uuid;

use crate::harness::*;

const REJECTED: &str = "reconvene.rejected";

fn published<'a>(world: &'a World, broker: &Broker) -> Run<'a> {
    let reply =
        broker.ask("run", world.message(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]), Default::default());
    Run { world, id: text(&reply["run_id"]) }
}

#[test]
fn bare_messages_take_a_run_from_submission_to_delivery_and_every_event_is_published() {
    let world = World::new();
    let (broker, id) = (world.broker(), Uuid::new_v4().to_string());
    let (all, cards) = (broker.subscribe("#"), broker.subscribe("coordinator.assembly_review_requested"));
    let mut plan = world.message(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    plan["run_id"] = id.clone().into();
    broker.publish("run", plan);
    broker.next(&cards);
    broker.publish("signal", json!({ "run_id": id, "source": "step", "severity": "advisory", "feedback": "fyi" }));
    broker.publish("steer", json!({ "run_id": id, "kind": "amend", "instruction": "more" }));
    let tree = broker.next(&cards)["payload"]["treeHash"].clone();
    let run = Run { world: &world, id };
    until("both are stored", || run.status()["directives"].as_array().unwrap().len() == 3);
    let approval = json!({ "run_id": run.id, "approved": true, "tree_hash": tree });
    broker.try_publish("", "reconvene.reviews", approval.to_string().as_bytes(), Default::default()).unwrap();
    until("it is delivered", || run.status()["status"] == "completed");

    let (stored, mut heard) = (run.all_events(), std::collections::BTreeMap::new());
    while heard.len() < stored.len() {
        let event = broker.next(&all);
        heard.insert(event["sequence"].as_u64(), event);
    }
    assert_eq!(heard.into_values().collect::<Vec<_>>(), stored);
    assert_eq!(broker.depth(REJECTED), 0);
}

#[test]
fn a_repeat_has_no_second_effect_and_gets_the_first_answer() {
    let world = World::new();
    let broker = world.broker();
    let twice = |key, body: Value, properties: BasicProperties| {
        let first = broker.ask(key, &body, properties.clone());
        assert_eq!((&first["status"], &broker.ask(key, &body, properties)), (&json!("applied"), &first));
        first
    };
    let plan = |key: &str, value: String| {
        let mut plan = world.message(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
        plan[key] = value.into();
        plan
    };
    twice("run", plan("run_id", Uuid::new_v4().to_string()), Default::default());
    let run = Run { world: &world, id: text(&twice("run", plan("id", "first".into()), Default::default())["run_id"]) };
    assert_eq!(world.sql("SELECT count(*) FROM runs"), ["2"]);

    run.card("gates_passed");
    let note = json!({ "run_id": run.id, "kind": "send", "instruction": "hello" });
    twice("steer", note, BasicProperties::default().with_message_id("note".into()));
    let changes = json!({ "run_id": run.id, "id": "changes", "request_changes": true, "feedback": "more" });
    let first = twice("review", changes.clone(), Default::default());
    run.card("gates_passed");
    assert_eq!(broker.ask("review", &changes, Default::default()), first, "even at the next card");
    assert_eq!(world.post(&run.path("/assembly/review"), changes).0, 200, "and over HTTP");
    let after = run.status();
    assert_eq!((&after["human_review_round_trips"], after["directives"].as_array().unwrap().len()), (&json!(1), 2));
}

#[test]
fn publishing_an_approval_twice_approves_once_and_looking_at_the_rejection_loses_nothing() {
    let world = World::new();
    let broker = world.broker();
    let run = published(&world, &broker);
    let approval = json!({ "run_id": run.id, "approved": true, "tree_hash": run.card("gates_passed")["tree_hash"] });
    let signed = BasicProperties::default().with_user_id("reconvene".into());
    (0..2).for_each(|_| {
        broker.try_publish("reconvene", "review", approval.to_string().as_bytes(), signed.clone()).unwrap()
    });
    until("the second is rejected", || broker.depth(REJECTED) == 1);
    let look = json!({ "count": 1, "ackmode": "ack_requeue_true", "encoding": "auto" });
    for _ in 0..30 {
        Servers::shared().console(
            reqwest::Method::POST,
            &format!("queues/{}/{REJECTED}/get", world.name),
            look.clone(),
        );
    }
    let rejection = broker.next(REJECTED);
    assert_eq!(
        [&rejection["error"], &rejection["routing_key"], &rejection["body"]],
        ["no_open_card", "review", &approval.to_string()]
    );
    assert_eq!(each(&run.events("coordinator.assembly_review_approved"), "reviewer"), json!(["reconvene"]));
}

#[test]
fn each_refusal_tells_the_sender_what_to_fix() {
    let world = World::new();
    let broker = world.broker();
    let run = published(&world, &broker);
    run.card("gates_passed");
    let id = &run.id;
    let cases = [
        ("run", json!({ "goal": "x" }), "invalid", "repo: it is missing"),
        ("run", json!({ "goal": "x", "repo": "relative/path" }), "invalid", "give an absolute path"),
        ("runs", json!({}), "invalid", "publish with run, signal, steer or review"),
        ("steer", json!({ "kind": "stop" }), "invalid", "run_id: it is missing"),
        ("steer", json!({ "run_id": Uuid::nil(), "kind": "stop" }), "unknown_run", "there is no run"),
        ("steer", json!({ "run_id": id, "kind": "halt" }), "invalid", "send, amend, redirect, retry, stop"),
        ("steer", json!({ "run_id": id, "kind": "retry" }), "nothing_to_retry", "approve, decline or request changes"),
        (
            "signal",
            json!({ "run_id": id, "source": "human-review", "severity": "advisory", "feedback": "" }),
            "invalid",
            "review decision",
        ),
        ("review", json!({ "run_id": id, "approved": true, "declined": true }), "invalid", "exactly one"),
        ("review", json!({ "run_id": id, "approved": true }), "invalid", "tree_hash"),
        ("review", json!({ "run_id": id, "approved": true, "tree_hash": "0" }), "tree_mismatch", "look again"),
        (
            "review",
            json!({ "run_id": id, "request_changes": true, "feedback": "x".repeat(300 << 10) }),
            "too_large",
            "256 KiB",
        ),
    ];
    for (key, body, error, cure) in cases {
        let (reply, parked) = (broker.ask(key, &body, Default::default()), broker.next(REJECTED));
        assert_eq!([&reply["status"], &reply["error"], &parked["error"]], ["refused", error, error], "{reply}");
        assert_contains(&parked["reason"], cure);
        assert_eq!(parked["body"], body.to_string());
    }
    assert_eq!(run.status()["status"], "awaiting_review");
}

#[test]
fn a_thousand_bad_messages_are_each_parked_and_every_good_one_among_them_is_served() {
    let world = World::new();
    let broker = world.broker();
    let run = published(&world, &broker);
    run.card("gates_passed");
    let peak = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", world.worker.as_ref().unwrap().pid())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap() >> 10
    };
    let (before, mut random) = (peak(), fastrand::Rng::with_seed(5));
    let note = |n: usize| json!({ "run_id": run.id, "kind": "send", "instruction": format!("note\0 {n}") }).to_string();
    for n in 0..1_000 {
        let key = ["run", "signal", "steer", "review"][random.usize(..4)];
        let (exchange, key, body) = match n % 8 {
            _ if n % 100 == 0 => ("reconvene", key, vec![b'x'; 5 << 20]),
            0 => ("reconvene", key, std::iter::repeat_with(|| random.u8(..)).take(200).collect()),
            1 => ("reconvene", key, note(n).as_bytes()[..20].to_vec()),
            2 => ("reconvene", key, format!("{{\"labels\":{}", "[{\"a\":".repeat(10_000)).into()),
            3 => ("reconvene", "nowhere", note(n).into()),
            4 => ("reconvene", "review", note(n).into()),
            5 => ("reconvene", "steer", note(n).replace(&run.id, &Uuid::new_v4().to_string()).into()),
            6 => ("", ["reconvene.jobs.turn", "reconvene.jobs.steer"][random.usize(..2)], note(n).into()),
            _ => ("reconvene", key, Vec::new()),
        };
        broker.try_publish(exchange, key, &body, Default::default()).unwrap();
        if n % 20 == 0 {
            broker.publish("steer", note(n));
        }
    }
    until("all are parked", || broker.depth(REJECTED) == 1_000);
    until("all notes are stored", || run.status()["directives"].as_array().unwrap().len() == 50);
    let notes: Vec<_> = (0..1_000).step_by(20).map(|n| format!("note\u{fffd} {n}")).collect();
    assert_eq!(each(&run.events("coordinator.steering"), "note"), json!(notes), "in the order sent");
    (0..1_000).for_each(|_| assert!(broker.next(REJECTED)["reason"].as_str().is_some_and(|reason| reason.len() > 10)));
    eprintln!("the worker's peak memory went from {before} to {} MiB", peak());
    assert!(peak() < before + 200);
    run.deliver();
}
