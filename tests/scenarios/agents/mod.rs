//! Coding agents: the two drivers, the presets, what agents cost, and the commands that run one.

mod conversations;
mod cost;
mod doctor;
mod failures;
mod homes;
mod init;
mod limits;
mod logins;
mod opencode;
mod planning;
mod presets;
mod quotas;
mod scribe;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::harness::*;

/// Puts the scripted ACP agent on the `PATH` of this world's programs.
fn install(world: &World, program: &str) {
    let path = world.folder().join("bin").join(program);
    std::fs::write(&path, include_str!("acp_agent.py")).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

/// A world in which `acp` agents can run.
fn acp_world() -> World {
    let world = World::new();
    install(&world, "acp-agent");
    world
}

/// The `env` key that gives the scripted agent its hooks.
fn hooks(hooks: &[(&str, &str)]) -> String {
    let pairs: Vec<_> = hooks.iter().map(|(name, code)| format!("{name} = {}", json!(code))).collect();
    format!("env = {{ {} }}\n", pairs.join(", "))
}

/// An `[[agents]]` table for the scripted ACP agent. Further keys may follow it.
fn acp(name: &str, with: &[(&str, &str)]) -> String {
    format!("\n[[agents]]\nname = \"{name}\"\nacp = [\"acp-agent\"]\n{}", hooks(with))
}

/// Writes a file in the user's home.
fn in_home(world: &World, file: &str, contents: &str) -> PathBuf {
    let path = world.folder().join("user").join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, contents).unwrap();
    path
}

/// An `[[agents]]` table for a preset whose program is the scripted ACP agent.
fn preset(name: &str, script: &str) -> String {
    format!("\n[[agents]]\nname = \"{name}\"\npreset = \"{name}\"\n{}", hooks(&[("ON_PROMPT", script)]))
}

/// A `rubberduck` gate named `review`, with the scripted ACP agent behind it.
fn acp_reviewer(with: &[(&str, &str)]) -> String {
    acp("critic", with) + "roles = []\n[[gates]]\nname = \"review\"\nkind = \"rubberduck\"\nagent = \"critic\"\n"
}

/// The methods that this agent has been called with, without their `session/`.
fn calls(world: &World, name: &str) -> String {
    world.told(&format!("calls-{name}")).trim_end().replace('\n', " ")
}

/// Rejects the first round only.
const WANTS_A_REVISION: &str =
    r#"[ "$RECONVENE_ROUND" -gt 1 ] || { echo "Too short."; echo "TARGET_FILES: a.txt"; exit 1; }"#;
