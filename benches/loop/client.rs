//! Another system: it publishes runs and approvals, and hears events.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use futures::StreamExt;
use lapin::options::{BasicConsumeOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Channel, Connection};
use reconvene::broker::{EVENTS_EXCHANGE, REQUEST_EXCHANGE};
use reconvene::run::{Event, EventKind, RunId};
use serde_json::Value;
use tokio::sync::oneshot;

pub struct Client {
    channel: Channel,
    waiting: Mutex<HashMap<RunId, oneshot::Sender<EventKind>>>,
    _connection: Connection,
}

impl Client {
    pub async fn connect(url: &str) -> Result<Arc<Self>> {
        let connection = Connection::connect(url, Default::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        let private = QueueDeclareOptions { exclusive: true, ..Default::default() };
        let queue = channel.queue_declare("".into(), private, Default::default()).await?.name().clone();
        for key in ["coordinator.assembly_review_requested", "coordinator.assembly_completed"] {
            channel
                .queue_bind(queue.clone(), EVENTS_EXCHANGE.into(), key.into(), Default::default(), Default::default())
                .await?;
        }
        let unacknowledged = BasicConsumeOptions { no_ack: true, ..Default::default() };
        let mut events = channel.basic_consume(queue, "".into(), unacknowledged, Default::default()).await?;
        let client = Arc::new(Self { channel, waiting: Mutex::default(), _connection: connection });
        let listener = Arc::clone(&client);
        tokio::spawn(async move {
            // An event may come more than once.
            let mut heard = HashSet::new();
            while let Some(Ok(delivery)) = events.next().await {
                let event: Event = serde_json::from_slice(&delivery.data).unwrap();
                if heard.insert((event.run_id, event.sequence))
                    && let Some(waiting) = listener.waiting.lock().unwrap().remove(&event.run_id)
                {
                    waiting.send(event.kind).unwrap();
                }
            }
        });
        Ok(client)
    }

    /// Publishes, and waits for the run's next card or its end.
    pub async fn send(&self, run: RunId, key: &str, mut body: Value) -> Result<EventKind> {
        let (heard, next) = oneshot::channel();
        self.waiting.lock().unwrap().insert(run, heard);
        (body["run_id"], body["id"]) = (run.to_string().into(), run.to_string().into());
        let (body, persistent) = (body.to_string(), BasicProperties::default().with_delivery_mode(2));
        self.channel
            .basic_publish(REQUEST_EXCHANGE.into(), key.into(), Default::default(), body.as_bytes(), persistent)
            .await?
            .await?;
        next.await.context("the broker went away")
    }
}
