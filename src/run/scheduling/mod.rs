//! Which turn starts when, how turns end, and putting their work together.

pub(crate) mod assembly;
pub(crate) mod footing;
pub(crate) mod graph;
pub(crate) mod schedule;
pub(crate) mod standings;
pub(crate) mod turn;
