//! Providers' rate limits, and `max_parallel`.

use std::time::Duration;

use reconvene::agent::RateLimit;
use reconvene::plan::Agent;

use super::*;

fn waiting(run: &Run) -> Value {
    eventually("the run is paused", || Some(run.status()["waiting"].clone()).filter(|it| !it["until"].is_null()))
}

#[test]
fn a_limit_is_told_from_talk_about_limits_and_its_time_is_read() {
    let agent: Agent =
        toml::from_str("name = 'one'\ncommand = 'true'\nrate_limit_patterns = ['^Out of beans']").unwrap();
    let limits = [
        ("You've hit your usage limit. Try again in 2 hours.", Some(7_200_000)),
        ("Working...\n5-hour limit reached ∙ resets soon\n\n", None),
        ("Selected model is at capacity. Please try a different model.", None),
        ("Claude AI usage limit reached|1000000000", None),
        ("Rate limit reached for requests. Please try again in 1.5s.", Some(1_500)),
        ("Rate limit exceeded, retry in 500 milliseconds", Some(500)),
        (r#"API Error: 429 {"type":"error","error":{"type":"rate_limit_error"}}"#, None),
        ("stream error: exceeded retry limit, last status: 429\r\nRetry-After: 30\r\n", Some(30_000)),
        ("[API Error: Quota exceeded for quota metric 'Requests per day']", None),
        ("Sorry, you have exceeded your monthly quota", None),
        ("Out of beans", None),
    ];
    for (said, wait) in limits {
        let limit = RateLimit::in_output(&agent, said).unwrap_or_else(|| panic!("not seen: {said}"));
        assert_eq!(limit.retry_after, wait.map(Duration::from_millis), "{said}");
    }
    let talk = [
        "The client already retries on status 429, so nothing needs to change.",
        "It handles error 429.",
        "Nothing to do: the server already answers with rate limit exceeded.",
        "Error handling for 429 is done.",
        "429 tests passed",
        "Rate limit exceeded\nwas the old\nmessage, and it\nis now\ngone.",
    ];
    talk.iter().for_each(|said| assert_eq!(RateLimit::in_output(&agent, said), None, "{said}"));
}

#[test]
fn each_way_of_meeting_a_limit_pauses_the_turn_and_costs_nothing() {
    let world = acp_world();
    let said = "You have hit your usage limit. Try again in 1s.";
    let command = |name: &str, ending: &str| {
        let once = format!(r#"mkdir "$SHARED/{name}" 2>/dev/null && {{ echo "{said}"; {ending}; }}"#);
        agent(name, &format!("{once}\necho $RECONVENE_TURN > a.txt"), "")
    };
    let over_acp = |name: &str, how: String| {
        acp(name, &[("ON_PROMPT", &format!("if released(name): write(turn)\nelse: tell(name); {how}"))])
    };
    let authors = [
        command("zero", "exit 0"),
        command("one", "exit 1"),
        command("later", "exit 75"),
        over_acp("code", "refuse(429, 'Retry in 1s')".into()),
        over_acp("kind", "refuse(-32603, 'Retry in 1s', errorKind='rate_limit')".into()),
        over_acp("error", "say('Error: 429, retry in 1s')".into()),
        over_acp("words", format!("say('{said}')")),
    ];
    for run in authors.map(|author| world.submit(&[&subtasks("a"), &author])) {
        let card = run.card("gates_passed");
        assert_contains(&run.events("subtask.paused")[0]["reason"], "is rate limited");
        assert_eq!([&card["steering_iterations"], &card["subtasks"][0]["turns"]], [0, 1]);
        assert_eq!(card["subtasks"][0]["files"], json!(["a.txt"]));
        assert_eq!(run.events("run.failed"), json!([]));
    }
}

#[test]
fn a_good_turn_that_mentions_a_limit_succeeds() {
    let world = World::new();
    let changes = agent("one", "echo x > a.txt; echo 'Error: 429 Too Many Requests is now retried'", "");
    let changes_nothing = agent("one", "echo 'The client already retries on status 429.'", "");
    for (author, reason) in [(changes, "gates_passed"), (changes_nothing, "no_changes")] {
        let critic = reviewer("rubberduck", "echo 'Rate limit exceeded is handled.'; echo 'VERDICT: PASS'");
        let run = world.submit(&[&subtasks("a"), &author, &critic]);
        run.card(reason);
        assert_eq!(run.events("subtask.paused"), json!([]));
    }
}

#[test]
fn a_limit_pauses_that_agents_turns_and_reviews_across_the_pool_and_no_other_agent() {
    let mut world = World::new();
    let limited = |more| agent("one", r#"echo asked >> "$SHARED/asks"; echo "Try again in 1h"; exit 75"#, more);
    let first = world.submit(&[&subtasks("a"), &limited("")]);
    let pause = waiting(&first);
    assert_eq!(pause["reason"], "one is rate limited: Try again in 1h");
    let until: chrono::DateTime<chrono::Utc> = text(&pause["until"]).parse().unwrap();
    assert!((55..=60).contains(&(until - chrono::Utc::now()).num_minutes()));
    assert_contains(first.cli("status", &[]).ok(), &format!("until {} UTC: one is", until.format("%F %T")));

    world.worker = None;
    world.worker = Some(world.start_worker("elsewhere", &[]));
    let other = agent("two", WRITES_ITS_FILE, "");
    let gate = "[[gates]]\nname = \"review\"\nkind = \"rubberduck\"\nagent = \"one\"";
    assert_eq!(waiting(&world.submit(&[&subtasks("a"), &limited("")])), pause);
    assert_eq!(waiting(&world.submit(&[&subtasks("a"), &other, &limited("roles = []"), gate])), pause);
    world.submit(&[&subtasks("a"), &other]).card("gates_passed");
    assert_eq!(world.told("asks"), "asked\n");
}

#[test]
fn a_limited_reviewer_is_waited_for_and_gives_no_verdict_meanwhile() {
    let world = World::new();
    let script = r#"mkdir "$SHARED/once" 2>/dev/null && echo "Usage limit reached, retry in 1s" || echo "VERDICT: GREEN"
        echo "$RECONVENE_SESSION" >> "$SHARED/sessions""#;
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), &reviewer("rai", script)]);
    run.card("gates_passed");
    let sessions = world.told("sessions");
    assert_eq!(sessions.lines().collect::<std::collections::BTreeSet<_>>().len(), 2, "it was asked again at once");
}

#[test]
fn max_parallel_holds_across_workers_and_runs() {
    let world = World::new();
    let _second = world.start_worker("second", &[]);
    let script = format!(
        r#"echo + >> "$SHARED/moves"; {}; echo x > "$RECONVENE_SUBTASK.txt"; echo - >> "$SHARED/moves""#,
        held_until("go")
    );
    let runs = [(); 2].map(|()| world.submit(&[&subtasks("a b c d"), &agent("one", &script, "max_parallel = 2")]));
    until("two run and six are held", || {
        world.told("moves").lines().count() >= 2
            && world.sql("SELECT count(*) FROM jobs WHERE held = 'agent_busy'") == ["6"]
    });
    assert_contains(&runs[1].status()["waiting"]["reason"], "max_parallel");
    world.release("go");
    runs.iter().for_each(|run| drop(run.card("gates_passed")));
    let moves = world.told("moves");
    let at_once = moves.lines().scan(0, |now, step| {
        *now += if step == "+" { 1 } else { -1 };
        Some(*now)
    });
    assert_eq!((at_once.max(), moves.lines().count()), (Some(2), 16));
}
