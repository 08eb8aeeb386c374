//! The work that a run hands to workers: what they are given, what they report, and their leases.

pub(crate) mod job;
pub(crate) mod leases;
pub(crate) mod outcome;
pub(crate) mod task;
