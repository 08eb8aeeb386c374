//! Publishing what has been committed, in order and in batches.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{mpsc, oneshot};

use super::Pool;
use crate::broker::{Confirms, Outgoing};
use crate::run::RunId;
use crate::store::Outbox;

/// Marks are gathered for this long. One that a crash loses only has its event published again.
const MARKING_DELAY: Duration = Duration::from_millis(100);

pub(super) enum Item {
    Publish(Outbox),
    /// Answered once all that came before it has been confirmed, or has failed.
    Flush(oneshot::Sender<()>),
}

pub(super) struct Sent {
    confirms: Confirms,
    events: Vec<(RunId, u64)>,
}

impl Pool {
    pub(super) async fn pump(self: Arc<Self>, mut pending: mpsc::Receiver<Item>) {
        let mut items = Vec::new();
        let mut unconfirmed = tokio::task::JoinSet::new();
        while pending.recv_many(&mut items, 64).await > 0 {
            let (mut batch, mut flushes) = (Outbox::default(), Vec::new());
            for item in items.drain(..) {
                match item {
                    Item::Publish(Outbox { jobs, events }) => {
                        batch.jobs.extend(jobs);
                        batch.events.extend(events);
                    }
                    Item::Flush(done) => flushes.push(done),
                }
            }
            let (sent, pool) = (self.send(batch).await, Arc::clone(&self));
            unconfirmed.spawn(async move {
                if let Err(error) = async { pool.confirm(sent?).await }.await {
                    tracing::warn!("left for the sweeper to publish: {error:#}");
                }
            });
            while unconfirmed.try_join_next().is_some() {}
            for done in flushes {
                std::mem::take(&mut unconfirmed).join_all().await;
                let _ = done.send(());
            }
        }
    }

    pub(super) async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let _ = self.outbox.send(Item::Flush(done)).await;
        let _ = flushed.await;
    }

    pub(super) async fn send(&self, Outbox { jobs, events }: Outbox) -> Result<Sent> {
        let messages = jobs.iter().map(Outgoing::job).chain(events.iter().map(Outgoing::event)).collect();
        let events = events.iter().map(|event| (event.run_id, event.sequence)).collect();
        Ok(Sent { confirms: self.publisher.send(messages).await?, events })
    }

    /// Jobs need no mark: the sweeper compares each queue's depth with the jobs that should be in it.
    pub(super) async fn confirm(&self, Sent { confirms, events }: Sent) -> Result<()> {
        confirms.all().await?;
        let starts_a_batch = {
            let mut confirmed = self.confirmed.lock().await;
            confirmed.extend(&events);
            !events.is_empty() && confirmed.len() == events.len()
        };
        if starts_a_batch {
            tokio::time::sleep(MARKING_DELAY).await;
            let batch = std::mem::take(&mut *self.confirmed.lock().await);
            self.store.mark_published(&batch).await?;
        }
        Ok(())
    }
}
