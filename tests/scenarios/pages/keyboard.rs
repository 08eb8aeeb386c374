//! Every decision can be made without a pointer.

use super::*;

fn tab_to(browser: &Browser, selector: &str) {
    browser.text(selector);
    until("Tab reaches it", || {
        browser.press(TAB);
        has_focus(browser, selector)
    });
}

#[test]
fn a_run_is_retried_sent_back_with_a_comment_and_declined_by_keyboard() {
    let world = World::new();
    let script = format!("{WRITES_ITS_FILE}\n[ -e \"$SHARED/mended\" ]");
    let run = world.submit(&[&subtasks("a"), &agent("one", &script, "")]);
    run.card("turn_failed");
    world.release("mended");
    let browser = open(&run);
    tab_to(&browser, "#retry");
    browser.press(ENTER);
    browser.wait_for("#notice", "Press Ctrl-Enter");
    browser.press_control_enter();
    browser.wait_for("#why", "ready for your review");

    tab_to(&browser, ".lines");
    browser.press(&format!("\u{e015}{ENTER}Once more"));
    browser.press_control_enter();
    browser.wait_for("#requesting", "Sent back");
    assert_eq!(run.status()["human_review_round_trips"], 0, "the first Ctrl-Enter only opens the dialog");
    browser.press_control_enter();
    browser.wait_for("#decision", "Round 3 of 3");

    tab_to(&browser, "#decline");
    browser.press(&format!("{ENTER}Not needed"));
    browser.press_control_enter();
    browser.wait_for("#outcome", "Declined");
    assert_eq!(run.status()["human_review_round_trips"], 1);
}

#[test]
fn a_run_is_steered_and_stopped_by_keyboard() {
    let world = World::new();
    let run = in_a_turn(&world);
    let browser = open(&run);
    tab_to(&browser, "#steer textarea");
    browser.press("Go left");
    browser.press_control_enter();
    browser.wait_for("#timeline", "Go left");
    tab_to(&browser, "#stop");
    browser.press(ENTER);
    browser.wait_for("#stopping", "Stop the run?");
    browser.press_control_enter();
    browser.wait_for("#outcome", "nothing delivered");
    assert_eq!(run.status()["status"], "stopped");
}
