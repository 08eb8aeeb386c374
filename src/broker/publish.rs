//! Publishing with confirms, on a connection of its own, because an alarm blocks every connection that publishes.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, Channel, Confirmation, PublisherConfirm};
use serde_json::{json, to_vec, to_vec_pretty};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::{EVENTS_EXCHANGE, Link, Queue, REQUEST_EXCHANGE};
use crate::run::Event;
use crate::wire::{JobMessage, Rejection, Reply, RequestKey, RequestKind};

/// Marks a message that stands for a request stored by the web role. The body and the sender are read from Postgres.
pub const STORED_REQUEST_HEADER: &str = "x-reconvene-request";

const DEADLINE: Duration = Duration::from_secs(10);

pub struct Outgoing {
    exchange: &'static str,
    key: ShortString,
    body: Vec<u8>,
    properties: BasicProperties,
    /// An unroutable message is confirmed like any other, unless it is mandatory.
    mandatory: bool,
}

impl Outgoing {
    fn new(exchange: &'static str, key: impl Into<ShortString>, json: serde_json::Result<Vec<u8>>) -> Self {
        let properties = BasicProperties::default().with_content_type("application/json".into()).with_delivery_mode(2);
        let body = json.expect("messages have only string keys");
        Self { exchange, key: key.into(), body, properties, mandatory: true }
    }

    pub fn job(job: &JobMessage) -> Self {
        Self::new("", Queue::for_job(job.lane, job.resume_on).name(), to_vec(job))
    }

    pub fn event(event: &Event) -> Self {
        let body = json!(event);
        let message = Self::new(EVENTS_EXCHANGE, body["type"].as_str().unwrap_or_default(), to_vec(&body));
        let id = format!("{}:{}", event.run_id, event.sequence);
        Self { properties: message.properties.with_message_id(id.into()), mandatory: false, ..message }
    }

    pub fn rejection(rejection: &Rejection) -> Self {
        // People read these.
        Self::new("", Queue::Rejected.name(), to_vec_pretty(rejection))
    }

    pub fn reply(queue: ShortString, correlation: Option<ShortString>, reply: &Reply) -> Self {
        let message = Self::new("", queue, to_vec(reply));
        let properties = correlation.into_iter().fold(message.properties, BasicProperties::with_correlation_id);
        Self { properties, mandatory: false, ..message }
    }

    pub fn stored_request(kind: RequestKind, key: &RequestKey, reply_to: Option<ShortString>) -> Self {
        let message = Self::new(REQUEST_EXCHANGE, kind.as_str(), to_vec(&json!({ "stored_request": key.0 })));
        let mut headers = FieldTable::default();
        headers.insert(STORED_REQUEST_HEADER.into(), AMQPValue::LongString(key.0.as_str().into()));
        let properties = message.properties.with_headers(headers).with_correlation_id(key.0.as_str().into());
        Self { properties: reply_to.into_iter().fold(properties, BasicProperties::with_reply_to), ..message }
    }
}

pub struct Publisher {
    link: Link,
    channel: Mutex<Option<Channel>>,
}

/// Messages that are on their way.
#[must_use]
pub struct Confirms {
    channel: Channel,
    pending: Vec<PublisherConfirm>,
}

impl Publisher {
    pub fn new(urls: &str, purpose: &str) -> Result<Self> {
        Ok(Self { link: Link::new(urls, purpose)?, channel: Mutex::default() })
    }

    async fn channel(&self) -> Result<Channel> {
        let mut slot = self.channel.lock().await;
        if let Some(channel) = slot.as_ref().filter(|channel| channel.status().connected()) {
            return Ok(channel.clone());
        }
        let channel = self.link.channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(slot.insert(channel).clone())
    }

    pub async fn close(&self) {
        self.link.close().await;
    }

    /// Whether a memory or disk alarm holds back what has been published.
    pub fn is_blocked(&self) -> bool {
        self.link.is_blocked()
    }

    /// Sends the messages in order, without waiting for one confirm before the next.
    ///
    /// An alarm is waited out. What was handed to a blocked connection would pile up in memory, and each failure would
    /// spend one of the deliveries of the request that is being answered.
    pub async fn send(&self, messages: Vec<Outgoing>) -> Result<Confirms> {
        while self.is_blocked() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let send = async {
            let channel = self.channel().await?;
            let publish = async |Outgoing { exchange, key, body, properties, mandatory }| {
                let options = BasicPublishOptions { mandatory, ..BasicPublishOptions::default() };
                channel.basic_publish(exchange.into(), key, options, &body, properties).await
            };
            // Each queues its frames when it is first polled, so the order holds and they share a write to the socket.
            let pending = futures::future::try_join_all(messages.into_iter().map(publish)).await?;
            Ok(Confirms { channel, pending })
        };
        timeout(DEADLINE, send).await.context("RabbitMQ takes no messages; it may have a memory or disk alarm")?
    }

    pub async fn deliver(&self, message: Outgoing) -> Result<()> {
        self.send(vec![message]).await?.all().await
    }
}

impl Confirms {
    /// lapin keeps a confirm that is dropped before it has come for as long as its channel lives.
    pub fn ignore(self) {
        tokio::spawn(futures::future::join_all(self.pending));
    }

    /// A failure retires the channel. RabbitMQ keeps each channel's own picture of a quorum queue, and one from before the
    /// queue was deleted or lost its leader can refuse or swallow that channel's messages for ever.
    pub async fn all(self) -> Result<()> {
        let Self { channel, pending } = self;
        all_confirmed(pending).await.inspect_err(|_| {
            tokio::spawn(async move { timeout(DEADLINE, channel.close(200, "a publish failed".into())).await });
        })
    }
}

/// A return can attach to the wrong message of several in flight, so they succeed or fail together.
async fn all_confirmed(pending: Vec<PublisherConfirm>) -> Result<()> {
    let confirmations = timeout(DEADLINE, futures::future::try_join_all(pending));
    let confirmations =
        confirmations.await.context("RabbitMQ confirms nothing; it may have a memory or disk alarm")??;
    if !confirmations.iter().all(|confirmation| matches!(confirmation, Confirmation::Ack(None))) {
        bail!("RabbitMQ refused a message, or has no queue for it");
    }
    Ok(())
}
