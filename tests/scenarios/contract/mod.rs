//! The queues and the API, as other systems use them.

mod console;
mod examples;
mod http;
mod permissions;
mod queues;
mod senders;
mod tls;
