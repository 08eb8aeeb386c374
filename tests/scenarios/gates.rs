//! Gates, as real processes.

use crate::harness::*;

/// The card that one author's work gets from this reviewer, when nothing may be revised.
fn judged<'a>(world: &'a World, kind: &str, script: &str) -> (Run<'a>, Value) {
    let plan = [subtasks("a"), agent("one", WRITES_ITS_FILE, ""), reviewer(kind, script)].concat();
    let run = world.submit(&[&plan, "[steering]\nmax_plan_iterations = 0"]);
    let card = run.wait()["review"].clone();
    (run, card)
}

#[test]
fn each_answer_of_a_reviewer_leads_to_its_verdict_and_card() {
    let world = World::new();
    let cases = [
        ("rubberduck", "echo 'VERDICT: PASS'", "pass", "gates_passed"),
        ("rubberduck", "echo '**Verdict:** revise'", "request-changes", "steering_budget_exhausted"),
        ("rubberduck", "echo 'I cannot approve'", "error", "gate_error"),
        ("rubberduck", "true", "error", "gate_error"),
        ("rubberduck", "cat", "error", "gate_error"),
        ("rubberduck", "echo 'VERDICT: PASS'; exit 1", "error", "gate_error"),
        ("rubberduck", "echo 'Not logged in. Please run /login'; exit 1", "error", "setup_failed"),
        ("rai", "echo 'VERDICT: GREEN'", "pass", "gates_passed"),
        ("rai", "cat; echo 'VERDICT: GREEN'", "pass", "gates_passed"),
        ("rai", "echo 'VERDICT: YELLOW'", "advisory", "gates_passed"),
        ("rai", "echo 'VERDICT: REVISE'", "request-changes", "steering_budget_exhausted"),
        ("rai", "echo 'VERDICT: RED'", "blocking", "rai_red"),
        ("rai", "echo 'Stop 🔴'", "blocking", "rai_red"),
        ("rai", "echo 'Hmm 🟡'", "advisory", "gates_passed"),
        ("rai", "exit 1", "error", "gate_error"),
    ];
    for (kind, script, verdict, reason) in cases {
        let (_, card) = judged(&world, kind, script);
        assert_eq!([&card["gates"][0]["verdict"], &card["reason"]], [verdict, reason], "{kind}: {script}");
    }
}

#[test]
fn a_reviewer_is_asked_again_once_and_keeps_its_first_explanation() {
    let world = World::new();
    let script = r#"if [ -e "$RECONVENE_SESSION_DIR/asked" ]; then echo "VERDICT: REVISE"; else
        touch "$RECONVENE_SESSION_DIR/asked"; echo "It is too short."; echo "TARGET_FILES: a.txt"; fi"#;
    let (_, card) = judged(&world, "rubberduck", script);
    assert_eq!(card["gates"][0]["verdict"], "request-changes");
    assert_eq!(each(&card["feedback"], "feedback"), json!(["It is too short."]));
}

#[test]
fn a_safety_review_that_stays_unreadable_is_red_and_its_risk_must_be_accepted() {
    let world = World::new();
    let (run, card) = judged(&world, "rai", r#"echo asked >> "$SHARED/asks"; echo "Looks fine to me""#);
    assert_eq!(world.told("asks"), "asked\nasked\n");
    assert_eq!(card["reason"], "rai_red");
    assert_eq!(run.events("run.rai_error"), json!([{ "reason": "unparseable_after_reask" }]));
    assert_contains(run.cli("approve", &["--yes"]).fails(1), "rai_red");
    run.cli("approve", &["--yes", "--accept-risk", "rai_red"]).ok();
    assert_eq!(run.wait()["status"], "completed");
}

#[test]
fn a_reviewer_gets_the_goal_the_plan_the_files_and_the_diff() {
    let world = World::new();
    judged(&world, "rubberduck", r#"cat - a.txt /reconvene/brief/changes.diff > "$SHARED/seen"; echo "VERDICT: PASS""#);
    for part in
        ["A goal", "Do a.", "> +one 1", "\none 1\n", "\n+one 1\n", "VERDICT: <PASS|ADVISORY|REVISE>", "TARGET_FILES:"]
    {
        assert_contains(world.told("seen"), part);
    }
}

#[test]
fn a_reviewer_is_told_where_to_read_what_was_cut_from_a_long_plan() {
    let world = World::new();
    let prompt = format!("{0}Keep the old name.{0}", "More. ".repeat(1_000));
    let plan = format!("{}[[subtasks]]\nid = \"b\"\ndepends_on = [\"a\"]\nprompt = {prompt:?}\n", subtasks("a"));
    let reads = r#"cat $(grep -o '/[a-z/]*plan.md') > "$SHARED/seen"; echo "VERDICT: PASS""#;
    world.submit(&[&plan, &agent("one", WRITES_ITS_FILE, ""), &reviewer("rubberduck", reads)]).card("gates_passed");
    assert_contains(world.told("seen"), &format!("Do a.\n\n# b (after a)\n\n{}", prompt.trim_end()));
}

#[test]
fn gates_run_side_by_side_and_what_they_change_is_thrown_away() {
    let world = World::new();
    let meet = |own: &str, other: &str| format!("touch \"$SHARED/{own}\" litter; rm a.txt; {}", held_until(other));
    let gates = [tests(&meet("x", "y")), reviewer("rubberduck", &format!("{}; echo 'VERDICT: PASS'", meet("y", "x")))];
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), &gates.concat()]);
    run.card("gates_passed");
    run.deliver();
    assert_eq!(world.repo.git(&["ls-files"]), "README.md\na.txt");
}

#[test]
fn an_unchanged_tree_is_not_checked_twice() {
    let world = World::new();
    let gate = tests(r#"echo ran >> "$SHARED/runs"; echo wrong; echo "TARGET_FILES: a.txt"; exit 1"#);
    let run = world.submit(&[&subtasks("a"), &agent("one", "echo same > a.txt", ""), &gate]);
    assert_eq!(run.card("steering_budget_exhausted")["round"], 4);
    assert_eq!(world.told("runs"), "ran\n");
}

#[test]
fn a_gate_that_times_out_requests_changes_with_its_output() {
    let world = World::new();
    let plan = [subtasks("a"), agent("one", WRITES_ITS_FILE, ""), tests("echo hanging; sleep 600")].concat();
    let run = world.submit(&[&plan, "timeout = \"2s\"\n[steering]\nmax_plan_iterations = 0\nblame = false"]);
    let feedback = text(&run.card("steering_budget_exhausted")["review"]["feedback"][0]["feedback"]);
    assert!(feedback.starts_with("hanging") && feedback.contains("timed out"), "{feedback}");
}

#[test]
fn a_gate_that_cannot_run_blames_no_author() {
    let world = World::new();
    let gate = "[[gates]]\nname = \"tests\"\nkind = \"build-test\"\ncommand = [\"no-such-program\"]";
    let card = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), gate]).card("setup_failed");
    assert_contains(&card["review"]["detail"], "no-such-program");
    assert_eq!(card["subtasks"][0]["turns"], 1);
}

#[test]
fn a_red_is_lifted_when_either_of_two_authors_of_the_file_changes_it() {
    let world = World::new();
    world.repo.commit(&[("shared.txt", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")]);
    let author =
        "case $RECONVENE_SUBTASK$RECONVENE_TURN in a1) e=s/1/key/ ;; a2) e=s/key/one/ ;; *) e=s/9/nine/ ;; esac
        sed -i $e shared.txt";
    let judge = "grep -q key shared.txt && printf 'TARGET_FILES: shared.txt\\nVERDICT: RED' || echo 'VERDICT: GREEN'";
    let run = world.submit(&[&subtasks("a b"), &agent("one", author, ""), &reviewer("rai", judge)]);
    run.card("rai_red");
    run.request_changes("Take the key out.", &["--subtask", "a"]);
    assert_eq!(run.card("gates_passed")["review"]["risks"], json!([]));
}
