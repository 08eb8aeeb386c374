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
        command = 'test -e "$SHARED/ran" || { touch "$SHARED/ran"; exit 1; }'"#;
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
