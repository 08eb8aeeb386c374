//! The pages, as a reviewer uses them.

use crate::harness::*;

#[test]
fn a_browser_reaches_the_web_role() {
    let (world, browser) = (World::new(), Browser::start());
    browser.visit(&format!("{}/healthz", world.url()));
    assert_eq!(browser.text("body"), "ok");
    browser.click("body");
    browser.screenshot(world.shared("page.png"));
    browser.errors();
}
