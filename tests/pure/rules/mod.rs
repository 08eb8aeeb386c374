//! One test for each rule of the loop, played on the pure core.

mod assembly;
mod base;
mod blame;
mod conversation;
mod delivery;
mod events;
mod experiments;
mod failures;
mod gate_order;
mod gates;
mod protected;
mod pull_requests;
mod review;
mod single_results;
mod states;
mod steering;
mod turns;
mod waiting;

use reconvene::plan::{Deliver, GateKind};
use reconvene::run::*;
use serde_json::json;

use super::scene::*;
use super::world::HOST;
use super::world::fixtures::*;
use super::world::git::ABSENT;

const NOBODY: [&str; 0] = [];
