//! What people look at, and its pruning.

pub(crate) mod deliveries;
pub(crate) mod inbox;
pub(crate) mod logs;
pub(crate) mod notes;
pub(crate) mod prune;
pub(crate) mod runs;
pub(crate) mod suites;
