//! The commits that work is delivered as, made afresh so that they hold nothing but the approved content.

pub(crate) mod branch;
pub(crate) mod commits;
pub(crate) mod committer;
pub(crate) mod message;
pub(crate) mod steps;
