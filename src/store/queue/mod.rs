//! What waits for a worker: jobs, requests and events that are yet to be published.

pub(crate) mod depths;
pub(crate) mod holds;
pub(crate) mod jobs;
pub(crate) mod requests;
