//! The pages, as a reviewer uses them.

mod card;
mod evidence;
mod inbox;
mod preview;
mod sign_in;
mod text;

use crate::harness::*;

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

fn at_a_card(world: &World) -> Run<'_> {
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    run.card("gates_passed");
    run
}
