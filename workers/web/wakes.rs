//! Telling waiting handlers when to look in Postgres again. The messages that wake them are not believed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use futures::StreamExt;
use lapin::Channel;
use lapin::message::Delivery;
use lapin::options::{BasicConsumeOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::{FieldTable, ShortString};
use reconvene::broker::EVENTS_EXCHANGE;
use reconvene::pool::Pool;
use reconvene::run::RunId;
use reconvene::wire::RequestKey;
use tokio::sync::{Notify, watch};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Topic {
    Events(RunId),
    Reply(RequestKey),
}

#[derive(Default)]
pub struct Wakes {
    waiting: Mutex<HashMap<Topic, watch::Sender<()>>>,
    streams_changed: Notify,
    queue: watch::Sender<Option<ShortString>>,
}

pub struct Wake {
    wakes: Arc<Wakes>,
    topic: Topic,
    /// None only while it is being dropped.
    woken: Option<watch::Receiver<()>>,
}

impl Wake {
    pub async fn next(&mut self) {
        if let Some(woken) = &mut self.woken {
            let _ = woken.changed().await;
        }
    }
}

impl Drop for Wake {
    fn drop(&mut self) {
        let mut waiting = self.wakes.waiting();
        // Under the lock, or two that leave together would each count on the other to remove the topic.
        self.woken = None;
        if waiting.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            waiting.remove(&self.topic);
        }
        if let Topic::Events(_) = self.topic {
            self.wakes.streams_changed.notify_one();
        }
    }
}

impl Wakes {
    fn waiting(&self) -> MutexGuard<'_, HashMap<Topic, watch::Sender<()>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn on(self: &Arc<Self>, topic: Topic) -> Wake {
        let woken = Some(self.waiting().entry(topic.clone()).or_default().subscribe());
        Wake { wakes: Arc::clone(self), topic, woken }
    }

    pub fn on_events(self: &Arc<Self>, run: RunId) -> Wake {
        let wake = self.on(Topic::Events(run));
        self.streams_changed.notify_one();
        wake
    }

    pub fn on_reply(self: &Arc<Self>, key: &RequestKey) -> Wake {
        self.on(Topic::Reply(key.clone()))
    }

    pub fn reply_queue(&self) -> Option<ShortString> {
        self.queue.borrow().clone()
    }

    pub async fn listen(&self, pool: &Pool) {
        pool.link.keep_channel("the web role's queue", &pool.draining, |channel| self.consume(channel)).await;
    }

    /// The queue gets every run's events, so it is bound only while somebody is watching.
    async fn consume(&self, channel: Channel) -> Result<()> {
        let private = QueueDeclareOptions { exclusive: true, auto_delete: true, ..QueueDeclareOptions::default() };
        let queue = channel.queue_declare("".into(), private, FieldTable::default()).await?.name().clone();
        let unacknowledged = BasicConsumeOptions { no_ack: true, ..BasicConsumeOptions::default() };
        let mut deliveries =
            channel.basic_consume(queue.clone(), "".into(), unacknowledged, FieldTable::default()).await?;
        self.queue.send_replace(Some(queue.clone()));

        let (is_stream, mut is_bound) = (|topic: &Topic| matches!(topic, Topic::Events(_)), false);
        loop {
            let is_watched = self.waiting().keys().any(is_stream);
            let (queue, exchange, key) = (queue.clone(), EVENTS_EXCHANGE.into(), "#".into());
            if is_watched && !is_bound {
                channel.queue_bind(queue, exchange, key, QueueBindOptions::default(), FieldTable::default()).await?;
                self.waiting()
                    .iter()
                    .filter(|(topic, _)| is_stream(topic))
                    .for_each(|(_, sender)| sender.send_replace(()));
            } else if is_bound && !is_watched {
                channel.queue_unbind(queue, exchange, key, FieldTable::default()).await?;
            }
            is_bound = is_watched;
            tokio::select! {
                delivery = deliveries.next() => self.wake(&delivery.context("the broker cancelled the consumer")??),
                () = self.streams_changed.notified() => {}
            }
        }
    }

    fn wake(&self, Delivery { properties, .. }: &Delivery) {
        let reply = properties.correlation_id().as_ref().map(|key| Topic::Reply(RequestKey(key.to_string())));
        let event =
            || Some(Topic::Events(RunId(properties.message_id().as_ref()?.as_str().split(':').next()?.parse().ok()?)));
        if let Some(topic) = reply.or_else(event) {
            self.waiting().get(&topic).into_iter().for_each(|sender| sender.send_replace(()));
        }
    }
}
