//! The HTTP API.

pub(crate) mod changes;
pub(crate) mod health;
pub(crate) mod logs;
pub(crate) mod notes;
pub(crate) mod preview;
pub(crate) mod requests;
pub(crate) mod runs;
pub(crate) mod stream;
