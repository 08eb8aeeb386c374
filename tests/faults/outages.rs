//! The servers away, or refusing, while an agent works.

use std::time::Duration;

use futures::StreamExt;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use reconvene::broker::{EVENTS_EXCHANGE, Queue};
use reconvene::run::Lane;
use reconvene::wire::RequestKind;

use super::rig::*;
use crate::harness::*;

fn held_run(world: &World) -> Run<'_> {
    let script = format!("echo $RECONVENE_SUBTASK >> \"$SHARED/starts\"\n{}\n{WRITES_ITS_FILE}", held_until("go"));
    let run = world.submit(&[&subtasks("a b:a"), &agent("one", &script, "")]);
    world.told("starts");
    run
}

fn says(world: &World, words: &str) {
    until(&format!("/readyz says {words}"), || readiness(world, world.url()).contains(words));
}

#[test]
fn an_agent_works_on_while_both_servers_are_killed_and_the_broker_comes_back_empty() {
    let (own, lease) = (OwnServers::take(), Duration::from_secs(3));
    let (servers, mut world) = (own.servers, World::on(own.servers));
    world.worker = Some(world.start_worker("home", &[&format!("--lease={lease:?}")]));
    let run = held_run(&world);
    servers.kill(Server::RabbitMq);
    says(&world, "RabbitMQ cannot be reached");
    servers.kill(Server::Postgres);
    says(&world, "Postgres cannot be reached");
    std::thread::sleep(Duration::from_secs(size("OUTAGE_SECONDS", lease.as_secs() as usize) as u64));
    servers.revive_empty(&world);
    says(&world, "ready");
    // Long enough for the sweeper to take the job away, if it were going to.
    std::thread::sleep(lease * 4 / 3);
    world.release("go");
    run.card("gates_passed");
    assert_eq!(world.told("starts"), "a\nb\n");
    run.deliver();
}

#[test]
fn a_turn_outlasts_the_brokers_consumer_timeout_and_a_memory_alarm_and_runs_once() {
    let own = OwnServers::take();
    let (servers, mut world) = (own.servers, World::on(own.servers));
    let set = |timeout: u32, tick: u32| {
        let set = |name, value| format!("application:set_env(rabbit, {name}, {value})");
        servers.rabbitmqctl(&[
            "eval",
            &format!("{}, {}.", set("consumer_timeout", timeout), set("channel_tick_interval", tick)),
        ]);
    };
    set(1_000, 200);
    world.worker = Some(world.start_worker("home", &[]));
    let run = held_run(&world);

    // The proof that the timeout has passed: a consumer that took its message later, and kept it, is thrown out.
    let slow = world.broker();
    let queue = slow.subscribe("#");
    slow.try_publish("", &queue, b"{}", Default::default()).unwrap();
    block_on(async {
        let consumer = slow.channel.basic_consume(queue.into(), "".into(), Default::default(), Default::default());
        tokio::time::timeout(PATIENCE, consumer.await.unwrap().count()).await.unwrap();
    });
    set(1_800_000, 60_000);

    let alarm = servers.memory_alarm();
    world.release("go");
    says(&world, "alarm");
    assert_eq!(run.status()["subtasks"][0]["status"], "assemble_ready");
    drop(alarm);
    run.card("gates_passed");
    assert_eq!(world.told("starts"), "a\nb\n");
    says(&world, "ready");
}

#[test]
fn queues_that_are_declared_again_while_they_are_being_deleted_are_still_served() {
    let world = World::with_worker(&["--lease=1s"]);
    for queue in [Queue::Requests(RequestKind::Run), Queue::Jobs(Lane::Turn)] {
        let (rival, operator) = (world.broker(), world.broker());
        let declare = async {
            while queue.declare(&rival.channel).await.is_ok() {}
            std::future::pending().await
        };
        let delete = operator.channel.queue_delete(queue.name().into(), Default::default());
        block_on(async {
            tokio::select! { deleted = delete => deleted.unwrap(), never = declare => never }
        });
    }
    let (_, answer) = world.post("/api/runs", world.message(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]));
    Run { world: &world, id: text(&answer["id"]) }.card("gates_passed");
}

#[test]
fn a_worker_that_starts_before_its_servers_waits_for_them() {
    let world = World::without_worker();
    let proxies = [(Proxy::before(&world.database_url), "Postgres"), (Proxy::before(&world.amqp_url), "RabbitMQ")];
    let (mut command, log) = (world.worker_command("home"), world.folder().join("early.log"));
    command.env("RECONVENE_DATABASE_URL", &proxies[0].0.url).env("RECONVENE_AMQP_URL", &proxies[1].0.url);
    proxies.iter().for_each(|(proxy, _)| proxy.refuse(true));
    let worker = std::thread::scope(|scope| {
        let starting = scope.spawn(|| Worker::start(&mut command, log.clone()));
        let said = || std::fs::read_to_string(&log).unwrap_or_default();
        for (proxy, server) in &proxies {
            until("it keeps trying", || said().matches(&format!("again: cannot connect to {server}")).count() > 4);
            let url = said().split_once("listening on ").unwrap().1.lines().next().unwrap().to_owned();
            assert_contains(readiness(&world, &url), &format!("{server} cannot be reached"));
            proxy.refuse(false);
        }
        starting.join().unwrap()
    });
    assert_eq!(readiness(&world, &worker.url), "ready");
}

#[test]
fn a_subscribers_full_queue_holds_up_no_job_and_the_events_are_kept_until_it_is_gone() {
    let world = World::with_worker(&["--lease=1s"]);
    let (broker, mut limit) = (world.broker(), FieldTable::default());
    limit.insert("x-max-length".into(), AMQPValue::LongInt(0));
    limit.insert("x-overflow".into(), AMQPValue::LongString("reject-publish".into()));
    block_on(async {
        broker.channel.queue_declare("full".into(), QueueDeclareOptions::durable(), limit).await.unwrap();
        let (exchange, key) = (EVENTS_EXCHANGE.into(), "#".into());
        broker.channel.queue_bind("full".into(), exchange, key, Default::default(), Default::default()).await.unwrap();
    });
    let run = world.submit(&[&subtasks("a b:a"), &agent("one", WRITES_ITS_FILE, ""), &tests("true")]);
    run.card("gates_passed");
    run.deliver();
    assert_eq!(world.sql("SELECT count(*) FROM events WHERE published"), ["0"]);
    block_on(broker.channel.queue_delete("full".into(), Default::default())).unwrap();
    until("all are published", || world.sql("SELECT count(*) FROM events WHERE NOT published") == ["0"]);
}
