//! What authors say back, and what people change while a run is open.

mod disputes;
mod drafting;
mod own_commits;
mod plan_changes;
mod questions;

use super::*;
