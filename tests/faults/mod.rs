//! Crashes, freezes and outages, done to the real programs and servers. docs/faults.md has the method.

mod batches;
mod boundaries;
mod cluster;
mod outages;
mod rig;
mod soak;
mod storm;
mod workers;
