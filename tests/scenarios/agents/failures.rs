//! The ways in which an agent goes wrong, and whose fault each is.

use super::*;

/// The first failure of an agent that runs `script` in its first turn, and works in its second.
fn first_failure(world: &World, script: &str, more: &str) -> Value {
    let script = format!("write(turn)\nif turn == 1:\n    {script}");
    let run = world.submit(&[&subtasks("a"), &acp("one", &[("ON_PROMPT", &script)]), more]);
    assert_eq!(run.card("gates_passed")["steering_iterations"], 0);
    assert_contains(run.cli("diff", &[]).ok(), "\n+1\n+2\n");
    run.events("run.failed")[0].clone()
}

#[test]
fn a_turn_that_did_not_succeed_is_a_failure_however_it_is_reported() {
    let world = acp_world();
    let system_error = "say('stream disconnected'); \
        update('session_info_update', _meta={'codex': {'threadStatus': {'type': 'systemError'}}})";
    let cases = [
        ("say('Error: the model is unreachable')", "agent_error", "the model is unreachable"),
        ("say('Let me', 'Info: Retrying...', 'Error: no route')", "agent_error", "no route"),
        ("say('Let me see', 'Error: cut off')", "agent_error", "cut off"),
        (system_error, "agent_error", "stream disconnected"),
        ("refuse(-32603, 'Internal error', details='14010 tokens is too long')", "agent_error", "too long"),
        ("answer['stopReason'] = 'refusal'", "agent_error", "refusal"),
        ("answer['stopReason'] = 7", "agent_error", "not ACP"),
        ("sys.exit('out of memory')", "exit_status", "out of memory"),
        ("sys.exit(0)", "exit_status", "status 0"),
    ];
    for (script, reason, evidence) in cases {
        let failure = first_failure(&world, script, "");
        assert_eq!(failure["reason"], reason, "{script}");
        assert_contains(&failure["evidence"]["error"], evidence);
    }
}

#[test]
fn a_turn_that_ends_without_a_word_is_a_failure_and_one_that_speaks_of_errors_is_not() {
    let world = acp_world();
    let script = "if turn == 2: write('x'); say('It now prints ', 'Error: no such file')";
    let run = world.submit(&[&subtasks("a"), &acp("one", &[("ON_PROMPT", script)])]);
    assert_eq!(run.card("gates_passed")["subtasks"][0]["summary"], "It now prints Error: no such file");
    assert_eq!(each(&run.events("run.failed"), "reason"), json!(["agent_error"]));
}

#[test]
fn garbage_on_the_wire_is_logged_and_does_no_harm() {
    let world = acp_world();
    let garbage = r#"out = sys.stdout.buffer
out.write(b'Welcome!\n\xff\x00\n\n[1, 2]\n{"jsonrpc": \n{"id": 1, "level": "info"}\n{"id": 3, "level": "info"}\r\n')
out.write(b'[' * 100_000 + b'\n'); out.flush()
send(id=99, result={}); send(method='made/up'); send(method='session/update', params=7); update('made_up')"#;
    let work = format!("{garbage}\nprint('x' * 17_000_000); write('x'); say('Done.')");
    let run = world.submit(&[&subtasks("a"), &acp("one", &[("ON_START", garbage), ("ON_PROMPT", &work)])]);
    let subtask = &run.card("gates_passed")["subtasks"][0];
    assert_eq!([&subtask["turns"], &subtask["summary"]], [&json!(1), &json!("Done.")]);
    assert_contains(run.cli("logs", &[]).ok(), "Welcome!");
}

#[test]
fn a_hang_is_ended_by_the_idle_timeout_and_endless_talk_by_the_total_one() {
    let world = acp_world();
    let cases = [
        ("time.sleep(600)", "idle_timeout = \"5s\"", "idle_timeout"),
        ("while True: say('.'); time.sleep(0.1)", "timeout = \"5s\"", "timeout"),
    ];
    std::thread::scope(|scope| {
        for (script, limit, reason) in cases {
            let world = &world;
            scope.spawn(move || assert_eq!(first_failure(world, script, limit)["reason"], reason));
        }
    });
}

#[test]
fn an_agent_that_is_missing_or_not_signed_in_opens_a_card_with_the_cure_and_costs_nothing() {
    let world = acp_world();
    let table = |key: &str| format!("[[agents]]\nname = \"one\"\n{key}\n");
    let cases = [
        (table("preset = \"claude\""), "npm install -g @agentclientprotocol/claude-agent-acp"),
        (table("acp = [\"no-such-agent\"]"), "Install it"),
        (table("command = [\"no-such-agent\"]"), "Install it"),
        (table("command = \"no-such-agent --yes\""), "Install it"),
        (table("command = \"echo 'Not logged in. Please run /login'; exit 1\""), "--pass-env"),
        (table("acp = \"echo 'unknown option --acp' >&2; exit 2\""), "unknown option --acp"),
        (table("acp = \"sleep 600\"\nidle_timeout = \"200ms\""), "before it opened a conversation"),
        (acp("one", &[("ON_OPEN", "refuse(-32000, 'Authentication required')")]), "not signed in"),
        (acp("one", &[("ON_PROMPT", "say('API Error: 401 invalid x-api-key')")]), "not signed in"),
    ];
    let runs = cases.each_ref().map(|(author, _)| world.submit(&[&subtasks("a"), author]));
    for (run, (author, cure)) in runs.iter().zip(&cases) {
        let card = run.card("setup_failed");
        assert_contains(&card["review"]["detail"], cure);
        assert_eq!([&card["steering_iterations"], &card["subtasks"][0]["turns"]], [0, 1], "{author}");
        assert_eq!(card["subtasks"][0]["locked_out_agents"], json!([]));
    }
}

#[test]
fn once_the_cure_is_applied_a_retry_finishes_the_run() {
    let world = World::new();
    let script = "if not released('login'): refuse(-32000, 'Authentication required')\nwrite('x')";
    let run = world.submit(&[
        &subtasks("a"),
        "[[agents]]\nname = \"one\"\npreset = \"codex\"\n",
        &hooks(&[("ON_PROMPT", script)]),
    ]);
    assert_contains(&run.card("setup_failed")["review"]["detail"], "npm install -g");
    install(&world, "codex-acp");
    run.steer(&["retry"]);
    assert_contains(&run.card("setup_failed")["review"]["detail"], "codex login");
    world.release("login");
    run.steer(&["retry"]);
    assert_eq!(run.card("gates_passed")["steering_iterations"], 0);
}
