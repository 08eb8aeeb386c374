//! Publishing and reading messages, as another system would.

use lapin::options::*;
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties};

use super::*;

pub struct Broker {
    pub channel: Channel,
    connection: Connection,
}

impl World {
    pub fn broker(&self) -> Broker {
        Broker::connect(&self.amqp_url)
    }
}

impl Broker {
    pub fn connect(url: &str) -> Self {
        block_on(async {
            let connection = Connection::connect(url, ConnectionProperties::default()).await.unwrap();
            let channel = connection.create_channel().await.unwrap();
            channel.confirm_select(ConfirmSelectOptions::default()).await.unwrap();
            Self { channel, connection }
        })
    }

    /// Whether an alarm holds back what it has published.
    pub fn is_blocked(&self) -> bool {
        self.connection.status().blocked()
    }

    pub fn try_publish(
        &self,
        exchange: &str,
        key: &str,
        body: &[u8],
        properties: BasicProperties,
    ) -> lapin::Result<()> {
        let publish =
            self.channel.basic_publish(exchange.into(), key.into(), BasicPublishOptions::default(), body, properties);
        block_on(async { publish.await?.await.map(drop) })
    }

    /// To the exchange `reconvene`, with no properties.
    pub fn publish(&self, key: &str, body: impl ToString) {
        self.try_publish("reconvene", key, body.to_string().as_bytes(), BasicProperties::default()).unwrap();
    }

    /// Publishes with `reply_to`, and returns the reply.
    pub fn ask(&self, key: &str, body: impl ToString, properties: BasicProperties) -> Value {
        let queue = self.private_queue();
        self.try_publish(
            "reconvene",
            key,
            body.to_string().as_bytes(),
            properties.with_reply_to(queue.as_str().into()),
        )
        .unwrap();
        self.next(&queue)
    }

    fn private_queue(&self) -> String {
        let private = QueueDeclareOptions { exclusive: true, ..QueueDeclareOptions::default() };
        block_on(self.channel.queue_declare("".into(), private, FieldTable::default())).unwrap().name().to_string()
    }

    /// A queue of the events whose type matches `pattern`.
    pub fn subscribe(&self, pattern: &str) -> String {
        let (queue, options) = (self.private_queue(), QueueBindOptions::default());
        let bind = self.channel.queue_bind(
            queue.as_str().into(),
            "reconvene.events".into(),
            pattern.into(),
            options,
            FieldTable::default(),
        );
        block_on(bind).unwrap();
        queue
    }

    /// Waits for the queue's next message, and takes it.
    #[track_caller]
    pub fn next(&self, queue: &str) -> Value {
        let take = || block_on(self.channel.basic_get(queue.into(), BasicGetOptions { no_ack: true })).unwrap();
        serde_json::from_slice(&eventually(&format!("a message reaches {queue}"), take).data).unwrap()
    }

    pub fn depth(&self, queue: &str) -> u32 {
        let look = QueueDeclareOptions { passive: true, ..QueueDeclareOptions::default() };
        block_on(self.channel.queue_declare(queue.into(), look, FieldTable::default())).unwrap().message_count()
    }
}
