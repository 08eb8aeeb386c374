use super::*;

#[test]
fn a_subtask_added_at_a_card_builds_on_what_it_names_and_nobody_else_works() {
    let mut run = plan("a, b").at_card();
    run.add("c", &["a"]).unwrap();
    assert_eq!((run.working(), run.workspace("c")), (vec!["c".to_owned()], vec!["src/a.rs".to_owned()]));
    run.work_all();
    run.pass_all();
    assert_eq!((run.card().reason, run.charges()), (CardReason::GatesPassed, (0, vec![0, 0, 0])));
}

#[test]
fn a_drop_takes_its_work_out_and_rebuilds_its_dependents_on_what_lay_below_it() {
    let mut run = plan("a, b after a, c after b, d").at_card();
    run.steer(Verb::Drop, Some("b")).unwrap();
    assert_eq!(run.working(), ["c"]);
    assert_eq!(run.workspace("c"), ["src/a.rs", "src/c.rs"]);
    run.work_all();
    run.pass_all();
    run.approve(&[]).unwrap();
    run.merge();
    assert_eq!(["a", "b", "c", "d"].map(|id| run.target_has(&format!("src/{id}.rs"))), [true, false, true, true]);
    assert_eq!(run.subtask("b").status, SubtaskStatus::Dropped);
}

#[test]
fn a_drop_ends_its_turn_or_its_question() {
    let mut run = plan("a, b, c").start();
    run.claim("a");
    run.put_question("b", "Which?");
    run.steer(Verb::Drop, Some("a")).unwrap();
    run.steer(Verb::Drop, Some("b")).unwrap();
    assert_eq!((run.jobs(), run.view().questions), (vec!["c".to_owned()], Vec::new()));
    assert_eq!(run.event("run.cancelled")["reason"], "plan_changed");
}

#[test]
fn a_change_that_does_not_fit_is_refused() {
    let mut run = plan("a, b").start();
    run.steer(Verb::Drop, Some("b")).unwrap();
    for (id, depends_on) in [("a", &[][..]), ("b", &[]), ("c", &["b"]), ("c", &["c"])] {
        assert!(run.add(id, depends_on).is_err(), "{id} after {depends_on:?}");
    }
    ["a", "b"].iter().for_each(|id| assert_eq!(run.steer(Verb::Drop, Some(id)), Err(RefusalKind::Invalid)));
    assert_eq!(run.steer(Verb::Amend, Some("b")), Err(RefusalKind::Invalid));
}
