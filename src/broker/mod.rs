//! RabbitMQ. It carries everything and is trusted with nothing: whatever it loses, Postgres still has.

mod link;
mod publish;
mod topology;

pub use self::link::Link;
pub use self::publish::{Confirms, Outgoing, Publisher, STORED_REQUEST_HEADER};
pub use self::topology::{EVENTS_EXCHANGE, Queue, REQUEST_EXCHANGE, declare_all};
