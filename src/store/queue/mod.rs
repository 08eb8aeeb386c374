//! What waits for a worker: jobs, requests, and events that are yet to be published.

mod depths;
pub(super) mod holds;
pub(super) mod leases;
pub(super) mod offers;
pub(super) mod requests;
mod unpublished;
