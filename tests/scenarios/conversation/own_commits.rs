//! `reconvene push`, and a person's change that an agent undoes.

use super::*;

const PERSON: &str = "--author=A Reviewer <reviewer@example.com>";

fn commit_on(run: &Run, path: &str, contents: &[u8], message: &str) {
    let repo = &run.world.repo;
    repo.git(&["switch", "--quiet", &format!("reconvene/{}", run.id)]);
    repo.write(path, contents);
    repo.git(&["add", "--all"]);
    repo.git(&["commit", "--quiet", PERSON, "--message", message]);
    repo.git(&["switch", "--quiet", "main"]);
}

#[test]
fn a_persons_commits_are_gated_and_delivered_under_their_name_and_no_agent_rewrites_them() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), &tests("! grep -r wrong a.txt")]);
    run.card("gates_passed");
    assert_contains(run.cli("push", &[]).fails(1), "reconvene checkout");
    run.cli("checkout", &[]).ok();
    assert_contains(run.cli("push", &[]).fails(1), "no commit that the run lacks");

    commit_on(&run, "a.txt", b"wrong\n", "Reword a");
    assert_contains(run.cli("push", &[]).ok(), "1 commit");
    assert_eq!(turns(&run.card("push_rejected")), json!([1, 0]));

    commit_on(&run, "a.txt", b"right\n", "Mend a");
    commit_on(&run, "logo é.bin", b"\0\xff\r\n", "Add the logo\n\nIt was missing.");
    assert_contains(run.cli("push", &[]).ok(), "2 commits");
    let card = run.card("gates_passed");
    assert_eq!(card["subtasks"][1]["pushed_by"], "A Reviewer <reviewer@example.com>");
    assert_contains(run.cli("diff", &["--full"]).ok(), "+right");
    run.deliver();
    assert_eq!(world.repo.file("a.txt"), "right");
    assert_eq!(std::fs::read(world.repo.path.join("logo é.bin")).unwrap(), b"\0\xff\r\n");
    let logo = world.repo.git(&["log", "--format=%an: %B", "--", "logo é.bin"]);
    assert!(logo.starts_with("A Reviewer: Add the logo\n\nIt was missing."), "{logo}");
    assert!(world.repo.git(&["blame", "a.txt"]).contains("A Reviewer"));
}

#[test]
fn a_revert_is_pushed_like_any_commit_and_a_dropped_commit_stays_the_persons() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    run.card("gates_passed");
    run.cli("checkout", &[]).ok();
    for contents in ["oops\n", "one 1\n"] {
        commit_on(&run, "a.txt", contents.as_bytes(), "Change a");
        assert_contains(run.cli("push", &[]).ok(), "1 commit");
        run.card("gates_passed");
    }
    assert_contains(run.cli("push", &[]).fails(1), "has all of these commits");
    assert!(!run.cli("diff", &["--full"]).ok().contains("oops"));

    run.steer(&["drop", "--subtask", "push-2"]);
    run.card("gates_passed");
    assert_contains(run.cli("checkout", &[]).fails(1), "commits of your own");
    run.cli("diff", &["--subtask", "push-1"]).ok();
    assert_contains(run.cli("push", &[]).ok(), "1 commit");
}

#[test]
fn a_revision_that_undoes_what_a_person_asked_for_is_a_risk_with_the_lines() {
    let world = World::new();
    let author = r#"case $RECONVENE_TURN in
        1) { echo 'limit = 10'; seq 20; } > a.txt ;;
        2|5) sed -i 's/= 10/= 50/' a.txt ;;
        3) echo 'QUESTION: May I add a file?' ;;
        4) sed -i 's/= 50/= 10/' a.txt; touch mended ;;
        esac"#;
    let run =
        world.submit(&[&subtasks("a"), &agent("one", author, ""), &tests("! grep -s '= 50' a.txt || test -e mended")]);
    run.card("gates_passed");
    run.request_changes("Raise the limit.", &[]);
    run.card("question");
    run.steer(&["answer", "-m", "Yes."]);
    let risks = &run.card("gates_passed")["review"]["risks"];
    assert_eq!(each(risks, "kind"), json!(["request_undone"]));
    assert_contains(text(&risks[0]["detail"]), "a.txt\n- limit = 10\n+ limit = 50");
    assert_contains(run.cli("approve", &["--yes"]).fails(1), "request_undone");
    run.request_changes("Raise it again.", &[]);
    assert_eq!(run.card("gates_passed")["review"]["risks"], json!([]));
}

#[test]
fn a_subtask_that_undoes_a_persons_commit_beneath_it_is_a_risk_too() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", "echo first > a.txt", "")]);
    run.card("gates_passed");
    run.cli("checkout", &[]).ok();
    commit_on(&run, "a.txt", b"second\n", "Reword a");
    run.cli("push", &[]).ok();
    run.card("gates_passed");
    run.steer(&["add", "--subtask", "b", "--depends-on", "push-1", "-m", "Tidy up."]);
    assert_eq!(each(&run.card("gates_passed")["review"]["risks"], "kind"), json!(["request_undone"]));
}
