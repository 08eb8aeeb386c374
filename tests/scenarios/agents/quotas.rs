//! Quotas, credit and outages, as the real programs report them.

use chrono::{DateTime, TimeDelta, Utc};

use super::*;

fn author(name: &str, script: &str) -> String {
    acp(name, &[("ON_PROMPT", script)])
}

/// Codex gives the provider's words as a message, and its own error afterwards.
fn as_codex(said: &str, kind: &str) -> String {
    format!(
        "update('session_info_update', _meta={{'codex': {{'threadStatus': {{'type': 'systemError'}}}}}})
say({said:?}); refuse(-32603, 'Internal error', codexErrorInfo={kind:?})"
    )
}

fn qwen_waits(said: &str, until: DateTime<Utc>) -> String {
    let status = format!("{{'active': True, 'retryAt': {}, 'errorMessage': {said:?}}}", until.timestamp_millis());
    format!("send(method='qwen/notify/session/retry-status', params={status})")
}

fn first_pause(run: &Run) -> Value {
    let pause = eventually("the turn is paused", || run.events("subtask.paused").get(0).cloned());
    assert_eq!(run.events("run.failed"), json!([]));
    pause
}

fn minutes_after(pause: &Value, moment: DateTime<Utc>) -> i64 {
    (text(&pause["until"]).parse::<DateTime<Utc>>().unwrap() - moment).num_minutes()
}

#[test]
fn a_pause_lasts_until_the_stated_time_however_the_agent_states_it() {
    let mut world = World::without_worker();
    ["acp-agent", "opencode"].iter().for_each(|program| install(&world, program));
    world.worker = Some(world.start(world.worker_command("home").env("ANTHROPIC_API_KEY", "dummy")));
    let reset = Utc::now() + TimeDelta::hours(9);
    let (moment, millis) = (reset.to_rfc3339(), reset.timestamp_millis());
    let gemini = "{'type': 'text', 'text': '[Retry 1/10] 429 Slow down. Retrying in 32400s...'}";
    let opencode =
        format!("serve_status({{'type': 'retry', 'message': 'Slow down', 'next': {millis}}}); until_cancelled()");
    let authors = [
        author("data", &format!("refuse(-32003, 'Come back later', resetsAt='{moment}')")),
        author("credit", &format!("refuse(-32003, 'You are out of extra usage', resetsAt='{moment}')")),
        author("words", &format!("refuse(-32003, 'Try again at {} (UTC).')", reset.format("%b %-d, %Y %-I:%M %p"))),
        author("qwen", &(qwen_waits("HTTP 429: Slow down", reset) + "; until_cancelled()")),
        author("gemini", &format!("update('agent_thought_chunk', content={gemini}); until_cancelled()")),
        preset("opencode", &opencode) + "model = 'anthropic/sonnet'",
    ];
    for run in authors.map(|author| world.submit(&[&subtasks("a"), &author])) {
        let pause = first_pause(&run);
        assert!((0..=1).contains(&minutes_after(&pause, reset)), "{pause}");
    }
}

#[test]
fn a_reset_that_is_days_away_pauses_for_a_day_and_the_reason_says_how_far_it_is() {
    let world = acp_world();
    let reset = Utc::now() + TimeDelta::minutes(72 * 60 + 30);
    let script = format!("refuse(-32003, 'Weekly limit', resetsAt='{}')", reset.to_rfc3339());
    let pause = first_pause(&world.submit(&[&subtasks("a"), &author("one", &script)]));
    assert_eq!(pause["reason"], "one is rate limited for 72 more hours: Weekly limit");
    assert_eq!(minutes_after(&pause, Utc::now() + TimeDelta::days(1)), 0);
}

#[test]
fn a_provider_that_is_full_or_failing_is_waited_for_at_no_charge() {
    let world = acp_world();
    let retrying = "{'codex': {'error': {'additionalDetails': '429 Too Many Requests', 'willRetry': True}}}";
    let cases = [
        ("quota", "refuse(-32003, 'Not now')".to_owned(), "is rate limited", ""),
        ("full", "refuse(-32004, 'Not now')".to_owned(), "is rate limited", ""),
        ("broken", "refuse(-32603, 'Not now', errorKind='server_error')".to_owned(), "waits for its provider", ""),
        ("capacity", as_codex("Selected model is at capacity.", "other"), "Selected model is at capacity", ""),
        (
            "asleep",
            format!("update('session_info_update', _meta={retrying}); hold('never')"),
            "429",
            "idle_timeout = '5s'",
        ),
    ];
    let runs = cases.map(|(name, how, reason, more)| {
        let script = format!("if released(name): write('x')\nelse:\n tell(name); {}", how.replace('\n', "; "));
        (world.submit(&[&subtasks("a"), &(author(name, &script) + more)]), reason)
    });
    for (run, reason) in runs {
        let card = run.card("gates_passed");
        assert_contains(&first_pause(&run)["reason"], reason);
        assert_eq!([&card["steering_iterations"], &card["subtasks"][0]["turns"]], [0, 1]);
    }
}

#[test]
fn no_credit_opens_a_card_that_says_so_and_a_retry_goes_on_at_no_charge() {
    let world = acp_world();
    let (next_month, soon) = (Utc::now() + TimeDelta::days(20), Utc::now() + TimeDelta::seconds(60));
    let over_acp = [
        "refuse(-32603, 'Internal error', errorKind='billing_error')".to_owned(),
        "refuse(-32003, 'Your workspace is out of credits. Add credits to continue.')".to_owned(),
        format!("refuse(-32003, 'You hit your spend cap.', resetsAt='{}')", next_month.to_rfc3339()),
        "say('Error: 402 You have no quota')".to_owned(),
        "say('You are out of credits.')".to_owned(),
        as_codex("unexpected status 402 Payment Required", "other"),
        qwen_waits("HTTP 429: insufficient_quota", soon) + "; until_cancelled()",
    ];
    let unless_paid = |how: String| format!("if released('paid'): write('x')\nelse: {}", how.replace('\n', "; "));
    let command = |status| {
        let script = format!(r#"[ -e "$SHARED/paid" ] || {{ echo "Credit balance is too low"; exit {status}; }}"#);
        agent("one", &format!("{script}; echo x > a.txt"), "")
    };
    let authors = over_acp.map(|how| author("one", &unless_paid(how))).into_iter().chain([0, 1].map(command));
    let runs = Vec::from_iter(authors.map(|author| world.submit(&[&subtasks("a"), &author])));
    runs.iter().for_each(|run| assert_contains(&run.card("setup_failed")["review"]["detail"], "it is out of credit"));
    world.release("paid");
    for run in runs {
        run.steer(&["retry"]);
        assert_eq!(run.card("gates_passed")["steering_iterations"], 0);
        assert_eq!(run.events("subtask.paused"), json!([]));
    }
}

#[test]
fn work_on_billing_and_a_short_wait_of_the_agents_own_go_through() {
    let world = acp_world();
    let critic = acp_reviewer(&[("ON_PROMPT", "say('You are out of credits.\\n', 'That is shown.\\nVERDICT: PASS')")]);
    let waits = qwen_waits("HTTP 429: Slow down", Utc::now() + TimeDelta::seconds(30));
    let authors = [
        author("one", "write('x'); say('You are out of credits.')"),
        author("one", &format!("{waits}; ask('_still_there'); write('x')")),
        agent("one", "echo x > a.txt; echo 'Out of credits and spend cap errors now give a billing_error.'", ""),
    ];
    for run in authors.map(|author| world.submit(&[&subtasks("a"), &author, &critic])) {
        run.card("gates_passed");
        assert_eq!([run.events("subtask.paused"), run.events("run.failed")], [json!([]), json!([])]);
    }
}

#[test]
fn errors_that_only_look_like_a_providers_are_failed_turns() {
    let world = acp_world();
    let authors = [
        author("one", "refuse(-32004, 'Session not found', errorKind='session_not_found')"),
        author("one", "refuse(-32603, 'Unable to connect to API', errorKind='server_error')"),
        agent("one", "echo 'FAILED: shows out of credits'; exit 1", ""),
    ];
    for run in authors.map(|author| world.submit(&[&subtasks("a"), &author])) {
        run.card("turn_failed");
        assert_eq!(run.events("subtask.paused"), json!([]));
    }
}
