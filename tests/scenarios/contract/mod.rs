//! The queues and the API, as other systems use them.

mod examples;
mod http;
mod permissions;
mod queues;
mod tls;
