//! Publishing what has been committed, in order and in batches.
//!
//! Jobs and events go their own ways, so that a subscriber's full or dead queue holds up no work.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::Pool;
use crate::broker::Outgoing;
use crate::run::Event;
use crate::wire::JobMessage;

/// Marks are gathered for this long. One that a crash loses only has its event published again.
const MARKING_DELAY: Duration = Duration::from_millis(100);

/// Ends once the broker has all of a batch.
type Confirmed = BoxFuture<'static, Result<()>>;

pub(super) struct Outlet<T> {
    sender: mpsc::Sender<Item<T>>,
    /// Kept here, so that it outlives a pump that ends.
    receiver: Mutex<mpsc::Receiver<Item<T>>>,
}

enum Item<T> {
    Publish(Vec<T>),
    /// Answered once all that came before it has been confirmed, or has failed.
    Flush(oneshot::Sender<()>),
}

impl<T> Outlet<T> {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::channel(4_096);
        Self { sender, receiver: Mutex::new(receiver) }
    }

    /// Never waits: what does not fit, or is not confirmed, is in Postgres for the sweeper.
    pub fn post(&self, messages: Vec<T>) {
        if !messages.is_empty() {
            let _ = self.sender.try_send(Item::Publish(messages));
        }
    }

    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let _ = self.sender.send(Item::Flush(done)).await;
        let _ = flushed.await;
    }

    /// Runs for ever.
    pub async fn pump<F>(&self, pool: &Arc<Pool>, send: impl Fn(Arc<Pool>, Vec<T>) -> F)
    where
        F: Future<Output = Result<Confirmed>>,
    {
        let mut receiver = self.receiver.lock().await;
        let (mut items, mut unconfirmed) = (Vec::new(), tokio::task::JoinSet::new());
        while receiver.recv_many(&mut items, 64).await > 0 {
            let (mut batch, mut flushes) = (Vec::new(), Vec::new());
            for item in items.drain(..) {
                match item {
                    Item::Publish(messages) => batch.extend(messages),
                    Item::Flush(done) => flushes.push(done),
                }
            }
            if !batch.is_empty() {
                let sent = send(Arc::clone(pool), batch).await;
                unconfirmed.spawn(async move {
                    if let Err(error) = async { sent?.await }.await {
                        tracing::warn!("left for the sweeper to publish: {error:#}");
                    }
                });
            }
            while unconfirmed.try_join_next().is_some() {}
            for done in flushes {
                std::mem::take(&mut unconfirmed).join_all().await;
                let _ = done.send(());
            }
        }
    }
}

impl Pool {
    /// Jobs need no mark: the sweeper compares each queue's depth with the jobs that should be in it.
    pub(super) async fn send_jobs(self: Arc<Self>, jobs: Vec<JobMessage>) -> Result<Confirmed> {
        Ok(self.publisher.send(jobs.iter().map(Outgoing::job).collect()).await?.all().boxed())
    }

    pub(super) async fn send_events(self: Arc<Self>, events: Vec<Event>) -> Result<Confirmed> {
        let confirms = self.announcer.send(events.iter().map(Outgoing::event).collect()).await?;
        let events: Vec<_> = events.iter().map(|event| (event.run_id, event.sequence)).collect();
        Ok(Box::pin(async move {
            confirms.all().await?;
            self.confirmed.lock().await.extend(&events);
            if let Ok(gathering) = self.gathering_marks.try_lock() {
                tokio::time::sleep(MARKING_DELAY).await;
                // First, so that whoever adds to the list after it is taken starts the next batch.
                drop(gathering);
                let batch = std::mem::take(&mut *self.confirmed.lock().await);
                self.store.mark_published(&batch).await?;
            }
            Ok(())
        }))
    }
}
