//! What a run is, what can happen to it, and what it publishes.

pub(crate) mod directive;
pub(crate) mod event;
pub(crate) mod ids;
pub(crate) mod input;
pub(crate) mod phase;
pub(crate) mod refusal;
pub(crate) mod request;
pub(crate) mod round;
pub(crate) mod rows;
pub(crate) mod sender;
pub(crate) mod state;
pub(crate) mod status;
pub(crate) mod steer;
pub(crate) mod subtask;
pub(crate) mod usage;
