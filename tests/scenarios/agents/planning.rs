//! `reconvene plan`.

use super::*;

const DRAFT: &str =
    "goal = 'G'\n[[subtasks]]\nid = 'a'\nprompt = 'A'\n[[subtasks]]\nid = 'b'\nprompt = 'B'\ndepends_on = ['a']";

fn plan(world: &World, planner: &str, arguments: &[&str]) -> Finished {
    world.repo.write("reconvene.toml", planner);
    std::fs::write(world.shared("draft"), DRAFT).unwrap();
    let mut command = world.command(&["plan", "Export invoices", "--pass-env", "SHARED", "--writable"]);
    Finished::of(command.arg(world.shared("")).env("SHARED", world.shared("")).args(arguments))
}

#[test]
fn a_draft_becomes_a_file_that_a_dry_run_accepts_and_holds_no_gate_of_the_agents_choosing() {
    let world = World::without_worker();
    install(&world, "acp-agent");
    let script = r#"tell('seen', prompt + open('README.md').read()); tool('Write'); open('litter', 'w')
Path('reconvene-draft.toml').write_text('gates = []\n' + (shared / 'draft').read_text())"#;
    for file in ["plan.toml", "plan.json"] {
        assert_contains(
            plan(&world, &(acp("one", &[("ON_PROMPT", script)]) + &tests("true")), &["-o", file]).ok(),
            "2 subtasks",
        );
        let checked = world.cli(&["run", file, "--dry-run", "--json"]).json();
        assert_eq!(each(&checked["subtasks"], "id"), json!(["a", "b"]));
        assert_eq!(each(&checked["gates"], "name"), json!(["tests"]));
    }
    ["Export invoices", "A project"].iter().for_each(|part| assert_contains(world.told("seen"), part));
    assert_eq!(world.repo.git(&["status", "--short"]), "?? plan.json\n?? plan.toml\n?? reconvene.toml");
}

#[test]
fn an_invalid_draft_is_sent_back_with_its_fault() {
    let world = World::without_worker();
    let script = r#"if mkdir "$SHARED/once"; then sed "s/\['a'\]/['z']/" "$SHARED/draft" > reconvene-draft.toml
        else cat > "$SHARED/second"; printf 'Here it is:\n```toml\n%s\n```\n' "$(cat "$SHARED/draft")"; fi"#;
    let drafted = plan(&world, &agent("one", script, ""), &["--json"]).json();
    assert_eq!(drafted["subtasks"][1]["depends_on"], json!(["a"]));
    ["unknown subtask `z`", "> depends_on = ['z']"].iter().for_each(|part| assert_contains(world.told("second"), part));
}

#[test]
fn with_no_valid_draft_it_says_why_and_leaves_the_file_alone() {
    let world = World::without_worker();
    world.repo.write("plan.toml", "mine");
    let cases = [
        (r#"echo >> "$SHARED/asks"; echo "I would rather not""#, "no valid plan in 3 tries"),
        ("echo 'Usage limit reached'", "is rate limited"),
        ("echo broken; exit 3", "broken"),
    ];
    for (script, complaint) in cases {
        assert_contains(plan(&world, &agent("one", script, ""), &["-o", "plan.toml"]).fails(1), complaint);
    }
    assert_eq!(world.told("asks"), "\n\n\n");
    assert_eq!(std::fs::read_to_string(world.repo.path.join("plan.toml")).unwrap(), "mine");
    assert_contains(plan(&world, &agent("one", "true", ""), &["--agent", "two"]).fails(2), "use one of one");
}
