//! Ordinary typing decides nothing.

use super::*;

const WORDS: [&str; 16] =
    ["add", "a", "note", "and", "rename", "it", "in", "part", "1", "2", "Keep", "just", "don't", "I", "retry", "a/b"];

fn prose(seed: u64, words: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let gaps = [" ", " ", " ", ", ", ". ", "? ", ENTER];
    (0..words).flat_map(|_| [WORDS[random.usize(..WORDS.len())], gaps[random.usize(..gaps.len())]]).collect()
}

/// Notes each decision as the page sends it, so that one which is still on its way is seen too.
fn watch_decisions(browser: &Browser) {
    browser.script(
        "const send = fetch;
         window.decisions = [];
         window.fetch = (address, options) => {
           const isNote = options.body?.includes('\"kind\":\"send\"');
           if (/(review|steer)$/.test(address) && !isNote) decisions.push(options.body);
           return send(address, options);
         }",
    );
}

#[track_caller]
fn assert_undecided(browser: &Browser, after: &str) {
    assert_eq!(browser.script("return decisions"), json!([]), "after {after:?}");
}

/// Gives the focus to each control in turn, and types there. `opener` shows the part that has them.
fn type_on_each_control(browser: &Browser, opener: &str, part: &str) {
    let controls = format!("{part} :is(button, select, textarea, input:not([type=hidden]))");
    let count = every(browser, &controls, "localName").as_array().unwrap().len();
    assert!(count > 0, "{part} has no control");
    for index in 0..count {
        for keys in [" ", ENTER, &format!("and a word.{ENTER}")] {
            let took_focus = browser.script(&format!(
                "document.querySelector('dialog[open]')?.close();
                 const opener = document.querySelector({});
                 opener.focus();
                 opener.click();
                 document.querySelectorAll('dialog details').forEach((folded) => (folded.open = true));
                 const control = document.querySelectorAll({})[{index}];
                 control.focus();
                 return control === document.activeElement",
                json!(opener),
                json!(controls)
            ));
            assert_eq!(took_focus, true, "control {index} of {part}");
            browser.press(&format!("{keys}{ESCAPE}"));
            assert_undecided(browser, &format!("{keys} on control {index} of {part}"));
        }
    }
}

#[test]
fn prose_that_is_typed_at_a_card_with_no_field_focused_decides_nothing() {
    let world = World::new();
    let runs = [(); 2].map(|()| at_a_card(&world));
    let browser = open(&runs[0]);
    let seeded = (0..6).map(|seed| prose(seed, 15));
    for typed in ["add a note".to_owned(), format!("a{ENTER}"), "a note".to_owned()].into_iter().chain(seeded) {
        browser.visit(&text(&runs[0].status()["url"]));
        browser.text("#approve");
        watch_decisions(&browser);
        assert!(has_focus(&browser, "body"));
        browser.press(&typed);
        assert_undecided(&browser, &typed);
    }
    assert_eq!(runs.map(|run| text(&run.status()["status"])), ["awaiting_review"; 2]);
}

#[test]
fn a_note_that_is_typed_beside_its_box_and_sent_with_control_enter_approves_nothing() {
    let world = World::new();
    let browser = open(&at_a_card(&world));
    watch_decisions(&browser);
    browser.press("add a comma");
    browser.press_control_enter();
    assert_undecided(&browser, "add a comma");
}

#[test]
fn the_space_in_a_sentence_ticks_no_risk() {
    let world = World::new();
    let run = at_a_card(&world);
    world.post(&run.path("/signals"), json!({ "source": "step", "severity": "blocking", "feedback": "It leaks" }));
    let browser = open(&run);
    browser.type_into(".risk input", "looks good");
    assert_eq!(every(&browser, ".risk input", "checked"), json!([false]));
    browser.press(&format!("{ESCAPE} "));
    assert_eq!(every(&browser, ".risk input", "checked"), json!([true]));
}

#[test]
fn typing_on_any_control_of_a_card_decides_nothing() {
    let world = World::new();
    let fails_b = format!("{WRITES_ITS_FILE}\n[ $RECONVENE_SUBTASK = a ]");
    let run = world.submit(&[&subtasks("a b"), &agent("one", &fails_b, "")]);
    run.card("turn_failed");
    let browser = open(&run);
    watch_decisions(&browser);
    browser.click("#risk-missing_subtasks input");
    type_on_each_control(&browser, "#approve", "#approving");
    type_on_each_control(&browser, "#request-changes", "#requesting");
    type_on_each_control(&browser, "#decline", "#declining");
    browser.text("#retry");
    type_on_each_control(&browser, "#heading", "#actions");
    assert_eq!(run.card("turn_failed")["human_review_round_trips"], 0);
}

#[test]
fn typing_on_any_control_of_a_running_run_neither_steers_nor_stops_it() {
    let world = World::new();
    let run = in_a_turn(&world);
    let browser = open(&run);
    watch_decisions(&browser);
    browser.type_into("#steer textarea", "Go left");
    type_on_each_control(&browser, "#stop", "#stopping");
    type_on_each_control(&browser, r##".tabs [href="#progress"]"##, "#steer");
    assert_eq!(run.status()["status"], "in_progress");
}
