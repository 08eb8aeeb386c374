//! Taking jobs from their queues, never more than there are slots for.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use futures::stream::select_all;
use lapin::message::Delivery;
use lapin::options::*;
use lapin::types::FieldTable;
use lapin::{Channel, Consumer};
use tokio::sync::Semaphore;

use super::claim::Rotation;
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

impl Pool {
    /// Serves until the worker drains.
    pub async fn serve_lane(self: Arc<Self>, settings: LaneSettings) {
        let (slots, settings) = (Arc::new(Semaphore::new(settings.slots)), Arc::new(settings));
        metrics::gauge!("reconvene_slots", "lane" => settings.lane.as_str()).set(settings.slots as f64);
        settings.busy_slots().set(0);
        let name = Queue::Jobs(settings.lane).name();
        let take = self.link.supervise(&name, &self.draining, |channel| self.take_jobs(channel, &settings, &slots));
        let show_life = async {
            let Some(host) = settings.host else { return std::future::pending().await };
            loop {
                if (settings.has_room)() {
                    let _ = self.store.host_is_alive(host).await;
                }
                tokio::time::sleep(self.lease / 5).await;
            }
        };
        tokio::select! { () = take => {}, () = show_life => {} }
    }

    /// A message is acknowledged as it is taken, so no job is long enough to trip the broker's timeout: from then on
    /// the lease guards it. Prefetch therefore limits nothing, and a full worker stops consuming instead.
    async fn take_jobs(
        self: &Arc<Self>,
        channel: Channel,
        settings: &Arc<LaneSettings>,
        slots: &Arc<Semaphore>,
    ) -> Result<()> {
        while !(settings.has_room)() && !self.draining.is_cancelled() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        channel.basic_qos(1, BasicQosOptions::default()).await?;
        // The host's own queue comes first: nobody else can serve it.
        let queues: Vec<_> = settings.host.map(Queue::Host).into_iter().chain([Queue::Jobs(settings.lane)]).collect();
        queues[0].declare(&channel).await?;
        let (rotation, mut life) = (Arc::<Rotation>::default(), std::pin::pin!(self.consumer_life()));
        while self.draining.run_until_cancelled(slots.acquire()).await.map(drop).is_some() {
            let mut consumers = Vec::new();
            for queue in &queues {
                let options = BasicConsumeOptions::default();
                consumers
                    .push(channel.basic_consume(queue.name().into(), "".into(), options, FieldTable::default()).await?);
            }
            // A consumer that the broker cancels just ends, which must not go unnoticed behind the other.
            let ending = |consumer: &Consumer| consumer.clone().map(Some).chain(futures::stream::iter([None]));
            let mut deliveries = select_all(consumers.iter().map(ending));
            let mut is_full = false;
            while !is_full {
                let next = tokio::select! {
                    biased;
                    () = self.draining.cancelled() => return stop_consuming(&channel, consumers).await,
                    () = &mut life => return Ok(channel.close(200, "done".into()).await?),
                    next = deliveries.next() => next,
                };
                let delivery = next.flatten().context("the broker cancelled the consumer")??;
                ensure!((settings.has_room)(), "the disk is full, and no job is taken until there is room");
                let slot = Arc::clone(slots).try_acquire_owned()?;
                is_full = slots.available_permits() == 0;
                let (pool, settings, rotation) = (Arc::clone(self), Arc::clone(settings), Arc::clone(&rotation));
                let Delivery { data, routing_key, acker, .. } = delivery;
                self.attempts.spawn(async move {
                    settings.busy_slots().increment(1);
                    let served = match plan::parse(&data, Format::Json) {
                        Ok(message) => pool.attempt(message, &settings, &rotation).await,
                        Err(invalid) => pool.park(&invalid.into(), routing_key.as_str(), &data).await,
                    };
                    if let Err(error) = served {
                        tracing::error!("a job was dropped, and will be offered again: {error:#}");
                    }
                    settings.busy_slots().decrement(1);
                    drop(slot);
                });
                if is_full {
                    stop_consuming(&channel, std::mem::take(&mut consumers)).await?;
                }
                acker.ack(BasicAckOptions::default()).await?;
            }
        }
        Ok(())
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
