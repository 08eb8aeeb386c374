//! The `coordinator` role's consumers: runs, signals, steers, review decisions and steering jobs.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::StreamExt;
use futures::channel::oneshot;
use futures::stream::FuturesUnordered;
use lapin::Channel;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicQosOptions};

use super::Pool;
use crate::broker::{Outgoing, Queue, REQUEST_EXCHANGE, STORED_REQUEST_HEADER};
use crate::plan::{self, Format};
use crate::run::{Answer, Input, Lane, Refusal, RefusalKind, Run, RunId, Sender};
use crate::store::{Applied, Attachments, NotApplied};
use crate::support::tasks::guarded;
use crate::support::text::Text;
use crate::wire::{Action, JobMessage, Receipt, Reply, Request, RequestKey, RequestKind};

const PREFETCH: u16 = 16;

/// How long a quorum queue is given to write an acknowledgement to its log.
const SETTLING: Duration = Duration::from_secs(1);

/// What a message turned out to be.
enum Letter {
    Request(Box<Request>),
    /// It stands for a request that the web role stored.
    Stored(RequestKey),
    Decide(JobMessage),
    Bad(Refusal),
}

impl Pool {
    /// Starts its tasks, which serve until the worker drains.
    pub fn coordinate(self: &Arc<Self>) {
        let requests = RequestKind::ALL.iter().copied().map(Queue::Requests);
        for queue in requests.chain([Queue::Jobs(Lane::Steer), Queue::Misdirected]) {
            self.tasks.keep_until_drained(&queue.name(), self, move |pool| async move {
                pool.link.keep_channel(&queue.name(), &pool.draining, |channel| pool.consume(queue, channel)).await
            });
        }
        self.tasks.keep_until_drained("sweeper", self, |pool| async move { pool.sweep_until_drained().await });
    }

    /// Messages are handled side by side, except that those for one run keep their order.
    async fn consume(self: &Arc<Self>, queue: Queue, channel: Channel) -> Result<()> {
        channel.basic_qos(PREFETCH, BasicQosOptions::default()).await?;
        let mut consumer = queue.consume(&channel).await?;
        let mut handling = FuturesUnordered::new();
        let mut latest: HashMap<RunId, oneshot::Receiver<()>> = HashMap::new();
        let ended = loop {
            let delivery = tokio::select! {
                () = self.draining.cancelled() => break Ok(()),
                () = self.consumer_life(), if handling.is_empty() => break Ok(()),
                Some(handled) = handling.next() => match handled {
                    Ok(()) => continue,
                    Err(error) => break Err(error),
                },
                delivery = consumer.next() => delivery,
            };
            let delivery = match delivery {
                Some(Ok(delivery)) => delivery,
                Some(Err(error)) => break Err(error.into()),
                None => break Err(anyhow!("the broker cancelled the consumer")),
            };
            let letter = open(queue, &delivery);
            let (done, finished) = oneshot::channel();
            latest.retain(|_, finished| finished.try_recv().is_ok());
            let earlier =
                if let Letter::Request(request) = &letter { latest.insert(request.run_id, finished) } else { None };
            let channel = &channel;
            handling.push(async move {
                let _done: oneshot::Sender<()> = done;
                futures::future::OptionFuture::from(earlier).await;
                self.handle(letter, &delivery, channel).await
            });
        };
        while handling.next().await.is_some() {}
        // Closed before the consumer is dropped, as `Link::keep_channel` asks.
        let _ = channel.close(200, "done".into()).await;
        ended
    }

    async fn handle(self: &Arc<Self>, letter: Letter, delivery: &Delivery, channel: &Channel) -> Result<()> {
        let mut passing_receipt = None;
        let reply = match letter {
            Letter::Bad(refusal) => Some(self.refuse(refusal, delivery).await?),
            Letter::Decide(job) => {
                if let Err(error) = guarded(self.tell(job.run_id, Input::Decide { job: job.job })).await {
                    tracing::error!(run = %job.run_id, "a steering job will be offered again: {error:#}");
                }
                None
            }
            Letter::Stored(key) => self.answer_stored(&key).await?,
            Letter::Request(request) => {
                let (receipt, has_id) = receipt_for(&request, delivery);
                passing_receipt = (!has_id).then(|| receipt.key.clone());
                Some(match self.answer(*request, receipt, (!has_id).then_some(channel)).await? {
                    Reply::Refused(refusal) => self.refuse(refusal, delivery).await?,
                    reply => reply,
                })
            }
        };
        // Otherwise a sender could have this worker publish into a queue that the sender has no right to.
        let reply_to = delivery.properties.reply_to().clone().filter(|queue| !queue.as_str().starts_with("reconvene."));
        if let Some((queue, reply)) = reply_to.zip(reply) {
            let correlation = delivery.properties.correlation_id().clone().or(delivery.properties.message_id().clone());
            self.publisher.send(vec![Outgoing::reply(queue, correlation, &reply)]).await?.ignore();
        }
        if !delivery.ack(BasicAckOptions::default()).await? {
            bail!("the channel closed before the acknowledgement");
        }
        if let Some(key) = passing_receipt {
            // Once the broker has stored the acknowledgement, the same body is a new request. It never says when that is.
            let (pool, channel) = (Arc::clone(self), channel.clone());
            tokio::spawn(async move {
                tokio::time::sleep(SETTLING).await;
                round_trip(&channel).await?;
                pool.store.forget_request(&key, SETTLING).await
            });
        }
        Ok(())
    }

    async fn refuse(&self, refusal: Refusal, delivery: &Delivery) -> Result<Reply> {
        self.park(&refusal, delivery.routing_key.as_str(), &delivery.data).await?;
        Ok(Reply::Refused(refusal))
    }

    async fn answer_stored(&self, key: &RequestKey) -> Result<Option<Reply>> {
        let store = &self.store;
        let Some(stored) = store.patiently(|| store.awaiting_request(key)).await? else {
            return store.answer_to(key).await;
        };
        let receipt = stored.receipt;
        let reply = match Request::read(receipt.kind, &stored.body, Some(receipt.run_id), &receipt.sender) {
            Ok(request) => self.answer(request, receipt.clone(), None).await?,
            Err(refusal) => store.settle_request(&receipt, Reply::Refused(refusal)).await?,
        };
        if let Reply::Refused(refusal) = &reply
            && store.was_deferred(key).await?
        {
            let message = format!("{} (sent over HTTP for the run {})", refusal.message, receipt.run_id);
            self.park(&refusal.error.because(message), receipt.kind.as_str(), &stored.body).await?;
        }
        Ok(Some(reply))
    }

    /// Applies the request once, and returns its first answer. Whatever goes wrong, the queue is not blocked.
    ///
    /// A message with no id comes with its channel, and is this worker's only while that is open: another worker
    /// may have had the message since, and its receipt is gone again.
    async fn answer(&self, request: Request, receipt: Receipt, held_on: Option<&Channel>) -> Result<Reply> {
        let failure = match guarded(self.try_answer(request, &receipt, held_on)).await {
            Ok(reply) => return reply.context("the broker has taken a message back"),
            Err(error) => error,
        };
        let reply = Reply::Refused(RefusalKind::Unavailable.because(format!("it could not be applied: {failure:#}")));
        Ok(self.store.settle_request(&receipt, reply.clone()).await.unwrap_or(reply))
    }

    async fn try_answer(
        &self,
        request: Request,
        receipt: &Receipt,
        held_on: Option<&Channel>,
    ) -> Result<Option<Reply>> {
        let (store, run_id, was_tried) = (&self.store, request.run_id, AtomicBool::new(false));
        let try_once = || async {
            if let Some(channel) = held_on
                && round_trip(channel).await.is_err()
            {
                return Ok(None);
            }
            // A try that failed may have committed all the same. A new run's own id tells; otherwise the receipt must.
            let once = receipt.once || (was_tried.swap(true, Relaxed) && request.kind != RequestKind::Run);
            let attachments =
                Attachments { receipt: Some(Receipt { once, ..receipt.clone() }), ..Attachments::default() };
            let applied = match &request.action {
                Action::Apply(input) => store.apply(run_id, input, &attachments).await?,
                Action::Submit { repo, plan } => {
                    let run = Run::new(run_id, repo.clone(), (**plan).clone(), request.sender.clone());
                    store.create(run, &attachments).await?
                }
            };
            let unrecorded = match applied {
                Ok(Applied { answer: Answer::Ignored, reply, .. }) | Err(NotApplied::Repeated(reply)) => reply,
                Ok(applied) => return Ok(Some(self.publish(applied).reply)),
                Err(NotApplied::Refused(refusal)) => Reply::Refused(refusal),
                Err(NotApplied::Held(_) | NotApplied::Paused(_)) => bail!("only a claim can be held back"),
            };
            store.settle_request(&Receipt { once, ..receipt.clone() }, unrecorded).await.map(Some)
        };
        store.patiently(try_once).await
    }
}

/// Shows that the channel is still open, and that the broker has all that was sent on it.
async fn round_trip(channel: &Channel) -> lapin::Result<()> {
    channel.basic_qos(PREFETCH, BasicQosOptions::default()).await
}

fn open(queue: Queue, delivery: &Delivery) -> Letter {
    let headers = delivery.properties.headers().as_ref();
    let stored = headers.and_then(|headers| headers.inner().get(STORED_REQUEST_HEADER)?.as_long_string());
    let letter = match (queue, stored) {
        (Queue::Requests(kind), _) if !came_straight(kind, delivery) => Err(RefusalKind::Forbidden.because(format!(
            "it was copied or forwarded to {}; publish it to the exchange reconvene with the key {kind}",
            queue.name()
        ))),
        (Queue::Requests(_), Some(key)) => {
            Ok(Letter::Stored(RequestKey(Text::from_bytes(key.as_bytes()).headline(64))))
        }
        (Queue::Requests(kind), None) => Request::read(kind, &delivery.data, None, &sender(delivery))
            .map(|request| Letter::Request(Box::new(request))),
        (Queue::Jobs(_), _) => plan::parse(&delivery.data, Format::Json).map(Letter::Decide).map_err(Refusal::from),
        _ => Err(RefusalKind::Invalid.because("unknown routing key; publish with run, signal, steer or review")),
    };
    letter.unwrap_or_else(Letter::Bad)
}

/// RabbitMQ checks a sender's right to the first exchange and key only. A `CC` header, a binding from the sender's own
/// exchange or a dead-letter setting on the sender's own queue would each get round the topic permissions.
fn came_straight(kind: RequestKind, delivery: &Delivery) -> bool {
    let (exchange, key) = (delivery.exchange.as_str(), delivery.routing_key.as_str());
    let headers = delivery.properties.headers().as_ref();
    !headers.is_some_and(|headers| headers.contains_key("x-death"))
        && ((exchange, key) == (REQUEST_EXCHANGE, kind.as_str())
            || exchange.is_empty() && key == Queue::Requests(kind).name())
}

fn sender(delivery: &Delivery) -> Sender {
    Sender::on_broker(delivery.properties.user_id().as_ref().map(|user| user.as_str()))
}

/// A message with no id is known by its body, and only until it is acknowledged.
fn receipt_for(request: &Request, delivery: &Delivery) -> (Receipt, bool) {
    let message_id = delivery.properties.message_id().as_ref().map(|id| id.as_str()).filter(|id| !id.is_empty());
    let id = request.id.as_ref().map(|id| id.as_str()).or(message_id);
    match id {
        Some(id) => (request.receipt(id.as_bytes()), true),
        None => (Receipt { fingerprint: None, once: delivery.redelivered, ..request.receipt(&delivery.data) }, false),
    }
}
