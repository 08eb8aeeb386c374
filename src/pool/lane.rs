//! Taking jobs from their queues, never more than there are slots for.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::stream::select_all;
use futures::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicCancelOptions, BasicQosOptions, BasicRejectOptions};
use lapin::{Acker, Channel, Consumer};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::claim::LastServed;
use super::{JobBody, Pool};
use crate::broker::Queue;
use crate::plan::{self, Format, RepoAddress};
use crate::run::{HostId, Lane};

pub struct LaneSettings {
    pub lane: Lane,
    pub slots: usize,
    /// For turns: this host's own queue is served too, and the host is kept known as alive.
    pub host: Option<HostId>,
    pub serves: Box<dyn Fn(&RepoAddress) -> bool + Send + Sync>,
    /// Without room on its disk a worker would fail each job at once, and so come to take them all.
    pub has_room: Box<dyn Fn() -> bool + Send + Sync>,
    pub body: JobBody,
}

impl LaneSettings {
    fn busy_slots(&self) -> metrics::Gauge {
        metrics::gauge!("reconvene_busy_slots", "lane" => self.lane.as_str())
    }
}

/// For how long a job's message stays unacknowledged.
const BRIEF: Duration = Duration::from_millis(250);

struct Slots {
    settings: LaneSettings,
    free: Arc<Semaphore>,
    /// Told when the consumers' prefetch no longer matches the free slots.
    recount: Notify,
    last_served: LastServed,
}

impl Pool {
    /// Starts its tasks, which serve until the worker drains.
    pub fn serve_lane(self: &Arc<Self>, settings: LaneSettings) {
        let free = Arc::new(Semaphore::new(settings.slots));
        let slots = Arc::new(Slots { settings, free, recount: Notify::new(), last_served: LastServed::default() });
        let settings = &slots.settings;
        metrics::gauge!("reconvene_slots", "lane" => settings.lane.as_str()).set(settings.slots as f64);
        settings.busy_slots().set(0);
        let (queue, host) = (Queue::Jobs(settings.lane), settings.host);
        let shared = Arc::new((Arc::clone(self), slots));
        self.tasks.keep_until_drained(&queue.name(), &shared, move |shared| async move {
            let (pool, slots) = &*shared;
            pool.link.keep_channel(&queue.name(), &pool.draining, |channel| pool.take_jobs(channel, slots)).await
        });
        if let Some(host) = host {
            self.tasks.keep_until_drained("host heartbeat", &shared, move |shared| async move {
                let (pool, slots) = &*shared;
                pool.draining.run_until_cancelled(pool.show_life(host, &slots.settings)).await
            });
        }
    }

    async fn show_life(&self, host: HostId, settings: &LaneSettings) {
        loop {
            if (settings.has_room)() {
                let _ = self.store.host_is_alive(host).await;
            }
            tokio::time::sleep(self.lease / 5).await;
        }
    }

    /// The broker's prefetch counts the free slots for as long as jobs are brief. A job that lasts has its message
    /// acknowledged, so that none trips the broker's timeout, and from then on only its lease guards it. A quorum
    /// queue's prefetch cannot be changed, so each such change takes a new consumer, and a full worker has none.
    async fn take_jobs(self: &Arc<Self>, channel: Channel, slots: &Arc<Slots>) -> Result<()> {
        let settings = &slots.settings;
        while !(settings.has_room)() && !self.draining.is_cancelled() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        // The host's own queue comes first: nobody else can serve it.
        let queues: Vec<_> = settings.host.map(Queue::Host).into_iter().chain([Queue::Jobs(settings.lane)]).collect();
        queues[0].declare(&channel).await?;
        let mut life = std::pin::pin!(self.consumer_life());
        while self.draining.run_until_cancelled(slots.free.acquire()).await.map(drop).is_some() {
            let _ = slots.recount.notified().now_or_never();
            channel.basic_qos(slots.free.available_permits().try_into()?, BasicQosOptions::default()).await?;
            let mut consumers = Vec::new();
            for queue in &queues {
                consumers.push(queue.consume(&channel).await?);
            }
            let unacknowledged = tokio::select! {
                biased;
                taken = self.take_until_recount(&consumers, slots) => taken?,
                // Closed before the consumers are dropped, as `Link::keep_channel` asks.
                () = &mut life => return Ok(channel.close(200, "done".into()).await?),
            };
            stop_consuming(&channel, consumers).await?;
            for acker in unacknowledged {
                acker.ack(BasicAckOptions::default()).await?;
            }
        }
        Ok(())
    }

    async fn take_until_recount(self: &Arc<Self>, consumers: &[Consumer], slots: &Arc<Slots>) -> Result<Vec<Acker>> {
        // A consumer that the broker cancels just ends, which must not go unnoticed behind the other.
        let ending = |consumer: &Consumer| consumer.clone().map(Some).chain(futures::stream::iter([None]));
        let (mut deliveries, mut ackers) = (select_all(consumers.iter().map(ending)), Vec::new());
        loop {
            let delivery = tokio::select! {
                biased;
                () = self.draining.cancelled() => return Ok(ackers),
                next = deliveries.next() => next.flatten().context("the broker cancelled the consumer")??,
                () = slots.recount.notified() => return Ok(ackers),
            };
            ensure!((slots.settings.has_room)(), "the disk is full, and no job is taken until there is room");
            // Two queues' consumers each count on the same slots.
            let Ok(slot) = Arc::clone(&slots.free).try_acquire_owned() else {
                delivery.reject(BasicRejectOptions { requeue: true }).await?;
                return Ok(ackers);
            };
            ackers.retain(Acker::usable);
            ackers.push(delivery.acker.clone());
            self.attempts.spawn(Arc::clone(self).serve_job(delivery, slot, Arc::clone(slots)));
        }
    }

    async fn serve_job(self: Arc<Self>, delivery: Delivery, slot: OwnedSemaphorePermit, slots: Arc<Slots>) {
        let Slots { settings, last_served, recount, .. } = &*slots;
        let vacated = CancellationToken::new();
        let serve = async {
            let _guard = vacated.drop_guard_ref();
            let served = match plan::parse(&delivery.data, Format::Json) {
                Ok(message) => self.attempt(message, settings, last_served, &vacated).await,
                Err(invalid) => self.park(&invalid.into(), delivery.routing_key.as_str(), &delivery.data).await,
            };
            if let Err(error) = served {
                tracing::error!("a job was dropped, and will be offered again: {error:#}");
            }
        };
        let hold_slot = async {
            settings.busy_slots().increment(1);
            if tokio::time::timeout(BRIEF, vacated.cancelled()).await.is_err() && delivery.usable() {
                recount.notify_one();
            }
            vacated.cancelled().await;
            settings.busy_slots().decrement(1);
            drop(slot);
            if !matches!(delivery.ack(BasicAckOptions::default()).await, Ok(true)) {
                recount.notify_one();
            }
        };
        tokio::join!(serve, hold_slot);
    }
}

/// Cancelling does not give back what a consumer already holds.
async fn stop_consuming(channel: &Channel, consumers: Vec<Consumer>) -> Result<()> {
    for mut consumer in consumers {
        channel.basic_cancel(consumer.tag(), BasicCancelOptions::default()).await?;
        while let Some(delivery) = consumer.next().await {
            delivery?.reject(BasicRejectOptions { requeue: true }).await?;
        }
    }
    Ok(())
}
