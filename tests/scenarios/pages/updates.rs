//! Writing while the page changes.

use super::*;

/// Types `ac` and leaves the caret between the two.
fn start_writing(browser: &Browser, field: &str) {
    browser.click(field);
    browser.press(&format!("ac{LEFT}"));
}

/// The next key lands at the caret only if the text, the focus and the caret are all as they were.
#[track_caller]
fn go_on_writing(browser: &Browser, field: &str) {
    browser.press("b");
    assert_eq!(every(browser, field, "value"), json!(["abc"]), "{field}");
}

fn wait_for_page(browser: &Browser, part: &str) {
    until(part, || text(&browser.script("return document.body.textContent")).contains(part));
}

#[test]
fn a_steer_that_is_being_typed_as_the_card_opens_arrives_whole_as_a_note() {
    let world = World::new();
    let run = in_a_turn(&world);
    let browser = open(&run);
    browser.click("#steer textarea");
    let (mut typed, words) = (String::new(), "add a note, and then another ");
    let mut type_on = || {
        browser.press(words);
        typed += words;
    };
    type_on();
    world.release("turn");
    until("the card opens", || {
        type_on();
        every(&browser, "#steer [name=kind]", "type") != json!(["select-one"])
    });
    type_on();
    assert_eq!(run.status()["status"], "awaiting_review");
    assert_eq!(every(&browser, "#steer textarea", "value"), json!([typed]));

    browser.press_control_enter();
    browser.wait_for("#timeline", words.trim());
    assert_eq!(every(&browser, "#steer textarea", "value"), json!([""]));
    assert_eq!(run.card("gates_passed")["human_review_round_trips"], 0);
}

#[test]
fn the_steer_box_keeps_its_text_focus_and_caret_when_the_card_opens_or_the_run_is_stopped() {
    let world = World::new();
    let [stopped, finished] = [(); 2].map(|()| in_a_turn(&world));
    let browser = open(&stopped);
    start_writing(&browser, "#steer textarea");
    stopped.steer(&["stop"]);
    browser.wait_for("#outcome", "nothing delivered");
    go_on_writing(&browser, "#steer textarea");

    browser.visit(&text(&finished.status()["url"]));
    start_writing(&browser, "#steer textarea");
    world.release("turn");
    browser.wait_for("#why", "ready for your review");
    go_on_writing(&browser, "#steer textarea");
}

#[test]
fn a_choice_that_the_card_takes_away_hands_the_focus_to_the_steer_box() {
    let world = World::new();
    let browser = open(&in_a_turn(&world));
    start_writing(&browser, "#steer textarea");
    browser.press(TAB);
    assert!(has_focus(&browser, "#steer select"));
    world.release("turn");
    browser.wait_for("#why", "ready for your review");
    go_on_writing(&browser, "#steer textarea");
}

#[test]
fn what_is_typed_while_a_note_is_on_its_way_stays() {
    let world = World::new();
    let browser = open(&at_a_card(&world));
    browser.click(r##".tabs [href="#progress"]"##);
    browser.script(
        "const [send, gate] = [fetch, Promise.withResolvers()];
         window.letThrough = gate.resolve;
         window.fetch = (...request) => gate.promise.then(() => send(...request))",
    );
    browser.type_into("#steer textarea", "The first note");
    browser.press_control_enter();
    browser.press(&format!("ac{LEFT}"));
    browser.script("letThrough()");
    until("the sent text is gone", || !text(&every(&browser, "#steer textarea", "value")).contains("first"));
    browser.wait_for("#timeline", "The first note");
    go_on_writing(&browser, "#steer textarea");
}

#[test]
fn every_other_field_keeps_its_text_focus_and_caret_through_an_update() {
    let world = World::new();
    let run = at_a_card(&world);
    let browser = open(&run);
    let fields = [
        (r#"[data-new="1"]"#, ".note textarea"),
        ("#decline", "#declining textarea"),
        ("#request-changes", "#requesting textarea"),
    ];
    for (opener, field) in fields {
        browser.press(ESCAPE);
        browser.click(opener);
        start_writing(&browser, field);
        let feedback = format!("A risk beside {field}");
        world.post(&run.path("/signals"), json!({ "source": "step", "severity": "blocking", "feedback": feedback }));
        wait_for_page(&browser, &feedback);
        go_on_writing(&browser, field);
    }
    run.request_changes("more", &[]);
    browser.wait_for("#stale", "no longer open");
    browser.press("-");
    assert_eq!(every(&browser, "#requesting textarea", "value"), json!(["ab-c"]));

    browser.visit(world.url());
    start_writing(&browser, "#search");
    let other = at_a_card(&world);
    browser.text(&format!("#run-{}", other.id));
    go_on_writing(&browser, "#search");
}

#[test]
fn text_outlives_the_session_in_which_it_was_begun() {
    let world = World::new();
    let browser = open(&in_a_turn(&world));
    start_writing(&browser, "#steer textarea");
    world.sql("UPDATE sign_ins SET expires_at = now() - interval '1 second'");
    browser.wait_for("#notice", "no longer kept up to date");
    go_on_writing(&browser, "#steer textarea");
}
