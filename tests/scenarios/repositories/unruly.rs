//! Agents and gates that misbehave as processes.

use super::*;

/// The processes, in any namespace, with this word among their arguments.
fn alive(word: &str) -> usize {
    let lines =
        std::fs::read_dir("/proc").unwrap().filter_map(|item| std::fs::read(item.ok()?.path().join("cmdline")).ok());
    lines.filter(|line| line.split(|&byte| byte == 0).any(|argument| argument == word.as_bytes())).count()
}

#[test]
fn nothing_outlives_its_turn_or_its_worker() {
    let mut world = World::new();
    let word = format!("600.{}", fastrand::u64(..));
    let leave = format!("sleep {word} & setsid sleep {word} & touch work");
    let run = world.submit(&[&one_turn(&format!("{leave}; {}", held_until("go")))]);
    until("both have started", || alive(&word) == 2);
    world.release("go");
    assert_eq!(passes_at_once(&run)["subtasks"][0]["files"], json!(["work"]));
    until("both have ended with the turn", || alive(&word) == 0);

    world.submit(&[&one_turn(&format!("{leave}; wait"))]);
    until("both have started again", || alive(&word) == 2);
    world.worker = None;
    until("both have ended with the worker", || alive(&word) == 0);
}

#[test]
fn a_large_prompt_comes_on_standard_input_and_never_deadlocks_and_there_is_no_terminal() {
    let world = World::new();
    let plan = subtasks("reads deaf").replace("Do ", &"word ".repeat(200_000));
    let author = strict(
        r#"if (: < /dev/tty); then exit 1; fi; test $(cat /proc/[0-9]*/cmdline /proc/self/environ | wc -c) -lt 100000
        if [ $RECONVENE_SUBTASK = reads ]; then test $(wc -c) -gt 1000000; else head -c 1000000 /dev/zero; fi"#,
    );
    passes_at_once(&world.submit(&[&plan, &author]));
}

#[test]
fn the_idle_timeout_ends_a_silent_hang_and_the_total_one_a_noisy_hang() {
    let world = World::new();
    let cases = [("sleep 600", "idle_timeout"), ("while echo busy; do sleep 0.05; done", "timeout")];
    let runs =
        cases.map(|(hang, key)| world.submit(&[&subtasks("a"), &agent("one", hang, &format!("{key} = '300ms'"))]));
    for (run, (_, reason)) in runs.iter().zip(cases) {
        run.card("turn_failed");
        assert_eq!(each(&run.events("run.failed"), "reason"), json!([reason, reason, reason]));
    }
}

#[test]
fn a_verdict_after_300_megabytes_on_one_line_is_read_in_flat_memory() {
    let world = World::new();
    let flood = reviewer("rai", r"head -c 300000000 /dev/zero | tr '\0' x; printf '\nVERDICT: YELLOW\n'");
    let card = world.submit(&[&one_turn("touch a"), &flood]).card("gates_passed");
    assert_eq!(each(&card["review"]["gates"], "verdict"), json!(["advisory"]));
    let status = std::fs::read_to_string(format!("/proc/{}/status", world.worker.as_ref().unwrap().pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
    assert!(peak.parse::<u32>().unwrap() < 150_000, "{peak} kB");
}

#[test]
fn the_author_sees_the_end_of_a_huge_dirty_log_and_all_is_stored_clean() {
    let world = World::new();
    let dirt = r"printf 'a\0b \377 \033[31mthe last words\033[0m\n'";
    let author = agent("one", &format!("{WRITES_ITS_FILE}; {dirt}"), "");
    let gate = tests(&format!("[ $RECONVENE_ROUND != 1 ] || {{ yes noise | head -c 2000000; {dirt}; exit 1; }}"));
    let run = world.submit(&[&subtasks("a"), &author, &gate]);
    run.card("gates_passed");
    let clean = "a\u{fffd}b \u{fffd} the last words";
    assert_contains(world.told("prompt-a-2"), clean);
    assert!(world.told("prompt-a-2").len() < 100_000);
    assert_contains(run.cli("logs", &["a"]).ok(), clean);

    let broker = world.broker();
    let review = json!({ "run_id": run.id, "request_changes": true, "feedback": "null\u{0}here" });
    broker.ask("review", review, lapin::BasicProperties::default());
    run.card("gates_passed");
    assert_contains(world.told("prompt-a-3"), "null\u{fffd}here");
    assert_eq!((broker.depth("reconvene.reviews"), broker.depth("reconvene.rejected")), (0, 0));
}
