//! Single tests' results, from real runners.

mod base;
mod flakes;
mod linters;
mod reports;
mod runners;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::*;

/// Where `scripts/test` installs what the system does not have.
fn installed(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target").join(path)
}

/// For a worker, or for a command that runs gates itself.
fn with_runners(command: &mut Command) -> &mut Command {
    let cargo = Path::new(env!("CARGO"));
    let programs = ["node", "npm", "go", "cargo-nextest"].map(|name| which::which(name).expect("run scripts/test"));
    let own = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path).unwrap().to_owned();
    let mut path: Vec<_> = [cargo].into_iter().chain(programs.iter().map(|it| &**it)).flat_map(Path::parent).collect();
    let python = installed("python/bin");
    path.push(&python);
    let path = std::env::join_paths(path.into_iter().map(Path::to_owned).chain(std::env::split_paths(&own))).unwrap();
    let toolchain = cargo.ancestors().nth(2).unwrap().to_owned();
    let readable = [toolchain, installed("python"), installed("node")].map(|folder| folder.display().to_string());
    command.env("PATH", path).env("RECONVENE_READABLE", readable.join(","));
    command.env("PYTHONPATH", installed("python")).env("RECONVENE_PASS_ENV", "SHARED,PYTHONPATH")
}

fn world() -> World {
    let mut world = World::without_worker();
    world.worker = Some(world.start(with_runners(&mut world.worker_command("home"))));
    world
}

const QUIET_NPM: (&str, &str) = (".npmrc", "offline=true\nupdate-notifier=false\n");
const PYTEST: &str = "/usr/bin/python3 -m pytest -p no:cacheprovider";

/// Each subtask writes its own file. `turns` are shell `case` arms, such as `b1) …;;` for the first turn of `b`.
fn authors(turns: &str) -> String {
    agent("one", &format!("{WRITES_ITS_FILE}\ncase $RECONVENE_SUBTASK$RECONVENE_TURN in {turns} esac"), "")
}

fn turns(card: &Value) -> Value {
    each(&card["subtasks"], "turns")
}

/// Each failure of a gate, as `name mark`.
fn failures(gate: &Value) -> Vec<String> {
    let all = gate["tests"]["failures"].as_array().unwrap_or_else(|| panic!("no single results: {gate}"));
    all.iter().map(|failure| format!("{} {}", text(&failure["name"]), text(&failure["mark"]))).collect()
}
