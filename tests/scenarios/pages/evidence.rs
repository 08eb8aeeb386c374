//! What experiments found, on the card.

use super::*;

#[test]
fn the_card_says_who_was_blamed_and_on_what_evidence() {
    let world = World::new();
    let gate = tests("test ! -e b.txt || { echo 1 failed; exit 1; }");
    let config = "[steering]\nmax_plan_iterations = 1";
    let run = world.submit(&[&subtasks("a b c"), &agent("one", WRITES_ITS_FILE, ""), &gate, config]);
    let card = run.card("steering_budget_exhausted");
    let page = html(&world, &format!("/runs/{}", run.id));
    assert_contains(&page, "requested changes, about b<");
    let evidence = page.split_once("By experiment</b>").unwrap().1.split_once("</p>").unwrap().0;
    let newest = card["review"]["feedback"].as_array().unwrap().last().unwrap();
    assert_eq!(evidence.replace("<code>", "`").replace("</code>", "`").trim(), text(&newest["evidence"]));
}

#[test]
fn a_flaky_gate_and_a_changed_check_are_marked() {
    let world = World::new();
    world.repo.commit(&[("check.sh", "exit 1\n")]);
    let flaky = r#"[[gates]]
        name = "shaky"
        kind = "build-test"
        command = '! sh check.sh || ! mkdir "$SHARED/ran"'"#;
    let run =
        world.submit(&[&subtasks("a"), &agent("one", "echo exit 0 > check.sh", ""), &tests("sh check.sh"), flaky]);
    run.card("gates_passed");
    let page = html(&world, &format!("/runs/{}", run.id));
    for part in [r#"id="risk-protected_files_changed""#, "only because of the changes to check.sh", ">protected<"] {
        assert_contains(&page, part);
    }
    assert_eq!(page.matches(">flaky<").count(), 2, "beside the one gate, and in its round");
    assert!(!page.contains("ready for your review"), "a card with a risk does not look like a clean one");
}

#[test]
fn a_test_that_is_renamed_away_is_marked_and_its_lines_outlast_the_run_and_the_caches() {
    let world = World::new();
    let old: String = (1..=20).map(|n| format!("check {n}\n")).collect();
    world.repo.commit(&[("tests/all.sh", &old)]);
    let run = world.submit(&[&subtasks("a"), &agent("one", "mv tests/all.sh off.txt; echo more >> off.txt", "")]);
    run.card("gates_passed");
    let page = html(&world, &format!("/runs/{}", run.id));
    assert_contains(&page, "was tests/all.sh");
    assert_contains(&page, ">protected<");

    run.cli("decline", &[]).ok();
    let pruned = world.cli(&["prune", "--json", "--home", world.folder().join("home").to_str().unwrap()]).json();
    assert_ne!(pruned["cache_bytes"], 0);
    let lines = html(&world, &format!("/runs/{}/lines?round=1&file=0&from=0", run.id));
    assert_eq!(["line same", "line added"].map(|kind| lines.matches(kind).count()), [20, 1], "{lines}");
}
