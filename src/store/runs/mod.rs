//! A run's rows: loading them, and the one writer. The conditions on which a run is written are in `guard`.

mod batcher;
pub(super) mod cache;
mod commit;
mod guard;
mod json;
mod load;
pub(super) mod rows;
mod save;
pub(super) mod step;
mod unreadable;
mod writer;
