//! Real repositories and unruly agents.

mod confinement;
mod copying;
mod damage;
mod delivery;
mod disk;
mod files;
pub(super) mod git_server;
mod large_files;
mod merging;
mod remotes;
mod shapes;
mod submodules;
mod unruly;
mod workspaces;

use crate::harness::*;

/// A plan with one subtask, `a`, whose author runs `script` and fails if any command in it does.
pub(super) fn one_turn(script: &str) -> String {
    subtasks("a") + &strict(script)
}

pub(super) fn strict(script: &str) -> String {
    agent("one", &format!("set -ex\n{script}"), "")
}

/// A gate that fails if any command in it does. The files that it names are the work, and so are not protected.
pub(super) fn checks(script: &str) -> String {
    tests(&format!("set -ex\n{script}")) + "[steering]\nprotect = []\n"
}

/// Waits for the card, and expects that no turn failed and no gate objected on the way.
#[track_caller]
pub(super) fn passes_at_once(run: &Run) -> Value {
    let card = run.wait();
    let is_clean = ["gates_passed", "no_changes"].contains(&&*text(&card["review"]["reason"]))
        && card["gates"].as_array().unwrap().iter().all(|gate| gate["verdict"] == "pass")
        && run.decisions().is_empty();
    assert!(is_clean, "{}\n{}\n{}", run.timeline(), card["review"]["detail"], run.cli("logs", &[]).stdout);
    card
}

/// Submits over HTTP, for any address.
pub(super) fn submit_to<'a>(world: &'a World, address: &str, pieces: &[&str]) -> Run<'a> {
    let mut message = world.message(pieces);
    message["repo"] = address.into();
    let (status, run) = world.post("/api/runs", message);
    assert_eq!(status, 201, "{run}");
    Run { world, id: text(&run["id"]) }
}

/// A clone of the world's repository, beside it.
pub(super) fn clone(world: &World, name: &str, options: &[&str]) -> Repo {
    let (clone, from) = (Repo::at(world.folder(), name), format!("file://{}", world.repo.address()));
    world.repo.git(&[&["clone"], options, &[&from, clone.address()]].concat());
    clone
}

pub(super) fn executable(path: &std::path::Path, script: &str) {
    std::fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

fn on_disk(repo: &Repo, path: &str) -> String {
    std::fs::read_to_string(repo.path.join(path)).unwrap()
}
