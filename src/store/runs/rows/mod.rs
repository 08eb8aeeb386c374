//! The core's state as table rows, and back. A column with `skip_update` is written once.

pub(super) mod directive;
pub(crate) mod event;
pub(super) mod job;
pub(super) mod plan;
pub(super) mod round;
pub(crate) mod run;
pub(super) mod subtask;
