//! A run's rows: loading them, and the one writer. The conditions of a write are in `guard`.

pub(crate) mod batcher;
pub(crate) mod cache;
pub(crate) mod changes;
pub(crate) mod commit;
pub(crate) mod extras;
pub(crate) mod group;
pub(crate) mod load;
pub(crate) mod rows;
pub(crate) mod statement;
pub(crate) mod writer;
