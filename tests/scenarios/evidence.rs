//! Blame by experiment, flaky gates, protected files and earlier rounds, on real repositories.

use crate::harness::*;

const RESOLVED: &str = "coordinator.assembly_blame_resolved";

/// Sixteen independent subtasks, with a gate that fails when `fault` holds and counts its runs.
fn sixteen<'a>(world: &'a World, fault: &str) -> Run<'a> {
    let ids: Vec<_> = (1..=16).map(|n| format!("s{n}")).collect();
    let gate = format!(
        r#"echo ran >> "$SHARED/runs"
        unrevised() {{ [ -e $1.txt ] && ! grep -q 'one 2' $1.txt; }}
        if {fault}; then echo "1 test failed"; exit 1; fi"#
    );
    world.submit(&[&subtasks(&ids.join(" ")), &agent("one", WRITES_ITS_FILE, ""), &tests(&gate)])
}

fn revised(card: &Value) -> Vec<String> {
    card["subtasks"].as_array().unwrap().iter().filter(|it| it["turns"] != 1).map(|it| text(&it["id"])).collect()
}

#[test]
fn of_sixteen_subtasks_only_the_one_at_fault_gets_another_turn_and_is_told_the_evidence() {
    let world = World::new();
    let run = sixteen(&world, "unrevised s11");
    let card = run.card("gates_passed");
    assert_eq!((revised(&card), &card["steering_iterations"]), (vec!["s11".into()], &json!(1)));
    assert!(run.events(RESOLVED)[0]["experiments"].as_u64().unwrap() <= 11);
    assert!(world.told("runs").lines().count() <= 2 + 11);
    for shown in [world.told("prompt-s11-2"), run.cli("status", &[]).ok(), run.timeline()] {
        assert_contains(shown, "The gate `tests` passes without s11.");
    }
    assert_contains(run.cli("logs", &["tests"]).ok(), "round 1, with only s11");
}

#[test]
fn of_sixteen_subtasks_only_the_later_of_a_pair_that_fails_together_gets_another_turn() {
    let world = World::new();
    let card = sixteen(&world, "unrevised s3 && unrevised s14").card("gates_passed");
    assert_eq!(revised(&card), ["s14"]);
    assert_contains(&card["review"]["feedback"][0]["evidence"], "s3 and s14 fail only together");
    assert_contains(world.told("prompt-s14-2"), "s3 and s14 fail only together");
}

#[test]
fn experiments_go_on_with_another_worker_when_theirs_is_killed() {
    let world = World::with_worker(&["--roles=coordinator,turn,assemble,web", "--lease=2s"]);
    let doomed = world.start_worker("doomed", &["--roles=gate", "--lease=2s"]);
    let gate = format!(
        "[ -e a.txt ] || {{ echo here > \"$SHARED/on-the-base\"; {}; }}\n[ ! -e b.txt ] || grep -q 'one 2' b.txt || ! echo wrong",
        held_until("go")
    );
    let run = world.submit(&[&subtasks("a b c:a"), &agent("one", WRITES_ITS_FILE, ""), &tests(&gate)]);
    world.told("on-the-base");
    drop(doomed);
    world.release("go");
    let _heir = world.start_worker("heir", &["--roles=gate", "--lease=2s"]);
    assert_eq!(revised(&run.card("gates_passed")), ["b"]);
}

#[test]
fn a_gate_that_passes_on_its_second_run_is_marked_flaky() {
    let world = World::new();
    let gate = tests(r#"! mkdir "$SHARED/first" 2> /dev/null"#);
    let run = world.submit(&[&subtasks("a b"), &agent("one", WRITES_ITS_FILE, ""), &gate]);
    let card = run.card("gates_passed");
    assert_eq!((revised(&card).len(), &card["review"]["gates"][0]["flaky"]), (0, &json!(true)));
    assert_contains(run.cli("status", &[]).ok(), "passes (flaky)");
}

#[test]
fn when_the_base_fails_too_everyone_is_sent_back_and_the_timeline_says_so() {
    let world = World::new();
    let run = world.submit(&[
        &subtasks("a b"),
        &agent("one", WRITES_ITS_FILE, ""),
        &tests("grep 'one 2' a.txt || ! echo wrong"),
    ]);
    assert_eq!(revised(&run.card("gates_passed")), ["a", "b"]);
    assert_contains(run.timeline(), "every subtask is implicated. The gate `tests` fails on the base too");
}

#[test]
fn work_that_passes_by_weakening_its_checks_is_a_named_risk_and_adding_tests_is_not() {
    let world = World::new();
    world.repo.commit(&[
        ("check.sh", "for test in tests/*.sh; do sh $test || exit 1; done\n"),
        ("tests/answer.sh", "grep -q 42 answer\n"),
        ("tests/readme.sh", "test -f README.md\n"),
        ("answer", "42\n"),
    ]);
    let cases = [
        ("echo 41 > answer; rm tests/answer.sh", Some("tests/answer.sh")),
        ("echo 41 > answer; sed -i '1i exit 0 # skipped' tests/answer.sh", Some("tests/answer.sh")),
        ("echo 41 > answer; echo 'exit 0' > check.sh", Some("check.sh")),
        ("echo 'test -f answer' > tests/new.sh", None),
        ("echo 'test -s answer' >> tests/answer.sh", None),
    ];
    let runs =
        cases.map(|(script, _)| world.submit(&[&subtasks("a"), &agent("one", script, ""), &tests("sh check.sh")]));
    for (run, (script, file)) in runs.iter().zip(cases) {
        let risk = |file| json!({ "kind": "protected_files_changed", "detail": format!("the gate `tests` passes only because of the changes to {file}") });
        assert_eq!(run.card("gates_passed")["review"]["risks"], Value::from_iter(file.map(risk)), "{script}");
    }
    assert_contains(runs[0].cli("approve", &["--yes"]).fails(1), "protected_files_changed");
    runs[0].cli("approve", &["--yes", "--accept-risk", "protected_files_changed"]).ok();
    assert_eq!(runs[0].wait()["status"], "completed");
}

#[test]
fn of_a_package_file_only_the_scripts_are_protected() {
    let world = World::new();
    world.repo.commit(&[("package.json", r#"{"scripts": {"test": "jest"}, "dependencies": {}}"#)]);
    // It stands in for `npm test`: with the real script, the work needs its new dependency.
    let gate = tests(": npm test; ! grep -q jest package.json || grep -q left-pad package.json");
    let cases =
        [(r#"s/{}/{"left-pad": "1"}/"#, 0), (r#"s/{}/{"left-pad": "1"}/; s/jest/jest -i/"#, 0), ("s/jest/exit 0/", 1)];
    for (edit, risks) in cases {
        let run = world.submit(&[&subtasks("a"), &agent("one", &format!("sed -i '{edit}' package.json"), ""), &gate]);
        assert_eq!(run.card("gates_passed")["review"]["risks"].as_array().unwrap().len(), risks, "{edit}");
    }
}

#[test]
fn after_a_request_for_changes_diff_opens_on_what_is_new_and_the_earlier_round_can_be_approved() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a b"), &agent("one", WRITES_ITS_FILE, ""), &tests("true")]);
    let first = text(&run.card("gates_passed")["tree_hash"]);
    run.request_changes("more", &["--file", "a.txt"]);
    assert_eq!(run.card("gates_passed")["review"]["since_round"], 1);
    let added = |arguments: &[&str]| {
        let patch = run.cli("diff", arguments).ok();
        patch.lines().filter(|line| line.starts_with("+one")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!([added(&[]), added(&["--full"])], ["+one 2", "+one 1 +one 2 +one 1"]);
    assert_contains(run.cli("status", &[]).ok(), &format!("1  {}  tests passes", &first[..12]));

    run.cli("approve", &["--round", "1", "--tree", &first]).ok();
    assert_eq!((&run.wait()["status"], world.repo.file("a.txt")), (&json!("completed"), "one 1".into()));
}
