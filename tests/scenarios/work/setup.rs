//! Work that breaks `setup`.

use super::*;

const SETUP: &str = r#"
[workspace]
setup = '''! grep -n -e '^<<<<<<<' -e nonsense package.json yarn.lock || { echo cannot parse; exit 1; }'''
"#;

fn world() -> World {
    let world = World::new();
    world.repo.commit(&[("package.json", "fine\n"), ("yarn.lock", "old\n")]);
    world
}

/// `a` breaks the manifest in its first turn, and mends it in its second.
fn careless() -> String {
    strict(&format!(
        "{KEEPS_ITS_PROMPT}; touch $RECONVENE_SUBTASK
        case $RECONVENE_SUBTASK$RECONVENE_TURN in a1) echo nonsense > package.json ;; a2) echo new > package.json ;; esac"
    ))
}

#[test]
fn the_author_of_a_lock_files_conflict_gets_its_turn_with_setups_output() {
    let world = world();
    let script = format!(
        "{KEEPS_ITS_PROMPT}; [ $RECONVENE_TURN = 2 ] || echo $RECONVENE_SUBTASK >> yarn.lock
        sed -i '/^[<=>]\\{{7\\}}/d' yarn.lock"
    );
    let card = world.submit(&[&subtasks("a b"), &strict(&script), SETUP, &checks("true")]).card("gates_passed");
    assert_eq!(each(&card["subtasks"], "turns"), json!([1, 2]));
    assert_contains(world.told("prompt-b-2"), "cannot parse");
    assert_contains(world.told("prompt-b-2"), "yarn.lock: both sides changed it");
}

#[test]
fn in_a_gate_it_is_a_finding_for_that_author_alone() {
    let approves = reviewer("rubberduck", "echo VERDICT: PASS");
    for gates in [checks("true"), approves.clone(), checks("true") + &approves] {
        let world = world();
        let card = world.submit(&[&subtasks("a b"), &careless(), SETUP, &gates]).card("gates_passed");
        assert_eq!(each(&card["subtasks"], "turns"), json!([2, 1]));
        assert_eq!(card["review"]["feedback"].as_array().unwrap().len(), 1);
        assert_contains(world.told("prompt-a-2"), "Setup passes on the base, but with this work");
    }
}

#[test]
fn for_a_dependent_it_sends_the_author_back_before_the_dependent_starts() {
    let world = world();
    let run = world.submit(&[&subtasks("a other b:a,other c:a"), &careless(), SETUP]);
    let card = run.card("gates_passed");
    assert_eq!(run.decisions(), ["dispatch_fresh setup_broken"]);
    assert_eq!((&card["steering_iterations"], &card["subtasks"][1]["turns"]), (&json!(1), &json!(1)));
    assert_contains(world.told("prompt-a-2"), "cannot parse");
    let started = std::fs::read_dir(world.shared("")).unwrap().count();
    assert_eq!(started, 5, "only `a` has two prompts");
}

#[test]
fn a_failure_that_passes_or_that_the_base_has_too_is_not_the_authors() {
    let world = world();
    let setup = r#"[workspace]
        setup = '''test -z "$RECONVENE_GATE" || { test ! -e "$SHARED/down" && ! rm "$SHARED/hiccup"; }'''"#;
    world.release("hiccup");
    passes_at_once(&world.submit(&[&one_turn("touch a"), &checks("true"), setup]));
    assert!(!world.shared("hiccup").exists());
    world.release("down");
    let card = world.submit(&[&one_turn("touch a"), &checks("true"), setup]).card("setup_failed");
    assert_eq!(card["subtasks"][0]["turns"], 1);
}
