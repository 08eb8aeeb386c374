//! A subscriber to every event, with a durable queue of its own.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use futures::StreamExt;
use lapin::options::*;
use lapin::types::{AMQPValue, FieldTable};

use crate::harness::*;

const QUEUE: &str = "audit";

pub struct Audit {
    url: String,
    /// By run and sequence.
    heard: Mutex<HashMap<(String, u64), Value>>,
}

fn key(event: &Value) -> (String, u64) {
    (text(&event["runId"]), event["sequence"].as_u64().unwrap())
}

impl Audit {
    pub fn new(amqp_url: &str) -> Self {
        let audit = Self { url: amqp_url.into(), heard: Mutex::default() };
        audit.subscribe();
        audit
    }

    pub fn subscribe(&self) {
        let (broker, none) = (Broker::connect(&self.url), FieldTable::default);
        let (channel, events, mut quorum) = (&broker.channel, || "reconvene.events".into(), none());
        quorum.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        block_on(async {
            channel.exchange_declare(events(), lapin::ExchangeKind::Topic, durable, none()).await.unwrap();
            channel.queue_declare(QUEUE.into(), QueueDeclareOptions::durable(), quorum).await.unwrap();
            channel.queue_bind(QUEUE.into(), events(), "#".into(), Default::default(), none()).await.unwrap();
        });
    }

    /// Takes all that is in the queue now.
    pub fn catch_up(&self) {
        let broker = Broker::connect(&self.url);
        let (channel, waiting) = (&broker.channel, broker.depth(QUEUE));
        block_on(async {
            channel.basic_qos(200, Default::default()).await.unwrap();
            let consumer = channel.basic_consume(QUEUE.into(), "".into(), Default::default(), FieldTable::default());
            let mut deliveries = consumer.await.unwrap();
            for _ in 0..waiting {
                let delivery = tokio::time::timeout(PATIENCE, deliveries.next()).await.unwrap().unwrap().unwrap();
                let event: Value = serde_json::from_slice(&delivery.data).unwrap();
                let earlier = self.heard.lock().unwrap().insert(key(&event), event.clone());
                assert!(earlier.as_ref().is_none_or(|it| *it == event), "one number, two events: {earlier:?} {event}");
                delivery.ack(Default::default()).await.unwrap();
            }
            channel.close(200, "done".into()).await.unwrap();
        });
    }

    /// Waits until each of a run's stored events has been published, and expects no other.
    pub fn expect(&self, stored: &[Value]) {
        for event in stored {
            let heard = || self.heard.lock().unwrap().get(&key(event)).cloned();
            let after_a_look = || {
                std::thread::sleep(Duration::from_millis(100));
                self.catch_up();
                heard()
            };
            assert_eq!(&heard().unwrap_or_else(|| eventually(&format!("{event} is published"), after_a_look)), event);
        }
        let (run, last) = key(stored.last().unwrap());
        assert_eq!(self.heard.lock().unwrap().get(&(run, last + 1)), None, "it was published and never committed");
    }
}
