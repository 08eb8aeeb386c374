use super::*;

#[test]
fn a_question_holds_up_only_its_dependents_and_opens_a_card_when_nothing_else_moves() {
    let mut run = plan("a, b after a, c").start();
    run.put_question("a", "Which format?");
    assert_eq!((run.subtask("a").status, run.status()), (SubtaskStatus::Asking, RunStatus::InProgress));
    assert_eq!(
        json!(run.view().questions),
        json!([{ "subtask_id": "a", "agent": "ann", "question": "Which format?" }])
    );
    assert_eq!(run.event("subtask.question")["question"], "Which format?");
    assert_eq!(run.working(), ["c"]);
    run.work("c");
    assert_eq!((run.card().reason, &*run.card().detail), (CardReason::Question, "`a` asks: Which format?"));
}

#[test]
fn an_answer_continues_the_conversation_from_the_kept_files_at_no_charge() {
    let mut run = plan("a").start();
    let first = run.turn("a");
    run.put_question("a", "Which format?");
    run.steer(Verb::Answer, None).unwrap();
    assert_eq!((run.turn("a").child_run, run.turn("a").resume_on), (first.child_run, Some(HOST)));
    assert_eq!(run.workspace("a"), ["src/a.rs"]);
    assert_eq!((run.charges(), run.view().summary.human_review_round_trips), ((0, vec![0]), 0));
    assert_eq!(run.view().questions, []);
}

#[test]
fn an_answer_must_say_whom_it_is_for_when_several_ask() {
    let mut run = plan("a, b, c").start();
    assert_eq!(run.steer(Verb::Answer, Some("a")), Err(RefusalKind::NoQuestion));
    ["a", "b"].iter().for_each(|id| run.put_question(id, "Which?"));
    assert_eq!(run.steer(Verb::Answer, None), Err(RefusalKind::NoQuestion));
    assert_eq!(run.steer(Verb::Answer, Some("c")), Err(RefusalKind::NoQuestion));
    run.steer(Verb::Answer, Some("b")).unwrap();
    assert_eq!(run.working(), ["b", "c"]);
}

#[test]
fn a_finding_that_led_to_a_question_is_still_the_task_after_the_answer() {
    let mut run = plan("a").at_gates();
    run.reject(&[]);
    run.put_question("a", "Is the reviewer right?");
    run.steer(Verb::Answer, None).unwrap();
    assert_eq!(run.turn("a").consumes, [DirectiveId(1), DirectiveId(2)]);
    assert_eq!(run.charges(), (1, vec![1]));
}

#[test]
fn a_steer_for_everyone_leaves_a_question_open_and_one_for_its_author_answers_it() {
    let mut run = plan("a, b").start();
    run.put_question("a", "Which?");
    run.steer(Verb::Amend, None).unwrap();
    assert_eq!(run.subtask("a").status, SubtaskStatus::Asking);
    run.steer(Verb::Amend, Some("a")).unwrap();
    assert_eq!(run.working(), ["a", "b"]);
}

#[test]
fn at_a_questions_card_a_bare_request_is_the_answer_and_the_old_round_is_not_approved_by_accident() {
    let mut run = plan("a, b").at_card();
    run.request_changes(&["src/a.rs", "src/b.rs"]);
    run.work("b");
    run.put_question("a", "Which?");
    assert_eq!(run.approve(&[]), Err(RefusalKind::NoRound));
    run.request_changes(&[]);
    assert_eq!(run.working(), ["a"]);
    assert!(run.world.run.feedback().entries.iter().any(|entry| entry.question.as_deref() == Some("Which?")));
}
