//! Plans, questions and disputes in the browser. `SCREENSHOTS=FOLDER` takes pictures on the way.

use super::*;
use crate::scenarios::conversation::{A_ASKS, planner_and};

fn picture(browser: &Browser, name: &str) {
    if let Some(folder) = std::env::var_os("SCREENSHOTS") {
        browser.screenshot(std::path::Path::new(&folder).join(format!("{name}.png")));
    }
}

#[test]
fn a_ticket_becomes_a_plan_a_question_an_answer_and_a_delivery_with_an_added_and_a_dropped_subtask() {
    let world = World::new();
    let author = format!("{WRITES_ITS_FILE}\n[ $RECONVENE_SUBTASK != b ] || {}\n{A_ASKS}", held_until("b"));
    let ticket = world.message(&["goal = 'Export invoices'\ndraft = 'review'", &planner_and(&author)]);
    let run = Run { world: &world, id: text(&world.post("/api/runs", ticket).1["id"]) };
    run.card("plan_review");
    let browser = open(&run);
    browser.type_into("#planned-a textarea", " With <b>care</b>.");
    browser.click("#drop");
    browser.click("#drop-c");
    browser.click("#dropping .primary");
    until("c is gone", || every(&browser, "#proposal fieldset", "id") == json!(["planned-a", "planned-b"]));
    picture(&browser, "plan");
    browser.click("#start");

    browser.wait_for("#question-a", "Tabs or <spaces>?");
    assert_contains(world.told("prompt-a-1"), "Do a. With <b>care</b>.");
    browser.type_into("#question-a textarea", "Tabs,");
    picture(&browser, "asking");
    world.release("b");
    browser.wait_for("#why", "An author has a question");
    browser.press(" always.");
    picture(&browser, "question");
    browser.press_control_enter();
    browser.wait_for("#why", "gates_passed");
    assert_contains(world.told("prompt-a-2"), "Tabs, always.");

    browser.click("#add");
    browser.type_into("#adding [name=subtask]", "b");
    browser.type_into("#adding textarea", "Write the manual.");
    browser.click("#adding summary");
    browser.click("#after-a input");
    browser.click("#adding .primary");
    browser.wait_for("#adding .error", "is taken");
    browser.type_into("#adding [name=subtask]", "ook");
    picture(&browser, "adding");
    browser.click("#adding .primary");
    browser.wait_for("#decision", "Round 2 of 2");
    browser.click("#drop");
    browser.click("#drop-b");
    browser.click("#dropping .primary");
    browser.wait_for("#decision", "Round 3 of 3");
    browser.wait_for("#subtask-b", "dropped");
    picture(&browser, "dropped");
    browser.click("#approve");
    browser.click("#approving .primary");
    browser.wait_for("#outcome", "Delivered");
    assert_eq!(world.repo.git(&["ls-files"]), "README.md\na.txt\nbook.txt");
}

#[test]
fn a_dispute_shows_both_sides_and_a_finding_is_dismissed_where_it_stands() {
    let world = World::new();
    let author = "touch a; [ $RECONVENE_TURN = 1 ] || echo 'DISPUTE: The goal asks for this file.'";
    let judge =
        "if grep -q 'We agreed'; then echo 'VERDICT: PASS'; else echo 'Remove the file.'; echo 'VERDICT: REVISE'; fi";
    let run = world.submit(&[&subtasks("a"), &agent("one", author, ""), &reviewer("rubberduck", judge)]);
    run.card("dispute");
    let browser = open(&run);
    ["The goal asks for this file.", "Remove the file."]
        .iter()
        .for_each(|side| drop(browser.wait_for("#why header", side)));
    browser.type_into("#dismiss-3 [name=instruction]", "We agreed on it.");
    picture(&browser, "dispute");
    browser.click("#dismiss-3 button");
    browser.wait_for("#retry", "Have it reviewed again");
    browser.click("#retry");
    browser.wait_for("#why", "gates_passed");
}
