//! `QUESTION:` and `DISPUTE:`.

use super::*;

#[test]
fn a_question_shows_at_once_and_its_answer_reaches_the_author_its_dependents_and_the_reviewer() {
    let world = World::new();
    let author = format!("{WRITES_ITS_FILE}\n[ $RECONVENE_SUBTASK != c ] || {}\n{A_ASKS}", held_until("c"));
    let judge = reviewer("rubberduck", r#"cat > "$SHARED/review"; echo 'VERDICT: PASS'"#);
    let broker = world.broker();
    let asked = broker.subscribe("subtask.question");
    let run = world.submit(&[&subtasks("a b:a c"), &agent("one", &author, ""), &judge]);
    assert_eq!(broker.next(&asked)["payload"]["question"], "Tabs or <spaces>?");
    let shown = run.status();
    assert_eq!((&shown["status"], &shown["subtasks"][0]["status"]), (&json!("in_progress"), &json!("asking")));
    assert_eq!(each(&shown["questions"], "subtask_id"), json!(["a"]));
    assert_contains(run.cli("status", &[]).ok(), "answer --subtask a");

    world.release("c");
    run.card("question");
    assert_contains(run.cli("steer", &["answer", "--subtask", "b", "-m", "Tabs."]).fails(1), "are asking: a");
    run.steer(&["answer", "--subtask", "a", "-m", "Tabs, always."]);
    let card = run.card("gates_passed");
    assert_eq!(
        (turns(&card), &card["steering_iterations"], &card["questions"]),
        (json!([2, 1, 1]), &json!(0), &json!([]))
    );
    for prompt in ["prompt-a-2", "prompt-b-1", "review"] {
        ["Tabs or <spaces>?", "Tabs, always."].iter().for_each(|part| assert_contains(world.told(prompt), part));
    }
    run.deliver();
    assert_eq!(world.repo.file("a.txt"), "one 1\none 2");
}

#[test]
fn a_long_question_is_heard_and_a_polite_one_stalls_nothing() {
    let world = World::new();
    let says = |words: &str| agent("one", &format!("touch a; seq 9000; echo; {words}"), "");
    let long = world.submit(&[&subtasks("a"), &says("echo QUESTION: Which of these? $(seq 2000)")]);
    assert_contains(&long.card("question")["questions"][0]["question"], "Which of these? 1 2 3");
    world.submit(&[&subtasks("a"), &says("echo 'Question: would you like more?'")]).card("gates_passed");
}

const DISAGREES: &str = r#"if [ $RECONVENE_TURN = 1 ]; then touch a; else echo 'DISPUTE: The goal asks for it.'; fi"#;

#[test]
fn a_reviewer_reads_a_dispute_and_can_give_way_with_advice() {
    let world = World::new();
    let judge = "if grep -q 'The goal asks for it'; then echo 'Rename it later.'; echo 'VERDICT: ADVISORY'
        else echo 'Remove it.'; echo 'VERDICT: REVISE'; fi";
    let run = world.submit(&[&subtasks("a"), &agent("one", DISAGREES, ""), &reviewer("rubberduck", judge)]);
    let card = run.card("gates_passed");
    assert_eq!(card["review"]["rounds"][0]["tree_hash"], card["tree_hash"]);
    assert_contains(run.cli("status", &[]).ok(), "Rename it later.");
    assert_contains(run.timeline(), "disagrees: The goal asks for it.");
}

#[test]
fn a_person_decides_a_dispute_and_a_dismissed_finding_is_not_raised_again() {
    let world = World::new();
    let judge = r#"cat > "$SHARED/review"
        if grep -q 'It was agreed' "$SHARED/review"; then echo 'VERDICT: PASS'; else echo 'Remove it.'; echo 'VERDICT: REVISE'; fi"#;
    let run = world.submit(&[&subtasks("a"), &agent("one", DISAGREES, ""), &reviewer("rubberduck", judge)]);
    let card = run.card("dispute");
    ["The goal asks for it.", "Remove it."].iter().for_each(|side| assert_contains(&card["review"]["detail"], side));
    assert_contains(run.cli("status", &[]).ok(), "finding 3");
    assert_contains(run.cli("steer", &["dismiss", "--finding", "2"]).fails(1), "use one of 1, 3");
    run.steer(&["dismiss", "--finding", "3", "-m", "It was agreed."]);
    run.steer(&["retry"]);
    assert_eq!(turns(&run.card("gates_passed")), json!([2]));
    assert_contains(world.told("review"), "do not raise these again");
}
