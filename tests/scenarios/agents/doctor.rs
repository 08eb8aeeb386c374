//! `reconvene doctor`.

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
