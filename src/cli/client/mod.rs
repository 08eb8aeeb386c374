//! The way to a pool: its API, its events and its database.

pub(crate) mod api;
pub(crate) mod context;
pub(crate) mod follow;
