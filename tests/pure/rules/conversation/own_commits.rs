use super::*;

#[test]
fn a_push_is_a_round_of_its_own_that_costs_no_turn() {
    let mut run = plan("a, b").at_card();
    run.push("src/a.rs");
    assert_eq!(run.jobs(), ["review"]);
    run.pass_all();
    assert_eq!((run.card().reason, run.card().rounds.len()), (CardReason::GatesPassed, 2));
    assert_eq!(Vec::from_iter(run.view().subtasks.iter().map(|it| it.turns)), [1, 1, 0]);
}

#[test]
fn a_rejected_push_comes_back_to_the_person_until_they_ask_for_an_agent() {
    let mut run = plan("a").at_card();
    run.push("NEWS");
    run.reject(&["src/a.rs", "NEWS"]);
    assert_eq!((run.card().reason, run.charges().0), (CardReason::PushRejected, 0));
    run.request_changes(&[]);
    assert_eq!(run.working(), ["push-1"]);
}

#[test]
fn a_later_rejection_of_everyone_spares_the_persons_commit() {
    let mut run = plan("a").at_card();
    run.push("NEWS");
    run.pass_all();
    run.request_changes(&["src/a.rs"]);
    run.work_all();
    run.reject(&[]);
    run.work_all();
    run.pass_all();
    run.approve(&[]).unwrap();
    run.merge();
    assert_eq!((run.subtask("push-1").turns, run.target_has("NEWS")), (0, true));
}

#[test]
fn a_commit_that_a_revision_conflicts_with_is_named_as_missing() {
    let mut run = plan("a").at_card();
    run.push("src/a.rs");
    run.pass_all();
    run.send_steer(steer(Verb::Amend, Some("a"))).unwrap();
    run.decide();
    run.work_all();
    run.assemble();
    run.pass_all();
    assert_eq!((run.card().reason, run.risks()), (CardReason::TurnFailed, vec![RiskKind::MissingSubtasks]));
    assert!(run.card().detail.contains("conflicts with the revised work in src/a.rs"));
}

#[test]
fn a_push_needs_a_card_and_one_of_the_runs_trees() {
    let mut run = plan("a").at_gates();
    assert_eq!(run.send_steer(push(run.tree(), 1)), Err(RefusalKind::NoOpenCard));
    run.pass_all();
    assert_eq!(run.send_steer(push(TreeId([9; 20]), 1)), Err(RefusalKind::TreeMismatch));
}

#[test]
fn after_a_push_a_conflict_of_an_agents_work_with_the_target_is_revised_as_ever() {
    let mut run = plan("a").at_card();
    run.push("NEWS");
    run.pass_all();
    run.approve(&[]).unwrap();
    run.world.git.move_target("src/a.rs");
    run.merge();
    run.decide();
    assert_eq!(run.working(), ["a"]);
}
