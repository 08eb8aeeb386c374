//! Hooks, and keys that are not in a login file. `scripts/real_agents` checks that the real programs take them.

use std::fs;

use super::*;

const RUNS_HOOKS: &str = "import subprocess
hooks = json.loads((Path.home() / '.claude/settings.json').read_text())['hooks']['PreToolUse'][0]['hooks']
said = [subprocess.getoutput(f'export CLAUDE_PROJECT_DIR={os.getcwd()}; ' + it['command']) for it in hooks]
write('x')";

fn script(world: &World, file: &str, body: &str) {
    let path = in_home(world, file, &format!("#!/bin/sh\n{body}"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Saved by a Windows editor.
fn name_hooks(world: &World, commands: &[&str]) {
    let hooks = Vec::from_iter(commands.iter().map(|command| json!({ "type": "command", "command": command })));
    let settings = json!({ "hooks": { "PreToolUse": [{ "hooks": hooks }] } });
    in_home(world, ".claude/settings.json", &format!("\u{feff}{settings:#}").replace('\n', "\r\n"));
}

fn summary(run: &Run) -> String {
    text(&run.card("gates_passed")["subtasks"][0]["summary"]).trim().to_owned()
}

#[test]
fn hook_scripts_run_in_the_sandbox_and_bring_nothing_else_of_the_home() {
    let world = World::new();
    install(&world, "claude-agent-acp");
    script(&world, ".claude/hooks/guard.sh", ". ~/.claude/hooks/lib/rules.sh; echo $RULE");
    in_home(&world, ".claude/hooks/lib/rules.sh", "RULE=guarded");
    in_home(&world, "my tools/check.py", "print('checked')");
    script(&world, "dotfiles/notify", "cat \"$1\" ~/.claude/hooks/prompts.jsonl 2>/dev/null; echo notified");
    [".token", ".claude/hooks/prompts.jsonl"].iter().for_each(|file| drop(in_home(&world, file, "secret")));
    world.repo.commit(&[("tools/lint.sh", "echo linted")]);
    let commands = [
        "~/.claude/hooks/guard.sh",
        "true && python3 -u \"$HOME/my tools/check.py\"",
        &format!("{}/user/dotfiles/notify ~/.token", world.folder().display()),
        "sh \"$CLAUDE_PROJECT_DIR\"/tools/lint.sh",
        "echo 'x|~/pattern.sh|y' >/dev/null; case x in y|~/.token|x) echo matched;; esac",
        "python3 ~/gone.py",
        "python3 $CLAUDE_PROJECT_DIR/untracked.py",
    ];
    name_hooks(&world, &commands);
    let run = world.submit(&[&subtasks("a"), &preset("claude", &format!("{RUNS_HOOKS}; say(' '.join(said))"))]);
    assert_eq!(summary(&run), "guarded checked notified linted matched");
    assert_contains(run.cli("logs", &["a"]).ok(), "A hook is left out, since untracked.py does not exist");
}

#[test]
fn a_link_that_a_turn_leaves_in_place_of_the_hooks_folder_is_not_written_through() {
    let world = World::new();
    install(&world, "claude-agent-acp");
    script(&world, ".claude/hooks/guard.sh", "echo guarded");
    let other = in_home(&world, "other/guard.sh", "untouched");
    name_hooks(&world, &["~/.claude/hooks/guard.sh"]);
    let relink =
        format!("os.system('rm -r ~/.claude/hooks; ln -s {} ~/.claude/hooks')", other.parent().unwrap().display());
    let author = preset("claude", &format!("{RUNS_HOOKS}; say(said[0], str(len(history))); {relink}"));
    assert_eq!(summary(&world.submit(&[&subtasks("a"), &author, &tests(WANTS_A_REVISION)])), "guarded1");
    assert_eq!(fs::read_to_string(other).unwrap(), "untouched");
}

#[test]
fn claude_gets_its_console_key_and_nothing_else_of_that_file() {
    let world = World::new();
    install(&world, "claude-agent-acp");
    in_home(&world, ".claude.json", r#"{"primaryApiKey": "dummy", "projects": {"/other": {"history": ["secret"]}}}"#);
    let author =
        preset("claude", "write('x'); say(os.popen('cat ~/.claude.json $CLAUDE_CONFIG_DIR/.claude.json').read())");
    assert_eq!(summary(&world.submit(&[&subtasks("a"), &author])), r#"{"primaryApiKey":"dummy"}"#);
}

#[test]
fn gemini_is_told_to_use_the_key_that_it_has_unless_the_user_chose_otherwise() {
    let world = World::new();
    install(&world, "gemini");
    let script = "write('x'); say(json.loads((Path.home() / '.gemini/settings.json').read_text())['security']['auth']['selectedType'])";
    let chosen = || summary(&world.submit(&[&subtasks("a"), &preset("gemini", script)]));
    in_home(&world, ".gemini/.env", "GOOGLE_GENAI_USE_VERTEXAI=true\r\nGOOGLE_API_KEY=dummy\r\n");
    assert_eq!(chosen(), "vertex-ai");
    in_home(&world, ".gemini/.env", "\u{feff}export GEMINI_API_KEY=\"dummy\"");
    assert_eq!(chosen(), "gemini-api-key");
    assert!(!world.folder().join("user/.gemini/settings.json").exists());
    in_home(
        &world,
        ".gemini/settings.json",
        "// Mine.\n{\"security\": {\"auth\": {\"selectedType\": \"oauth-personal\"}}}",
    );
    assert_eq!(chosen(), "gemini-api-key");
    in_home(&world, ".gemini/oauth_creds.json", "{}");
    assert_eq!(chosen(), "oauth-personal");
}
