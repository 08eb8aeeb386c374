//! The HTTP API.

mod changes;
mod health;
mod logs;
mod notes;
mod preview;
mod requests;
pub mod routes;
mod runs;
mod stream;
