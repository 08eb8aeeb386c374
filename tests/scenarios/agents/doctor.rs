//! `reconvene doctor`.

use reconvene::agent::PresetData;
use reconvene::plan::Preset;

use super::*;

fn doctor(world: &World, more: &[(&str, &str)]) -> Finished {
    let mut command = world.command(&["doctor", "--json", "--pass-env", "SHARED", "--writable"]);
    command.arg(world.shared("")).env("SHARED", world.shared("")).env("RECONVENE_AMQP_URL", &world.amqp_url);
    Finished::of(command.envs(more.iter().copied()))
}

/// Each failed check, as its name and its detail.
fn failures(finished: Finished) -> Vec<String> {
    let report: Value = serde_json::from_str(&finished.stdout).unwrap();
    finished.fails(1);
    let failed = report["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    failed.map(|check| format!("{}: {}", text(&check["name"]), text(&check["detail"]))).collect()
}

#[test]
fn a_sound_setup_passes_every_check_and_no_agent_is_prompted() {
    let world = acp_world();
    world
        .repo
        .write("reconvene.toml", [acp("one", &[]), agent("two", "./agent.sh", ""), tests("CI=1 git status")].concat());
    let report = doctor(&world, &[]).json();
    let names =
        ["git", "Postgres", "RabbitMQ", "API", "sandbox", "reconvene.toml", "agent one", "agent two", "gate tests"];
    assert_eq!(each(&report["checks"], "name"), json!(names));
    assert_eq!(calls(&world, "one"), "initialize new");
}

#[test]
fn each_fault_is_named_with_its_cure() {
    let world = acp_world();
    install(&world, "gemini");
    let signed_out = hooks(&[("ON_OPEN", "refuse(-32000, 'Authentication required')")]);
    let config = [
        "[[agents]]\nname = 'claude'\npreset = 'claude'\n[[agents]]\nname = 'gemini'\npreset = 'gemini'\n",
        &signed_out,
        &agent("script", "no-such-agent --yes", ""),
        &tests("no-such-tool test"),
    ];
    world.repo.write("reconvene.toml", config.concat());
    let expected = [
        ("API", "token"),
        ("agent claude", "npm install -g @agentclientprotocol/claude-agent-acp"),
        ("agent gemini", "GEMINI_API_KEY"),
        ("agent script", "no-such-agent is not found"),
        ("gate tests", "no-such-tool is not found"),
    ];
    let found = failures(doctor(&world, &[("RECONVENE_TOKEN", "wrong")]));
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (failure, (name, cure)) in found.iter().zip(expected) {
        assert!(failure.starts_with(name) && failure.contains(cure), "{failure}");
    }

    install(&world, "claude-agent-acp");
    world.repo.write("reconvene.toml", "[[agents]]\nname = 'claude'\npreset = 'claude'");
    assert_contains(&failures(doctor(&world, &[]))[0], "not signed in");
    doctor(&world, &[("ANTHROPIC_API_KEY", "dummy")]).ok();

    world.repo.write("reconvene.toml", "[[agents]]\nname = 'one'\nprest = 'claude'");
    let (database, broker) = (format!("{}_gone", world.database_url), format!("{}_gone", world.amqp_url));
    let found = failures(doctor(&world, &[("RECONVENE_DATABASE_URL", &database), ("RECONVENE_AMQP_URL", &broker)]));
    let [database, broker, config] = &found[..] else { panic!("{found:#?}") };
    assert_contains(database, "RECONVENE_DATABASE_URL");
    assert_contains(broker, "RECONVENE_AMQP_URL");
    assert_contains(config, "prest");
}

#[test]
fn claudes_settings_alone_are_no_login_and_a_missing_hook_is_named() {
    let world = World::new();
    install(&world, "claude-agent-acp");
    world.repo.write("reconvene.toml", preset("claude", ""));
    in_home(&world, ".claude/settings.json", r#"{"hooks": {"Stop": [{"hooks": [{"command": "sh ~/gone.sh"}]}]}}"#);
    in_home(&world, ".claude.json", r#"{"projects": {}}"#);
    assert_contains(&failures(doctor(&world, &[]))[0], "not signed in");
    in_home(&world, ".claude.json", r#"{"primaryApiKey": "dummy"}"#);
    assert_contains(doctor(&world, &[]).ok(), "gone.sh does not exist");
}

#[test]
fn an_agent_that_is_older_than_the_one_tried_is_named_even_if_it_does_not_start() {
    let world = World::new();
    install(&world, "gemini");
    let report = |version: &str| {
        let start = format!("greeting['agentInfo'] = {{'name': 'gemini', 'version': '{version}'}}");
        let table = "[[agents]]\nname = 'one'\npreset = 'gemini'\n";
        world.repo.write("reconvene.toml", table.to_owned() + &hooks(&[("ON_START", &start)]));
        doctor(&world, &[]).json().to_string()
    };
    assert_contains(report("0.9.0"), "0.9.0 is older than");
    assert!(!report(&PresetData::of(Preset::Gemini).version_tried.to_string()).contains("older"));

    let program = in_home(&world, "node_modules/@google/gemini-cli/cli", "#!/bin/sh\nexit 1");
    in_home(&world, "node_modules/@google/gemini-cli/package.json", r#"{"version": "0.1.0"}"#);
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    std::fs::remove_file(world.folder().join("bin/gemini")).unwrap();
    std::os::unix::fs::symlink(program, world.folder().join("bin/gemini")).unwrap();
    let failure = &failures(doctor(&world, &[]))[0];
    assert_contains(failure, "0.1.0 is older than");
    assert_contains(failure, "npm install -g @google/gemini-cli@latest");
}

#[test]
fn the_versions_tried_are_those_that_the_script_installs_and_the_manual_gives() {
    let presets = [Preset::Claude, Preset::Codex, Preset::Gemini, Preset::Opencode, Preset::Qwen, Preset::Copilot];
    let presets = presets.map(PresetData::of);
    for PresetData { npm_package, version_tried, .. } in presets {
        let pin = format!("\"{npm_package}\": \"{version_tried}\"");
        assert_contains(include_str!("../../../scripts/real_agents/install.py"), &pin);
    }
    let row = presets.map(|preset| preset.version_tried.to_string()).join(" | ");
    assert_contains(include_str!("../../../docs/agents.md"), &format!("| Version | {row} |"));
}
