//! Reading a card and deciding it.

use super::*;

#[test]
fn an_escalated_run_goes_through_a_line_comment_a_request_for_changes_a_live_update_and_an_approval() {
    let world = World::new();
    let script = format!("{WRITES_ITS_FILE}\n[ $RECONVENE_TURN != 3 ] || {{ {}; }}", held_until("third"));
    let gate =
        tests(r#"[ $RECONVENE_ROUND = 3 ] || { echo "fault $RECONVENE_ROUND"; echo TARGET_FILES: a.txt; exit 1; }"#);
    let run = world.submit(&[&subtasks("a b:a c"), &agent("one", &script, ""), &gate, ONE_REVISION]);
    run.card("steering_budget_exhausted");
    let browser = open(&run);
    let why = browser.wait_for("#why", "Why are you seeing this?");
    for part in ["could not satisfy the gates", "Round 1", "fault 1", "Round 2", "fault 2", "build-test"] {
        assert_contains(&why, part);
    }

    browser.click(r#"[data-path="a.txt"] [data-new="2"]"#);
    browser.type_into(".note textarea", "Say it differently");
    browser.post("/refresh", json!({}));
    browser.wait_for("#request-changes .count", "1");
    assert_eq!(every(&browser, ".note textarea", "value"), json!(["Say it differently"]), "a draft outlives a reload");
    browser.click("#request-changes");
    assert_eq!([browser.text("#sent-back"), browser.text("#rebuilt")], ["a", "b"]);
    assert_eq!(run.status()["human_review_round_trips"], 0, "the forecast changes nothing");
    browser.click("#requesting .primary");

    browser.wait_for("#timeline", "a: one starts turn 3");
    assert_contains(world.told("prompt-a-3"), "a.txt:2\n> one 2\nSay it differently");
    browser.type_into("#steer textarea", "half a thought");
    browser.script("window.neverReloaded = true");
    world.release("third");
    browser.wait_for("#why", "The work is ready for your review");
    assert_eq!(browser.script("return window.neverReloaded"), true);
    assert_eq!(every(&browser, "#steer textarea", "value"), json!(["half a thought"]));
    assert_eq!(each(&run.status()["subtasks"], "turns"), json!([3, 3, 1]));

    browser.click(r##".tabs [href="#changes"]"##);
    browser.wait_for("#partial", "since you last looked, at round 2");
    assert_eq!(every(&browser, ".line.added", "textContent"), json!(["one 3", "one 3"]));
    browser.click("#approve");
    browser.click("#approving .primary");
    browser.wait_for("#outcome", "Delivered to main");
    assert_eq!(world.repo.file("a.txt"), "one 1\none 2\none 3");
    assert_eq!(each(&run.events("coordinator.assembly_review_approved"), "reviewer"), json!(["tester"]));
    let errors = browser.errors();
    assert!(errors.iter().all(|error| error.contains("401")), "only the request before the sign-in fails: {errors:?}");
}

#[test]
fn a_tab_that_shows_an_old_round_cannot_approve_the_new_one() {
    let world = World::new();
    let run = at_a_card(&world);
    let browser = open(&run);
    let set_hidden = |hidden: bool| {
        browser.script(&format!(
            "Object.defineProperty(document, 'hidden', {{ value: {hidden}, configurable: true }});
             document.dispatchEvent(new Event('visibilitychange'))"
        ))
    };
    set_hidden(true);
    run.request_changes("more", &[]);
    run.card("gates_passed");
    browser.click("#approve");
    browser.click("#approving .primary");
    browser.wait_for("#approving .error", "look again");
    browser.click(r#"#approving [data-do="close"]"#);

    set_hidden(false);
    browser.wait_for("#stale", "no longer open");
    assert_contains(browser.text("#decision"), "Round 1");
    assert_eq!(every(&browser, "#actions button", "disabled"), json!([true, true, true]));
    assert_eq!(world.repo.history().len(), 1);
    browser.click("#stale a");
    browser.wait_for("#decision", "Round 2 of 2");
}

#[test]
fn an_earlier_round_is_compared_and_approved_by_keyboard_once_its_risk_is_ticked() {
    let world = World::new();
    let safety = reviewer("rai", "echo A key is exposed; echo VERDICT: RED");
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), &safety]);
    run.card("rai_red");
    run.request_changes("more", &[]);
    run.card("rai_red");
    let browser = open(&run);
    browser.type_into("body", "3");
    browser.wait_for("#round-1", "blocks the work");
    browser.type_into("#round-1 .button", "\u{e007}");
    browser.wait_for("#decision", "Round 1 of 2");
    browser.click(r#"[name="since"] [value="2"]"#);
    assert_eq!(browser.text(".line.removed"), "one 2");

    assert_contains(browser.text("#risk-rai_red"), "A key is exposed");
    assert_eq!(every(&browser, "#approve", "disabled"), json!([true]));
    browser.type_into("#risk-rai_red input", " a");
    browser.wait_for("#approving", "Approve round 1?");
    browser.press_control_enter();
    browser.wait_for("#outcome", "Delivered");
    assert_eq!(world.repo.file("a.txt"), "one 1");
}

#[test]
fn a_running_turn_is_read_and_steered_and_a_failed_one_is_retried_and_declined() {
    let world = World::new();
    let script = format!(
        "{WRITES_ITS_FILE}\necho thinking hard\n[ $RECONVENE_TURN != 1 ] || sleep 600\n[ -e \"$SHARED/mended\" ]"
    );
    let run = world.submit(&[&subtasks("a"), &agent("one", &script, "")]);
    let browser = open(&run);
    browser.wait_for("#graph", "one · running");
    browser.visit(&format!("{}#log-a", browser.url()));
    browser.wait_for("#log-a", "thinking hard");

    browser.click(r##".tabs [href="#progress"]"##);
    browser.type_into("#steer textarea", "Go left");
    browser.click(r#"#steer [value="redirect"]"#);
    browser.click("#steer button");
    assert_contains(world.told("prompt-a-2"), "Go left");
    browser.wait_for("#why", "Some subtasks could not be done");
    world.release("mended");
    browser.click("#retry");
    browser.wait_for("#why", "ready for your review");
    browser.click("#decline");
    browser.click("#declining .primary");
    browser.wait_for("#outcome", "Declined, with nothing delivered");
    assert_eq!(run.status()["status"], "declined");
}

#[test]
fn a_long_diff_arrives_whole_as_it_is_scrolled_with_colours_and_with_all_that_lines_do_not_show() {
    let world = World::new();
    let old: String = (1..=100).map(|n| format!("let n{n} = {n};\n")).collect();
    world.repo.commit(&[("old.rs", &old), ("from.txt", "moved\n"), ("tool", "true\n"), ("ends.txt", "same\n")]);
    let script = r#"seq 2500 > z.txt; sed -i 's/n50 = 50/n50 = "fifty"/' old.rs; mv from.txt to.txt; chmod +x tool
        printf 'a\0b' > blob; printf 'same\r\n' > ends.txt; ln -s tool link"#;
    let run = world.submit(&[&subtasks("a"), &agent("one", script, "")]);
    run.card("gates_passed");
    let page = html(&world, &format!("/runs/{}", run.id));
    for part in ["was from.txt", "made executable", "binary or over", "symbolic link", "<small>CRLF</small>"] {
        assert_contains(&page, part);
    }
    assert_contains(&page, r#"<span class="keyword">let</span> n50 = <mark class="string">&#34;fifty&#34;</mark>;"#);
    assert!(!page.contains(r#"data-new="2500""#), "only the start comes with the page");

    let browser = open(&run);
    until("the last line is there", || {
        browser.script(
            r#"scrollTo(0, document.body.scrollHeight); return !document.querySelector('#changes [data-more]')"#,
        ) == true
    });
    let numbers: Vec<_> = (1..=2500).map(|n| n.to_string()).collect();
    assert_eq!(every(&browser, r#"[data-path="z.txt"] .line"#, "textContent"), json!(numbers));
    for wrong in ["?round=2", "?since=9", "/lines?file=99&from=0"] {
        assert_eq!(world.get(&format!("/runs/{}{wrong}", run.id)).0, 404, "{wrong}");
    }
}

#[test]
fn a_line_is_chosen_by_keyboard_and_a_long_timeline_arrives_whole() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", "seq 3 > a.txt", "")]);
    run.card("gates_passed");
    (0..150).for_each(|_| drop(world.post(&run.path("/steer"), json!({ "kind": "send", "instruction": "A note" }))));
    let browser = open(&run);
    browser.type_into(".lines", "\u{e015}\u{e015}\u{e007}Not two\u{e00c}r");
    assert_eq!([browser.text("#comments code"), browser.text("#comments .prose")], ["a.txt:2", "Not two"]);

    browser.type_into("#requesting textarea", "\u{e00c}2");
    let at_the_end = "scrollTo(0, document.body.scrollHeight); return !!document.querySelector('#event-1')";
    until("the first event is there", || browser.script(at_the_end) == true);
    let all: Vec<_> = (1..=run.all_events().len()).rev().map(|n| format!("event-{n}")).collect();
    assert_eq!(every(&browser, ".event", "id"), json!(all));
}

#[test]
fn every_shape_of_change_is_on_the_page_and_in_a_patch_that_gives_the_cards_tree() {
    let world = World::new();
    let long: String = (1..=50).map(|n| format!("line {n}\n")).collect();
    let old = [
        ("a", "file\n"),
        ("a.b", "dot\n"),
        ("d/e", "inner\n"),
        ("link", "plain\n"),
        ("same/x", "x\n"),
        ("long", &long),
    ];
    world.repo.commit(&old);
    let script =
        "rm -r a d link; mkdir a; echo 1 > a/b; echo 2 > d; ln -s a.b link; chmod +x a.b; mv long é; echo 3 >> é";
    let run = world.submit(&[&subtasks("a"), &agent("one", script, "")]);
    let card = run.card("gates_passed");
    world.repo.git(&["apply", "--cached", &world.plan_file(run.cli("diff", &[]).ok())]);
    assert_eq!(world.repo.git(&["write-tree"]), card["tree_hash"]);

    let page = html(&world, &format!("/runs/{}", run.id));
    let paths: Vec<_> = page.split(r#"data-path=""#).skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert_eq!(paths, ["a", "a.b", "a/b", "d", "d/e", "link", "link", "é"]);
    assert_contains(&page, "was long");

    let run = world.submit(&[&subtasks("a"), &agent("one", r"printf 'a\0b' > blob", "")]);
    run.card("gates_passed");
    assert_contains(run.cli("diff", &[]).ok(), "Binary files /dev/null and b/blob differ");
}
