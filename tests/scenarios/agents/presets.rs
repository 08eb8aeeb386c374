//! What each preset's agent is given of the user's keys and logins. The scripted agent stands in for its program.

use std::fs;

use super::*;

const KEYS: [&str; 6] =
    ["ANTHROPIC_API_KEY", "COPILOT_GITHUB_TOKEN", "DASHSCOPE_API_KEY", "GEMINI_API_KEY", "GH_TOKEN", "OPENAI_API_KEY"];
const FILES: [&str; 8] = [
    ".claude/.credentials.json",
    ".claude/projects/other.jsonl",
    ".codex/auth.json",
    ".copilot/config.json",
    ".gemini/oauth_creds.json",
    ".local/share/opencode/auth.json",
    ".qwen/settings.json",
    ".ssh/id_ed25519",
];

#[test]
fn an_agent_gets_its_own_keys_and_login_and_no_others() {
    let mut world = World::without_worker();
    FILES.iter().for_each(|file| drop(in_home(&world, file, "{}")));
    in_home(&world, ".config/opencode/opencode.json", r#"{"model": "openai/gpt"}"#);
    world.worker = Some(world.start(world.worker_command("home").envs(KEYS.map(|key| (key, "dummy")))));
    let cases = [
        ("claude", "claude-agent-acp", "ANTHROPIC_API_KEY .claude/.credentials.json"),
        ("codex", "codex-acp", "OPENAI_API_KEY .codex/auth.json"),
        ("gemini", "gemini", "GEMINI_API_KEY .gemini/oauth_creds.json"),
        ("opencode", "opencode", "ANTHROPIC_API_KEY GEMINI_API_KEY OPENAI_API_KEY .local/share/opencode/auth.json"),
        ("qwen", "qwen", "DASHSCOPE_API_KEY OPENAI_API_KEY .qwen/settings.json"),
        ("copilot", "copilot", "COPILOT_GITHUB_TOKEN .copilot/config.json"),
        ("other", "acp-agent", ""),
    ];
    let script = format!(
        "seen = [key for key in {KEYS:?} if key in os.environ] + [it for it in {FILES:?} if (Path.home() / it).exists()]
say('Saw: ' + ' '.join(seen))"
    );
    let roster = cases.map(|(name, program, _)| {
        install(&world, program);
        if name == "other" { acp(name, &[("ON_PROMPT", &script)]) } else { preset(name, &script) }
    });
    let card = world.submit(&[&subtasks("a b c d e f g"), &roster.concat()]).card("no_changes");
    assert_eq!(
        each(&card["subtasks"], "summary"),
        json!(cases.map(|(.., seen)| format!("Saw: {seen}").trim().to_owned()))
    );
}

#[test]
fn a_refreshed_login_travels_both_ways_and_changed_settings_stay_in_the_sandbox() {
    let mut world = World::without_worker();
    let saved = |token, expiry| json!({ "claudeAiOauth": { "accessToken": token, "expiresAt": expiry } }).to_string();
    let login = in_home(&world, "moved/.credentials.json", &saved("first", 1));
    let settings = in_home(&world, "moved/settings.json", r#"{"theme": "dark"}"#);
    world.worker = Some(world.start(world.worker_command("home").env("CLAUDE_CONFIG_DIR", login.parent().unwrap())));
    install(&world, "claude-agent-acp");
    let script = r#"own = Path(os.environ['CLAUDE_CONFIG_DIR']); login = own / '.credentials.json'
tell('lent', login.read_text())
while 'second' not in login.read_text(): time.sleep(0.05)
login.write_text('{"claudeAiOauth": {"accessToken": "third", "expiresAt": 3}}')
(own / 'settings.json').write_text('{"theme": "light"}'); write('x')"#;
    let run = world.submit(&[&subtasks("a"), &preset("claude", script)]);
    assert_contains(world.told("lent"), "first");
    fs::write(&login, saved("second", 2)).unwrap();
    run.card("gates_passed");
    assert_contains(fs::read_to_string(login).unwrap(), "third");
    assert_contains(fs::read_to_string(settings).unwrap(), "dark");
    assert_contains(world.told("set_mode"), "bypassPermissions");
    let copies = Finished::of(clean_command("grep", world.folder()).args(["-rl", "\"third\"", "home/cache/sessions"]));
    assert_eq!((copies.status, &*copies.stdout), (Some(1), ""));
}

#[test]
fn a_toolchain_and_an_agent_that_are_installed_in_the_home_can_be_used() {
    let mut world = World::without_worker();
    let script = in_home(&world, "npm/lib/node_modules/gemini/cli", include_str!("acp_agent.py"));
    let compiler = in_home(&world, ".cargo/bin/cargo", "#!/bin/sh\ncat ~/.rustup/version");
    in_home(&world, ".rustup/version", "1.0");
    let (home, path) = (world.folder().join("user"), "/usr/bin:/bin");
    fs::create_dir(home.join("npm/bin")).unwrap();
    std::os::unix::fs::symlink(&script, home.join("npm/bin/gemini")).unwrap();
    [script, compiler].iter().for_each(|file| fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap());
    let path = format!("{0}/npm/bin:{0}/.cargo/bin:{1}/bin:{path}", home.display(), world.folder().display());
    world.worker = Some(world.start(world.worker_command("home").env("PATH", path)));
    let run = world.submit(&[&subtasks("a"), &preset("gemini", "say(os.popen('cargo').read())")]);
    assert_eq!(run.card("no_changes")["subtasks"][0]["summary"], "1.0");
}

#[test]
fn opencode_with_no_login_is_not_started_since_it_would_use_a_free_hosted_model() {
    let world = World::new();
    install(&world, "opencode");
    let card = world.submit(&[&subtasks("a"), &preset("opencode", "write('x')")]).card("setup_failed");
    assert_contains(&card["review"]["detail"], "opencode auth login");
    assert!(!world.shared("calls-opencode").exists());
}

#[test]
fn an_agent_that_is_installed_beside_the_workers_own_files_does_not_uncover_them() {
    let mut world = World::without_worker();
    install(&world, "gemini");
    world.worker = Some(world.start_worker("bin/home", &[]));
    let host_id = world.folder().join("bin/home/host-id");
    let script = format!("say(str(Path({host_id:?}).exists()))");
    let card = world.submit(&[&subtasks("a"), &preset("gemini", &script)]).card("no_changes");
    assert!(host_id.exists());
    assert_eq!(card["subtasks"][0]["summary"], "False");
}
