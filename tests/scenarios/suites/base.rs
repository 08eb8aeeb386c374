//! A base that is red, tests that are dropped, and gates that say little.

use super::*;

const RED: &str = "import os\ndef test_old(): assert os.path.exists('mended'), 'it is not mended'\n";
const COUNTED: &str = r#"[ -e a.txt ] || echo ran >> "$SHARED/base-runs"; [ -e a.txt ] || echo only on the base"#;

#[test]
fn twelve_good_subtasks_on_a_red_base_take_twelve_turns_and_the_card_lists_the_old_failure() {
    let world = world();
    world.repo.commit(&[("test_it.py", RED)]);
    let plan = [subtasks("a b c d e f g h i j k l"), authors(""), tests(&format!("{COUNTED}; {PYTEST}"))].concat();
    let [run, other] = [(); 2].map(|()| world.submit(&[&plan]));
    let card = run.card("base_failing");
    assert_eq!((turns(&card), &card["steering_iterations"]), (json!(vec![1; 12]), &json!(0)));
    assert_eq!(failures(&card["review"]["gates"][0]), ["test_it::test_old old"]);
    for part in ["1 failed", "old    tests: test_it::test_old", "it is not mended", "--fix-failing"] {
        assert_contains(run.cli("status", &[]).ok(), part);
    }
    other.card("base_failing");
    assert_eq!(world.told("base-runs"), "ran\n", "both runs share the base's results");
    assert!(!run.cli("logs", &["tests"]).ok().contains("only on the base"));
    run.deliver();
}

#[test]
fn a_request_for_changes_or_the_flag_makes_old_failures_the_job() {
    let world = world();
    world.repo.commit(&[("test_it.py", RED)]);
    let plan = [subtasks("a b"), authors("b3) touch mended;;"), tests(PYTEST)].concat();
    let asked = world.submit(&[&plan]);
    asked.card("base_failing");
    asked.request_changes("Mend it.", &["--subtask", "b"]);
    assert_eq!(turns(&asked.card("gates_passed")), json!([1, 3]));
    assert_contains(world.told("prompt-b-2"), "is now part of the job.\n\nFails on the base too: test_it::test_old");
    let flagged = world.cli(&["run", &world.plan_file(&plan), "--fix-failing", "--json"]).json();
    assert_eq!((&flagged["review_reason"], turns(&flagged)), (&json!("gates_passed"), json!([3, 3])));
}

#[test]
fn test_first_work_goes_back_to_its_author_for_as_long_as_it_gains() {
    let world = world();
    let tests_first =
        "import os, pytest\n@pytest.mark.parametrize('n', '123')\ndef test_it(n): assert os.path.exists(n)\n";
    world.repo.commit(&[("test_it.py", tests_first)]);
    let run = world.submit(&[&subtasks("a b c"), &authors("b?) touch $RECONVENE_TURN;;"), &tests(PYTEST)]);
    assert_eq!(turns(&run.card("gates_passed")), json!([1, 3, 1]));
}

#[test]
fn a_retry_asks_the_base_again() {
    let world = world();
    let test =
        "import os\ndef test_it(): assert os.path.exists(os.environ['SHARED'] + '/up') and not os.path.exists('fault')";
    world.repo.commit(&[("test_it.py", test)]);
    let run = world.submit(&[&subtasks("a"), &authors("a1) touch fault;; a2) rm fault;;"), &tests(PYTEST)]);
    run.card("base_failing");
    world.release("up");
    run.steer(&["retry"]);
    assert_eq!(turns(&run.card("gates_passed")), json!([2]));
}

#[test]
fn stored_results_that_the_base_no_longer_bears_out_are_got_again() {
    let world = world();
    world.repo.commit(&[(
        "test_it.py",
        "import os\ndef test_it(): assert not os.path.exists(os.environ['SHARED'] + '/down')",
    )]);
    let plan = [subtasks("a b"), authors(""), tests(PYTEST)].concat();
    world.submit(&[&plan]).card("gates_passed");
    world.release("down");
    assert_eq!(turns(&world.submit(&[&plan]).card("base_failing")), json!([1, 1]));
}

#[test]
fn mending_the_first_of_two_pytest_calls_drops_no_test() {
    let world = world();
    world
        .repo
        .commit(&[("test_it.py", &format!("{RED}def test_more(): pass")), ("test_other.py", "def test_it(): pass")]);
    let gate = tests(&format!("{PYTEST} -q test_it.py && {PYTEST} test_other.py"));
    let card = world.submit(&[&subtasks("a"), &authors("a1) touch mended;;"), &gate]).card("gates_passed");
    assert_eq!((&card["review"]["risks"], &card["notices"]), (&json!([]), &json!([])));
}

#[test]
fn a_gate_with_no_single_results_that_fails_as_on_the_base_gets_one_revision() {
    let world = World::new();
    let gate = tests(r#"echo "$(date +%T.%N) 1 failed in 0.$(date +%N)s, see $(mktemp -u)"; exit 3"#);
    let card = world.submit(&[&subtasks("a b"), &authors(""), &gate]).card("base_failing");
    assert_eq!(turns(&card), json!([2, 2]));
}

#[test]
fn a_target_that_turns_red_after_the_approval_costs_no_turn() {
    for command in [PYTEST, "! test -e red"] {
        let world = world();
        world.repo.commit(&[("test_it.py", "import os\ndef test_it(): assert not os.path.exists('red')\n")]);
        let run = world.submit(&[&subtasks("a b"), &authors(""), &tests(command)]);
        run.card("gates_passed");
        world.repo.commit(&[("red", "")]);
        run.cli("approve", &["--yes"]).ok();
        let card = run.card("base_failing");
        assert_eq!(turns(&card), json!([1, 1]));
        assert_contains(&card["review"]["detail"], "The target is at fault");
    }
}

#[test]
fn a_failure_in_the_middle_of_a_long_log_comes_first_and_the_whole_log_is_in_a_file() {
    let world = World::new();
    let gate = r#"grep -q 2 a.txt || ! test -e a.txt && exit
        seq 6000 | sed 's/.*/ok & - it handles an error: well, and has a long name/; 3001s/^/not /'; exit 1"#;
    let author = authors(r#"a2) cp $(grep -o '/[a-z/]*tests.log' "$SHARED/prompt-a-2") "$SHARED/log";;"#);
    let card = world.submit(&[&subtasks("a"), &author, &tests(gate)]).card("gates_passed");
    assert!(text(&card["review"]["feedback"][0]["feedback"]).starts_with("not ok 3001 "));
    assert_contains(world.told("prompt-a-2"), "not ok 3001 ");
    assert_eq!(world.told("log").lines().count(), 6_000);
}

#[test]
fn a_gate_that_gives_only_a_hint_has_its_command_and_exit_status_as_feedback() {
    let world = World::new();
    let gate = tests("grep -q 2 a.txt || { echo TARGET_FILES: a.txt; exit 7; }");
    world.submit(&[&subtasks("a"), &authors(""), &gate]).card("gates_passed");
    assert_contains(world.told("prompt-a-2"), "exit 7; }` exited with status 7");
}

#[test]
fn a_program_that_is_not_installed_opens_setup_failed_unless_the_work_asks_for_it() {
    let world = World::new();
    for command in ["no-such-program --all", "env no-such-program", "python3 -I -S -m pytest"] {
        let card = world.submit(&[&subtasks("a"), &authors(""), &tests(command)]).card("setup_failed");
        assert_eq!(turns(&card), json!([1]), "{command}");
    }
    world.repo.commit(&[("script", "true\n")]);
    let author = authors("a1) echo no-such-program > script;; a2) echo true > script;;");
    world.submit(&[&subtasks("a"), &author, &tests("sh script")]).card("gates_passed");
}

#[test]
fn a_test_that_a_new_file_drops_or_a_source_file_skips_is_a_named_risk() {
    let python = [("test_it.py", "def test_kept(): pass\ndef test_lost(): pass\n")];
    let conftest = "printf 'def pytest_collection_modifyitems(items): del items[1:]' > conftest.py";
    let source = "/// ```\n/// ```\npub fn f() {}\n#[test] fn lost() {}\n";
    let rust = [("Cargo.toml", "[package]\nname = 'it'\nedition = '2024'\n"), ("src/lib.rs", source)];
    let cases: [(&[_], _, _, _); 4] = [
        (
            &python,
            PYTEST,
            "echo 'import os; os._exit(0)' > conftest.py",
            Some("test_it::test_kept\ntest_it::test_lost"),
        ),
        (&python, PYTEST, conftest, Some("test_it::test_lost")),
        (&rust, "cargo test --offline", "sed -i 's/ fn lost/ #[ignore]&/' src/lib.rs", Some("it::lost")),
        (&rust, "cargo test --offline", "sed -i '1i // This moves the doctest.' src/lib.rs", None),
    ];
    for (files, command, work, lost) in cases {
        let world = world();
        world.repo.commit(files);
        let card = world.submit(&[&subtasks("a"), &agent("one", work, ""), &tests(command)]).card("gates_passed");
        let risk = |name| json!({ "kind": "tests_dropped", "detail": format!("the gate `tests` no longer runs these tests:\n{name}") });
        assert_eq!((&card["review"]["risks"], &card["notices"]), (&Value::from_iter(lost.map(risk)), &json!([])));
    }
}

#[test]
fn of_two_subtasks_that_each_add_migration_two_the_later_is_rebuilt_on_the_earlier_in_one_turn() {
    let world = World::new();
    world.repo.commit(&[("migrations/1_start", "")]);
    let author = r#"rm -f migrations/*_$RECONVENE_SUBTASK; touch migrations/$(($(ls migrations | wc -l) + 1))_$RECONVENE_SUBTASK"#;
    let gate = tests("! ls migrations | cut -d_ -f1 | uniq -d | grep .");
    let run = world.submit(&[&subtasks("a b"), &agent("one", author, ""), &gate]);
    assert_eq!(turns(&run.card("gates_passed")), json!([1, 2]));
    run.deliver();
    assert_eq!(world.repo.git(&["ls-files", "migrations"]), "migrations/1_start\nmigrations/2_a\nmigrations/3_b");
}

#[test]
fn a_dependent_is_told_what_changed_beneath_it_and_that_it_may_change_nothing() {
    let world = World::new();
    let gate = tests("grep -q 2 a.txt || { echo TARGET_FILES: a.txt; exit 1; }");
    world.submit(&[&subtasks("a b:a"), &authors(""), &gate]).card("gates_passed");
    for part in ["> +++ b/a.txt", "> +one 2", "change nothing: that is a fine answer"] {
        assert_contains(world.told("prompt-b-2"), part);
    }
}

#[test]
fn when_every_author_changes_nothing_the_card_says_so_with_their_last_words() {
    let world = World::new();
    let run = world.submit(&[
        &subtasks("a b"),
        &agent("one", "echo $RECONVENE_SUBTASK was done already", ""),
        &tests("true"),
    ]);
    assert_contains(
        text(&run.card("no_changes")["review"]["detail"]),
        "`a`: a was done already\n`b`: b was done already",
    );
}
