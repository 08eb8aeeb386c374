//! Where opencode may send the code. `scripts/real_agents` checks that the real program obeys these settings.

use super::*;

const SETTINGS: &str = ".config/opencode/opencode.jsonc";

fn world_with_a_key() -> World {
    let mut world = World::without_worker();
    install(&world, "opencode");
    world.worker = Some(world.start(world.worker_command("home").env("ANTHROPIC_API_KEY", "dummy")));
    world
}

#[test]
fn with_a_providers_key_and_no_model_it_is_not_started_and_the_card_names_the_cure() {
    let world = world_with_a_key();
    world.repo.commit(&[("opencode.json", r#"{"model": "opencode/big-pickle"}"#)]);
    let run = world.submit(&[&subtasks("a"), &preset("opencode", "write('x')")]);
    assert_contains(&run.card("setup_failed")["review"]["detail"], "provider/model");
    assert!(!world.shared("calls-opencode").exists());

    in_home(&world, SETTINGS, "{ // Mine.\n\"model\": \"anthropic/sonnet\", }");
    run.steer(&["retry"]);
    run.card("gates_passed");
    assert_contains(world.told("set_config_option"), "anthropic/sonnet");
}

#[test]
fn only_the_providers_that_the_user_has_named_are_enabled() {
    let world = world_with_a_key();
    let named = json!({ "small_model": "groq/small", "agent": { "explore": { "model": "opencode/big-pickle" } } });
    let cases = [
        (json!({}), json!(["anthropic"])),
        (json!({ "model": "openai/gpt" }), json!(["anthropic"])),
        (named, json!(["anthropic", "groq", "opencode"])),
        (json!({ "small_model": "groq/small", "enabled_providers": ["anthropic", "xai"] }), json!(["anthropic"])),
    ];
    for (settings, enabled) in cases {
        in_home(&world, SETTINGS, &settings.to_string());
        let env = hooks(&[
            ("ON_PROMPT", "say(os.environ['OPENCODE_CONFIG_CONTENT'])"),
            ("OPENCODE_CONFIG_CONTENT", r#"{"share": "disabled"}"#),
        ]);
        let roster = format!("[[agents]]\nname = 'one'\npreset = 'opencode'\nmodel = 'anthropic/sonnet'\n{env}");
        let card = world.submit(&[&subtasks("a"), &roster]).card("no_changes");
        let given: Value = serde_json::from_str(&text(&card["subtasks"][0]["summary"])).unwrap();
        assert_eq!(given, json!({ "share": "disabled", "model": "anthropic/sonnet", "enabled_providers": enabled }));
    }
}

#[test]
fn init_lists_it_beside_other_agents_only_if_it_has_a_model() {
    let world = World::without_worker();
    let init = || world.cli(&["init", "--force", "--json"]).json();
    install(&world, "opencode");
    assert_eq!(init()["agents"], json!(["opencode"]));
    assert_contains(&init()["advice"], "provider/model");
    install(&world, "gemini");
    assert_eq!(init()["agents"], json!(["gemini"]));
    in_home(&world, SETTINGS, r#"{"model": "anthropic/sonnet"}"#);
    assert_eq!(init()["agents"], json!(["gemini", "opencode"]));
}
