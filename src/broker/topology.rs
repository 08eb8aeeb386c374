//! The exchanges and queues. Declaring one again with other arguments fails, so none depends on a setting.

use anyhow::Result;
use lapin::options::{BasicConsumeOptions, ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Consumer, ExchangeKind};

use crate::run::{HostId, Lane};
use crate::wire::RequestKind;

pub const REQUEST_EXCHANGE: &str = "reconvene";
pub const EVENTS_EXCHANGE: &str = "reconvene.events";
const MISDIRECTED_EXCHANGE: &str = "reconvene.misdirected";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Requests(RequestKind),
    /// What was published to `reconvene` with an unknown key, on its way to being parked with a reason.
    Misdirected,
    Rejected,
    Jobs(Lane),
    /// The turns that continue a conversation on this host.
    Host(HostId),
}

impl Queue {
    pub fn for_job(lane: Lane, resume_on: Option<HostId>) -> Self {
        resume_on.map_or(Self::Jobs(lane), Self::Host)
    }

    pub fn name(self) -> String {
        match self {
            Self::Requests(kind) => format!("reconvene.{kind}s"),
            Self::Misdirected => "reconvene.misdirected".to_owned(),
            Self::Rejected => "reconvene.rejected".to_owned(),
            Self::Jobs(lane) => format!("reconvene.jobs.{lane}"),
            Self::Host(host) => format!("reconvene.jobs.turn.{host}"),
        }
    }

    /// All are quorum queues. A classic one lives on one node of a cluster, and without it cannot even be declared.
    fn arguments(self) -> FieldTable {
        let text = |value: &str| AMQPValue::LongString(value.into());
        let quorum = ("x-queue-type", text("quorum"));
        let arguments = match self {
            // A request that kills each worker that takes it ends up with the rejected ones. Dead-lettering is
            // at-least-once only with `reject-publish`.
            Self::Requests(_) | Self::Misdirected => vec![
                quorum,
                ("x-delivery-limit", AMQPValue::LongInt(20)),
                ("x-overflow", text("reject-publish")),
                ("x-dead-letter-strategy", text("at-least-once")),
                ("x-dead-letter-exchange", text("")),
                ("x-dead-letter-routing-key", text(&Self::Rejected.name())),
            ],
            Self::Jobs(_) => vec![quorum],
            // Looking at a message in the console spends a delivery. RabbitMQ 4 allows 20 unless told otherwise, and
            // its word for no limit, -1, makes RabbitMQ 3 drop a message at the first look.
            Self::Rejected => vec![quorum, ("x-delivery-limit", AMQPValue::LongInt(i32::MAX))],
            Self::Host(_) => vec![quorum, ("x-expires", AMQPValue::LongInt(3_600_000))],
        };
        let mut table = FieldTable::default();
        for (name, value) in arguments {
            table.insert(name.into(), value);
        }
        table
    }

    /// Makes sure that the queue exists and is bound. Returns how many messages are ready in it.
    pub async fn declare(self, channel: &Channel) -> Result<u32> {
        let queue = channel.queue_declare(self.name().into(), QueueDeclareOptions::durable(), self.arguments()).await?;
        let binding = match self {
            Self::Requests(kind) => Some((REQUEST_EXCHANGE, kind.as_str())),
            Self::Misdirected => Some((MISDIRECTED_EXCHANGE, "")),
            Self::Rejected | Self::Jobs(_) | Self::Host(_) => None,
        };
        if let Some((exchange, key)) = binding {
            let options = QueueBindOptions::default();
            channel.queue_bind(self.name().into(), exchange.into(), key.into(), options, FieldTable::default()).await?;
        }
        Ok(queue.message_count())
    }

    /// Ahead of the default priority, which a 0.1.0 worker has: one that was left running can apply nothing.
    pub async fn consume(self, channel: &Channel) -> Result<Consumer> {
        let mut arguments = FieldTable::default();
        arguments.insert("x-priority".into(), AMQPValue::LongInt(1));
        Ok(channel.basic_consume(self.name().into(), "".into(), BasicConsumeOptions::default(), arguments).await?)
    }
}

pub async fn declare_all(channel: &Channel) -> Result<()> {
    let mut with_fallback = FieldTable::default();
    with_fallback.insert("alternate-exchange".into(), AMQPValue::LongString(MISDIRECTED_EXCHANGE.into()));
    let exchanges = [
        (MISDIRECTED_EXCHANGE, ExchangeKind::Fanout, FieldTable::default()),
        (REQUEST_EXCHANGE, ExchangeKind::Topic, with_fallback),
        (EVENTS_EXCHANGE, ExchangeKind::Topic, FieldTable::default()),
    ];
    for (name, kind, arguments) in exchanges {
        let durable = ExchangeDeclareOptions { durable: true, ..ExchangeDeclareOptions::default() };
        channel.exchange_declare(name.into(), kind, durable, arguments).await?;
    }
    let requests = RequestKind::ALL.iter().copied().map(Queue::Requests);
    let jobs = Lane::ALL.iter().copied().map(Queue::Jobs);
    for queue in [Queue::Rejected, Queue::Misdirected].into_iter().chain(requests).chain(jobs) {
        queue.declare(channel).await?;
    }
    Ok(())
}
