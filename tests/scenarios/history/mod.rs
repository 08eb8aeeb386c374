//! The commits that land: who made them, what they say, and what each holds.

mod bisecting;
mod guarded;
mod messages;
mod queue;
mod rewritten;
mod ssh_server;
mod surroundings;

use super::repositories::{checks, clone, executable, one_turn, passes_at_once, strict, submit_to};
use super::work::notices;
use crate::harness::*;

const AUTHOR: &str = "Submitter <submitter@example.com>";

/// The git settings of the worker's user, who is also the command line's.
fn configure(world: &World, settings: &[(&str, &str)]) {
    settings.iter().for_each(|(key, value)| drop(world.repo.git(&["config", "--global", key, value])));
}

/// Over HTTP, with an author.
fn submit_as_author<'a>(world: &'a World, address: &str, pieces: &[&str]) -> Run<'a> {
    submit_to(world, address, &[&[&*format!("author = '{AUTHOR}'\n")], pieces].concat())
}
