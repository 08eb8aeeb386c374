//! That a pass means a pass: each job's network, limits and surroundings. Nothing here leaves loopback.

mod hosts;
mod internet;
mod limits;
mod loopback;
mod previews;
mod registries;
mod surroundings;
mod verdicts;

use std::process::Command;

use super::repositories::{checks, executable, one_turn, passes_at_once, strict};
use crate::harness::*;

/// The worker, with these changes to what it sees of the file system.
fn with_mounts(worker: &Command, mounts: &[&str]) -> Command {
    let mut command = clean_command("bwrap", worker.get_current_dir().unwrap());
    command.args(["--die-with-parent", "--dev-bind", "/", "/"]).args(mounts);
    command.arg(worker.get_program()).args(worker.get_args());
    command.envs(worker.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

/// The user's home.
fn home(world: &World) -> Repo {
    Repo::at(world.folder(), "user")
}

fn blocked_hosts(run: &Run) -> Value {
    each(&run.status()["notices"], "subject")
}
