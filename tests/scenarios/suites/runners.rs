//! Each of the usual runners, with no setting: its counts, its failures, and blame by running one test.

use super::*;

/// The project has four tests. `broken` fails once there is a file `fault`, `old` always fails, `skipped` is skipped,
/// and `counted` passes and adds a line to `$SHARED/counted`.
fn is_traced(files: &[(&str, &str)], command: &str, [broken, old]: [&str; 2]) {
    let world = world();
    world.repo.commit(files);
    let run = world.submit(&[&subtasks("a b c"), &authors("b1) touch fault;; b2) rm fault;;"), &tests(command)]);
    let card = run.card("base_failing");
    let (first, log) = (&card["review"]["rounds"][0]["gates"][0], run.cli("logs", &[]).stdout);
    assert_eq!(failures(first), [format!("{broken} new"), format!("{old} old")], "{log}");
    assert_eq!(["passed", "failed", "skipped"].map(|count| first["tests"][count].clone()), [1, 2, 1], "{log}");
    assert_eq!((turns(&card), &card["review"]["risks"]), (json!([1, 2, 1]), &json!([])), "{}", run.timeline());
    assert_contains(&first["tests"]["failures"][0]["message"], "there is a fault");
    assert_contains(world.told("prompt-b-2"), &format!("New failure: {broken}\n"));
    assert_eq!(world.told("counted").lines().count(), 3, "the base and two rounds, and no experiment:\n{log}");
}

const PYTHON: [(&str, &str); 2] = [
    (
        "tests/test_it.py",
        r#"import os, pytest
class TestThings:
    @pytest.mark.parametrize("word", ["a b"])
    def test_broken(self, word): assert not os.path.exists("fault"), "there is a fault"
def test_old(): assert False
@pytest.mark.skip
def test_skipped(): pass
def test_counted(): print(file=open(os.environ["SHARED"] + "/counted", "a"))
"#,
    ),
    (".gitignore", "__pycache__\n"),
];
const PYTHON_NAMES: [&str; 2] = ["tests.test_it.TestThings::test_broken[a b]", "tests.test_it::test_old"];

#[test]
fn pytest_gives_single_results() {
    is_traced(&PYTHON, PYTEST, PYTHON_NAMES);
}

#[test]
fn pytest_gives_them_through_uv() {
    is_traced(&PYTHON, "uv run --offline --no-project --python /usr/bin/python3 -m pytest -q tests", PYTHON_NAMES);
}

const RUST: [(&str, &str); 2] = [
    ("Cargo.toml", "[package]\nname = 'it'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n"),
    (
        "lib.rs",
        r#"#[test] fn broken() { assert!(!std::path::Path::new("fault").exists(), "there is a fault") }
        #[test] #[should_panic] fn old() {}
        #[test] #[ignore] fn skipped() {}
        #[test] fn counted() {
            let file = std::fs::File::options().create(true).append(true).open(env!("SHARED").to_owned() + "/counted");
            std::io::Write::write_all(&mut file.unwrap(), b"\n").unwrap();
        }"#,
    ),
];

#[test]
fn cargo_test_gives_single_results() {
    is_traced(&RUST, "cargo test -q --offline", ["it::broken", "it::old"]);
}

#[test]
fn nextest_gives_single_results() {
    is_traced(&RUST, "cargo nextest run --offline", ["it::broken", "it::old"]);
}

#[test]
fn go_test_gives_single_results() {
    let tests = r#"package it
        import ("os"; "testing")
        func TestBroken(t *testing.T) {
            t.Run("a b", func(t *testing.T) { if _, err := os.Stat("fault"); err == nil { t.Error("there is a fault") } })
        }
        func TestOld(t *testing.T) { print("no line feed"); t.Fail() }
        func TestSkipped(t *testing.T) { t.Skip() }
        func TestCounted(t *testing.T) {
            file, _ := os.OpenFile(os.Getenv("SHARED") + "/counted", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0644)
            file.WriteString("\n")
        }"#;
    let files = [("go.mod", "module example.com/it\n"), ("it_test.go", tests)];
    is_traced(&files, "go test $(go list ./...)", ["example.com/it::TestBroken/a_b", "example.com/it::TestOld"]);
}

/// `head` brings in `describe`, `it` and `fs`. The runner is reached through `npm test`.
fn is_traced_through_npm(script: &str, head: &str) {
    let tests = format!(
        r#"{head}
        describe("some (things)", () => {{
            it("is 'broken' $HOME", () => {{ if (fs.existsSync("fault")) throw new Error("there is a fault") }});
        }});
        it("is old", () => {{ throw new Error("as ever") }});
        it.skip("is skipped", () => {{}});
        it("is counted", () => fs.appendFileSync(process.env.SHARED + "/counted", "\n"));"#
    );
    let package = json!({ "scripts": { "test": script } }).to_string();
    let command = format!("PATH=$PATH:{} npm test", installed("node/node_modules/.bin").display());
    let names = ["[it].test.js::some (things) > is 'broken' $HOME", "[it].test.js::is old"];
    is_traced(&[("package.json", &package), ("[it].test.js", &tests), QUIET_NPM], &command, names);
}

const NODE: &str = r#"const { describe, it } = require("node:test"), fs = require("fs");"#;

#[test]
fn nodes_own_runner_gives_single_results() {
    is_traced_through_npm("node --test", NODE);
}

#[test]
fn nodes_own_runner_gives_them_beside_the_projects_reporter() {
    is_traced_through_npm("node --require fs --test --test-reporter dot '*.test.js'", NODE);
}

#[test]
fn jest_gives_single_results() {
    is_traced_through_npm("NODE_OPTIONS=--no-warnings jest", r#"const fs = require("fs");"#);
}

#[test]
fn vitest_gives_single_results() {
    is_traced_through_npm("vitest run --globals", r#"import fs from "fs";"#);
}

#[test]
fn a_runner_that_refuses_the_flags_and_any_other_call_of_its_program_pass_as_they_would_by_hand() {
    let world = world();
    world.repo.commit(&[
        ("test_it.py", "def test_it(): pass\n"),
        ("words.js", "process.exit(+(JSON.stringify(process.argv.slice(2)) != '[\"--test\",\"a  b\",\"\"]'))"),
        ("it.test.js", "it('passes', () => {})"),
        ("unit.js", "export default { test: { reporters: ['junit'], outputFile: 'own.xml' } }"),
    ]);
    let vitest =
        format!("{} run --globals -c unit.js && test -s own.xml", installed("node/node_modules/.bin/vitest").display());
    for command in [&format!("{PYTEST} -p no:junitxml"), "node words.js --test 'a  b' ''", &vitest] {
        let card = world.submit(&[&subtasks("a"), &authors(""), &tests(command)]).card("gates_passed");
        assert_eq!((&card["gates"][0]["tests"], &card["review"]["risks"]), (&Value::Null, &json!([])), "{command}");
    }
}

#[test]
fn a_report_that_the_projects_own_settings_ask_of_pytest_is_still_written() {
    let world = world();
    world
        .repo
        .commit(&[("test_it.py", "def test_it(): pass"), ("pytest.ini", "[pytest]\naddopts = --junitxml=own.xml")]);
    world.submit(&[&subtasks("a"), &authors(""), &tests(&format!("{PYTEST} && test -s own.xml"))]).card("gates_passed");
}

#[test]
fn a_cargo_subcommand_that_ends_in_cargo_test_gives_single_results() {
    let world = world();
    world.repo.commit(&RUST);
    let gate = r#"printf '#!/bin/sh\nexec cargo test --offline' > /tmp/cargo-ci; chmod +x /tmp/cargo-ci; PATH=$PATH:/tmp cargo ci"#;
    let card = world.submit(&[&subtasks("a"), &authors(""), &tests(gate)]).card("base_failing");
    assert_eq!(failures(&card["gates"][0]), ["it::old old"]);
}

#[test]
fn work_that_does_not_build_or_load_is_traced_with_the_whole_command_on_a_red_base_too() {
    let cases: [(&[_], _, _); 2] = [
        (&RUST, "cargo test --offline", "b1) echo 'fn (' >> lib.rs;; b2) sed -i 's/fn ($//' lib.rs;;"),
        (&PYTHON, PYTEST, "b1) echo 'import nothing' > tests/test_b.py;; b2) rm tests/test_b.py;;"),
    ];
    for (files, command, work) in cases {
        let world = world();
        world.repo.commit(files);
        let run = world.submit(&[&subtasks("a b c"), &authors(work), &tests(command)]);
        assert_eq!(turns(&run.card("base_failing")), json!([1, 2, 1]), "{}", run.timeline());
    }
}
