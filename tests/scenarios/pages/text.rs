//! What people and agents wrote stays text.

use super::*;

const MARKUP: &str = r#"<img src=x class=planted>"&amp;<b class=planted>"#;

#[test]
fn markup_in_a_goal_a_file_name_a_diff_a_log_or_feedback_shows_as_text() {
    let world = World::new();
    let plan = format!(
        "goal = '{MARKUP}'\nlabels = {{ '<script>' = '{MARKUP}' }}\n\
         [[subtasks]]\nid = 'a'\ntitle = '{MARKUP}'\nprompt = '{MARKUP}'\n"
    );
    let author = format!(
        "echo '{MARKUP}' | tee '{MARKUP}.html'; printf 'x\\033[2Jy\\342\\200\\256z\\363\\240\\201\\201\\n' > hidden.txt"
    );
    let safety = reviewer("rai", &format!("echo '{MARKUP}'; echo VERDICT: RED"));
    let run = world.submit(&[&plan, &agent("one", &author, ""), &safety]);
    run.card("rai_red");
    let browser = open(&run);
    let shows_it_in = |places: &[&str]| {
        places.iter().for_each(|place| drop(browser.wait_for(place, MARKUP)));
        assert_eq!(every(&browser, ".planted", "outerHTML"), json!([]));
    };

    shows_it_in(&[
        "h1",
        "#feedback",
        ".risk",
        "#files",
        ".subtask h3",
        ".said",
        ".said + .said",
        ".file .path",
        ".line",
    ]);
    assert_contains(browser.text(r#"[data-path="hidden.txt"] .line"#), r"x\u{1b}[2Jy\u{202e}z\u{e0041}");
    browser.click(".line i");
    browser.type_into(".note textarea", MARKUP);
    browser.click("#request-changes");
    browser.wait_for("#sent-back", "a");
    shows_it_in(&["#comments code", "#comments .prose"]);
    assert!(!browser.text("#forecast").contains("every subtask"), "the file's name is a usable hint");
    browser.click(r#"#requesting [data-do="close"]"#);
    browser.click("#gates a");
    shows_it_in(&["#log-rai"]);
    browser.click(r##".tabs [href="#progress"]"##);
    shows_it_in(&["#timeline"]);
    browser.click(".brand");
    shows_it_in(&[".entry .goal"]);
    browser.click(".entry .chip");
    until("the label is searched for", || text(&every(&browser, "#search", "value")).contains("planted"));
    shows_it_in(&[".entry .goal"]);

    browser.devtools(
        "Emulation.setDeviceMetricsOverride",
        json!({ "width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false }),
    );
    browser.click(".entry .goal");
    browser.text("#why");
    assert_eq!(browser.script("return document.documentElement.scrollWidth <= innerWidth"), true, "it fits a phone");

    let (status, refusal) = world.get(&format!("/runs/{}?subtask=%3Cb%3E", run.id));
    assert_eq!(status, 400);
    assert_contains(text(&refusal), "&#60;b&#62;");
}
