//! An ACP agent's conversation: resumed, lost, handed over, cancelled and watched.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;

const COUNTS_ITS_HISTORY: &str =
    "write(f'{name} remembers {len(history)}'); tell(f'prompt-{name}', prompt); say('Done.')";

#[test]
fn a_revision_continues_the_conversation_by_resume_or_else_by_load() {
    let world = acp_world();
    for (name, offers) in [("resume", "resume load"), ("load", "load")] {
        let author = acp(name, &[("OFFERS", offers), ("ON_PROMPT", COUNTS_ITS_HISTORY)]);
        let run = world.submit(&[&subtasks("a"), &author, &tests(WANTS_A_REVISION)]);
        let card = run.card("gates_passed");
        assert_eq!(calls(&world, name), format!("initialize new prompt initialize {name} prompt"));
        assert_contains(run.cli("diff", &[]).ok(), &format!("+{name} remembers 0\n+{name} remembers 1\n"));
        assert_contains(world.told(&format!("prompt-{name}")), "Too short.");
        assert!(run.decisions()[0].starts_with("in_place_steer"));
        assert_eq!(card["subtasks"][0]["summary"], "Done.");
        assert!(!run.cli("logs", &[]).ok().contains("Replayed"));
    }
}

#[test]
fn a_conversation_that_is_gone_starts_again_once_with_all_feedback_and_at_no_further_charge() {
    let world = acp_world();
    let cases = [
        ("unknown", ("ON_REOPEN", "refuse(-32002, 'Resource not found')"), "initialize resume"),
        ("crashes", ("ON_REOPEN", "sys.exit(3)"), "initialize resume"),
        ("cannot", ("OFFERS", ""), "initialize"),
    ];
    for (name, hook, attempt) in cases {
        let author = acp(name, &[hook, ("ON_PROMPT", COUNTS_ITS_HISTORY)]);
        let run = world.submit(&[&subtasks("a"), &author, &tests(WANTS_A_REVISION)]);
        let card = run.card("gates_passed");
        assert_eq!(calls(&world, name), format!("initialize new prompt {attempt} initialize new prompt"));
        assert_eq!(run.decisions()[1], "dispatch_fresh in_place_unresumable");
        assert_contains(world.told(&format!("prompt-{name}")), "Too short.");
        assert_contains(run.cli("diff", &[]).ok(), &format!("+{name} remembers 0\n+{name} remembers 0\n"));
        assert_eq!([&card["steering_iterations"], &card["subtasks"][0]["recovery_attempts"]], [1, 1]);
        assert_eq!(run.events("run.failed"), json!([]));
    }
}

#[test]
fn a_hand_over_starts_a_new_conversation_on_the_earlier_work() {
    let world = acp_world();
    let roster = ["one", "two"].map(|name| acp(name, &[("ON_PROMPT", COUNTS_ITS_HISTORY)])).concat();
    let run = world.submit(&[&subtasks("a"), &roster, &tests(WANTS_A_REVISION), "[steering]\nkeep_sessions = false"]);
    run.card("gates_passed");
    assert_eq!(calls(&world, "two"), "initialize new prompt");
    assert_contains(run.cli("diff", &[]).ok(), "+one remembers 0\n+two remembers 0\n");
    assert_contains(world.told("prompt-two"), "Too short.");
}

#[test]
fn a_redirect_cancels_the_prompt_and_goes_on_in_the_same_conversation_with_the_files() {
    let world = acp_world();
    let script = "write(f'remembers {len(history)}'); tell(f'prompt-{turn}', prompt)\nif turn == 1: until_cancelled()";
    let run = world.submit(&[&subtasks("a"), &acp("one", &[("ON_PROMPT", script)])]);
    world.told("prompt-1");
    run.steer(&["redirect", "-m", "Go left."]);
    run.card("gates_passed");
    assert_eq!(calls(&world, "one"), "initialize new prompt cancel initialize resume prompt");
    assert_contains(world.told("prompt-2"), "Go left.");
    assert_contains(run.cli("diff", &[]).ok(), "+remembers 0\n+remembers 1\n");
}

#[test]
fn a_stop_cancels_the_prompt_and_ends_an_agent_that_carries_on() {
    let world = acp_world();
    let script = "import fcntl; alive = open(shared / 'alive', 'w'); fcntl.flock(alive, fcntl.LOCK_EX)
tell('started'); until_cancelled(); options = [{'optionId': 'yes', 'name': 'Yes', 'kind': 'allow_once'}]
tell('cancelled', ask('session/request_permission', options=options)['result']['outcome']['outcome']); time.sleep(600)";
    let run = world.submit(&[&subtasks("a"), &acp("one", &[("ON_PROMPT", script)])]);
    world.told("started");
    run.steer(&["stop"]);
    assert_eq!(run.wait()["status"], "stopped");
    assert_eq!(world.told("cancelled"), "cancelled");
    let alive = std::fs::File::open(world.shared("alive")).unwrap();
    until("the agent is gone", || alive.try_lock().is_ok());
}

#[test]
fn what_the_agent_does_is_streamed_while_it_works_and_its_last_message_is_the_summary() {
    let world = acp_world();
    let script = "say('Let me ', 'look.'); update('tool_call', toolCallId='1', title='Terminal', rawInput={})
update('tool_call_update', toolCallId='1', rawInput={'command': 'cat README.md'})
hold('seen'); write('x'); say('I added ', 'a line.')";
    let run = world.submit(&[&subtasks("a"), &acp("one", &[("ON_PROMPT", script)])]);
    let mut follower = world.command(&["logs", &run.id, "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap).skip(1);
    assert_eq!(lines.by_ref().take(2).collect::<Vec<_>>(), ["Let me look.", "[tool] cat README.md"]);
    world.release("seen");
    assert_eq!(lines.collect::<Vec<_>>(), ["[tool] Edit a.txt", "I added a line."]);
    assert!(follower.wait().unwrap().success());
    assert_eq!(run.card("gates_passed")["subtasks"][0]["summary"], "I added a line.");
}

#[test]
fn on_a_terminal_the_live_progress_shows_what_the_agent_is_doing() {
    let world = acp_world();
    let run = world.submit(&[&subtasks("a"), &acp("one", &[("ON_PROMPT", "tool('Read README.md'); hold('seen')")])]);
    let on_a_terminal = "import os, pty, sys
def read(screen):
    shown = os.read(screen, 65536)
    if b'[tool] Read README.md' in shown: open(sys.argv[1], 'w').write('yes')
    return shown
pty.spawn(sys.argv[2:], read)";
    let wait = world.command(&["wait", &run.id]);
    let mut python = clean_command("python3", world.folder());
    python.args(["-c", on_a_terminal]).arg(world.shared("seen")).arg(wait.get_program()).args(wait.get_args());
    python.envs(wait.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("TERM", "xterm");
    let screen = python.stdout(Stdio::piped()).spawn().unwrap();
    world.told("seen");
    assert_contains(String::from_utf8_lossy(&screen.wait_with_output().unwrap().stdout), "a card is open");
}

#[test]
fn a_permission_is_granted_once_other_requests_are_refused_and_the_model_is_chosen() {
    let world = acp_world();
    let script = "kinds = ['reject_once', 'allow_always', 'allow_once']
options = [{'optionId': kind, 'name': kind, 'kind': kind} for kind in kinds]
tell('permission', ask('session/request_permission', toolCall={'toolCallId': '1'}, options=options)['result']['outcome']['optionId'])
tell('reading', ask('fs/read_text_file', path='README.md')['error']['code']); write('x')";
    world.submit(&[&subtasks("a"), &acp("one", &[("ON_PROMPT", script)]), "model = \"large\""]).card("gates_passed");
    assert_eq!([world.told("permission"), world.told("reading")], ["allow_once", "-32601"]);
    assert_contains(world.told("set_config_option"), r#""configId": "model""#);
    assert_contains(world.told("set_config_option"), r#""value": "large""#);
}

#[test]
fn a_reviewer_is_asked_again_in_its_conversation_and_a_replayed_verdict_counts_for_nothing() {
    let world = acp_world();
    let cases = [
        ("say('Looking.'); tool('Read'); say('VER', 'DICT: PA', 'SS')", "pass"),
        ("say('VERDICT: REVISE' if history else 'It is too short.')", "request-changes"),
        ("say('I cannot approve')", "error"),
        ("pass", "error"),
        ("say('VERDICT: <PASS|REVISE>')", "error"),
        ("say('VERDICT: PASS'); sys.exit(1)", "error"),
        ("say('VERDICT: PASS'); answer['stopReason'] = 'max_tokens'", "error"),
    ];
    let runs = cases.map(|(script, _)| {
        let critic = acp_reviewer(&[("OFFERS", "load"), ("ON_PROMPT", script)]);
        world.submit(&[
            &subtasks("a"),
            &agent("one", "echo > a.txt", ""),
            &critic,
            "[steering]\nmax_plan_iterations = 0",
        ])
    });
    for (run, (script, verdict)) in runs.iter().zip(cases) {
        assert_eq!(run.wait()["review"]["gates"][0]["verdict"], verdict, "{script}");
    }
}
