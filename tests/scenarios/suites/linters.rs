//! Gates in order, and the linters that `init` puts first.

use super::*;

#[test]
fn a_paid_reviewer_reads_only_the_tree_that_the_cheap_gate_passes_and_advice_sends_nobody_back() {
    let world = World::new();
    let lint = tests("grep -q 2 a.txt || { echo TARGET_FILES: a.txt; exit 1; }");
    let judge = r#"cat a.txt >> "$SHARED/read"; echo "Too plain."; echo "VERDICT: REVISE""#;
    let gates = [lint, reviewer("rubberduck", judge), "after = ['tests']\nadvisory = true".into()].concat();
    let card = world.submit(&[&subtasks("a"), &authors(""), &gates]).card("gates_passed");
    assert_eq!((world.told("read"), turns(&card)), ("one 1\none 2\n".into(), json!([2])));
    assert_eq!(each(&card["gates"], "verdict"), json!(["pass", "advisory"]));
}

#[test]
fn a_wrong_order_or_report_is_refused_with_its_key() {
    let world = World::without_worker();
    let cases = [
        ("after = ['lint']", "gates[0].after: unknown gate `lint`"),
        ("after = ['tests']", "comes after itself"),
        ("after = ['rai']\n[[gates]]\nname = 'rai'\nkind = 'rai'\nagent = 'one'\nafter = ['tests']", "in a cycle"),
        ("report = '../*.xml'", "gates[0].report"),
        ("rerun = ''", "gates[0].rerun"),
    ];
    for (keys, said) in cases {
        let plan = world.plan_file([subtasks("a"), authors(""), tests("true"), keys.into()].concat());
        assert_contains(world.cli(&["run", &plan, "--dry-run"]).fails(2), said);
    }
}

#[test]
fn init_puts_the_projects_own_checks_first_if_they_pass_now() {
    let world = World::without_worker();
    world.repo.commit(&[
        QUIET_NPM,
        ("go.mod", "module example.com/it\n"),
        ("it.go", "package it\n"),
        (".github/workflows/ci.yml", "run: gofmt -l . && go vet ./..."),
        ("package.json", r#"{"scripts": {"lint": "exit 1", "typecheck": "true", "format": "prettier --write ."}}"#),
    ]);
    let said = Finished::of(with_runners(&mut world.command(&["init"]))).ok();
    assert_contains(said, "`npm run lint` is left out: it fails on");
    let plan = world.cli(&["run", "plan.toml", "--dry-run", "--json"]).json();
    let first = json!(["go-format", "go-lint", "node-types"]);
    assert_eq!(each(&plan["gates"], "name"), json!(["go-format", "go-lint", "node-types", "go-tests", "node-tests"]));
    assert_eq!(each(&plan["gates"], "after"), json!([null, null, null, first, first]));
}
