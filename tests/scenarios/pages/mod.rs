//! The pages, as a reviewer uses them.

mod card;
mod conversation;
mod evidence;
mod inbox;
mod keyboard;
mod preview;
mod sign_in;
mod text;
mod typing;
mod updates;

use crate::harness::*;

const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";
const LEFT: &str = "\u{e012}";
const TAB: &str = "\u{e004}";

const ONE_REVISION: &str = "[steering]\nmax_plan_iterations = 1\nblame = false\n";

/// A browser that `reconvene open` has signed in, at the run's page.
fn open(run: &Run) -> Browser {
    let browser = Browser::start();
    browser.visit(run.cli("open", &["--print"]).ok().trim());
    browser.text("#heading");
    browser
}

/// A page's HTML, as it is sent to the holder of a token.
#[track_caller]
fn html(world: &World, path: &str) -> String {
    let (status, page) = world.get(path);
    assert_eq!(status, 200, "{page}");
    text(&page)
}

/// One property of each element that fits.
fn every(browser: &Browser, selector: &str, property: &str) -> Value {
    browser.script(&format!(
        "return Array.from(document.querySelectorAll({}), (found) => found.{property})",
        json!(selector)
    ))
}

fn has_focus(browser: &Browser, selector: &str) -> bool {
    browser.script(&format!("return document.activeElement.matches({})", json!(selector))) == true
}

/// A run whose card opens after `world.release("turn")`.
fn in_a_turn(world: &World) -> Run<'_> {
    world.submit(&[&subtasks("a"), &agent("one", &format!("{WRITES_ITS_FILE}\n{}", held_until("turn")), "")])
}

fn at_a_card(world: &World) -> Run<'_> {
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    run.card("gates_passed");
    run
}
