//! What authors say back, and what people change while a run is open.

pub(crate) mod drafting;
pub(crate) mod findings;
pub(crate) mod own_commits;
pub(crate) mod plan_changes;
pub(crate) mod questions;
