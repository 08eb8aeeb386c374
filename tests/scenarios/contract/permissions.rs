//! The three kinds of broker user, with the permissions in `examples/broker-permissions.json`.

use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, ExchangeKind};
use reqwest::Method;

use crate::harness::*;

const PERMISSIONS: &str = include_str!("../../../examples/broker-permissions.json");

fn address(world: &World, kind: &str) -> String {
    format!("amqp://{kind}-{}:secret@{}", world.name, world.amqp_url.split_once('@').unwrap().1)
}

/// Its worker has only the rights of the user `worker`.
fn world_with_three_users() -> World {
    let (mut world, servers) = (World::without_worker(), Servers::shared());
    let mut definitions = PERMISSIONS.replace(r#""/""#, &format!("{:?}", world.name));
    for kind in ["submitter", "reviewer", "worker"] {
        let user = format!("{kind}-{}", world.name);
        servers.console(Method::PUT, &format!("users/{user}"), json!({ "password": "secret", "tags": "" }));
        definitions = definitions.replace(&format!("{kind:?}"), &format!("{user:?}"));
    }
    servers.console(Method::POST, "definitions", serde_json::from_str(&definitions).unwrap());
    world.worker = Some(world.start(world.worker_command("home").env("RECONVENE_AMQP_URL", address(&world, "worker"))));
    world
}

fn table(entries: &[(&str, AMQPValue)]) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in entries {
        table.insert((*name).into(), value.clone());
    }
    table
}

fn word(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

#[test]
fn a_submitter_submits_and_signals_but_only_a_reviewer_decides() {
    let world = world_with_three_users();
    let submitter = || Broker::connect(&address(&world, "submitter"));
    let listener = submitter();
    let cards = listener.subscribe("coordinator.assembly_review_requested");
    let plan = world.message(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    let run = Run { world: &world, id: text(&submitter().ask("run", plan, Default::default())["run_id"]) };
    let approval =
        json!({ "run_id": run.id, "approved": true, "tree_hash": listener.next(&cards)["payload"]["treeHash"] });
    let signal = json!({ "run_id": run.id, "source": "step", "severity": "advisory", "feedback": "fyi" });
    assert_eq!(submitter().ask("signal", signal, Default::default())["status"], "applied");
    let body = approval.to_string().into_bytes();

    // The broker refuses these.
    let routes = [
        ("reconvene", "review"),
        ("reconvene", "steer"),
        ("", "reconvene.reviews"),
        ("", "reconvene.jobs.merge"),
        ("reconvene.events", "coordinator.assembly_completed"),
    ];
    for (exchange, key) in routes {
        let refusal = submitter().try_publish(exchange, key, &body, Default::default()).unwrap_err();
        assert_contains(refusal, "ACCESS_REFUSED");
    }
    let as_another = BasicProperties::default().with_user_id(format!("reviewer-{}", world.name).into());
    assert_contains(submitter().try_publish("reconvene", "signal", &body, as_another).unwrap_err(), "user_id");
    assert!(block_on(submitter().channel.basic_get("reconvene.jobs.turn".into(), Default::default())).is_err());

    // It may let these through, and then the coordinator refuses them.
    let (sender, operator) = (submitter(), world.broker());
    let was_turned_away = |sent: lapin::Result<()>| {
        let forbidden = || Some(operator.next("reconvene.rejected")).filter(|parked| parked["error"] == "forbidden");
        sent.map_or_else(
            |refusal| assert_contains(refusal, "ACCESS_REFUSED"),
            |()| drop(eventually("it is parked", forbidden)),
        );
    };
    for header in ["CC", "BCC"] {
        let copy = table(&[(header, AMQPValue::FieldArray(vec![word("review")].into()))]);
        was_turned_away(submitter().try_publish(
            "reconvene",
            "signal",
            &body,
            BasicProperties::default().with_headers(copy),
        ));
    }
    let (own, channel) = (|| "submitter.own".into(), &sender.channel);
    block_on(channel.exchange_declare(own(), ExchangeKind::Direct, Default::default(), Default::default())).unwrap();
    let dead_letters = [
        ("x-message-ttl", AMQPValue::LongInt(0)),
        ("x-dead-letter-exchange", word("reconvene")),
        ("x-dead-letter-routing-key", word("review")),
    ];
    was_turned_away((|| {
        block_on(channel.queue_declare(own(), lapin::options::QueueDeclareOptions::durable(), table(&dead_letters)))?;
        block_on(channel.queue_bind(own(), own(), "die".into(), Default::default(), Default::default()))?;
        sender.try_publish("submitter.own", "die", &body, Default::default())
    })());
    let sender = submitter();
    let bind = sender.channel.exchange_bind(
        "reconvene".into(),
        own(),
        "review".into(),
        Default::default(),
        Default::default(),
    );
    was_turned_away(
        block_on(bind).and_then(|()| sender.try_publish("submitter.own", "review", &body, Default::default())),
    );
    assert_eq!(run.status()["status"], "awaiting_review");

    let name = format!("reviewer-{}", world.name);
    let signed = BasicProperties::default().with_user_id(name.as_str().into());
    assert_eq!(Broker::connect(&address(&world, "reviewer")).ask("review", approval, signed)["status"], "applied");
    assert_eq!(run.wait()["status"], "completed");
    assert_eq!(each(&run.events("coordinator.assembly_review_approved"), "reviewer"), json!([name]));
}

#[test]
fn a_forged_job_message_starts_nothing() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    let (before, broker) = (run.card("gates_passed"), world.broker());
    for lane in ["turn", "assemble", "gate", "steer", "merge"] {
        let queue = format!("reconvene.jobs.{lane}");
        for job in 0..6 {
            let forged = json!({ "run_id": run.id, "job": job, "lane": lane, "subject": "a" });
            broker.try_publish("", &queue, forged.to_string().as_bytes(), Default::default()).unwrap();
        }
        broker.try_publish("", &queue, b"the last", Default::default()).unwrap();
        until("all are taken", || broker.next("reconvene.rejected")["body"] == "the last");
    }
    assert_eq!(run.status(), before);
}
