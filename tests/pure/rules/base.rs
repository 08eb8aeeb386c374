//! Failures that the base has too, tests that are dropped, and work that changes nothing.

use TestStatus::{Absent, Failed, Passed, Skipped};

use super::single_results::{marks, suite, unless};
use super::*;

fn at_tests(subtasks: &str) -> Scene {
    plan(subtasks).gates(&["tests"]).at_gates()
}

fn red_base(run: &mut Scene) {
    run.run_suite(|_, _| suite(&[("old", Failed), ("fine", Passed)]));
}

/// A gate with no single results fails everywhere, and prints `on_base` on the base.
fn fail_blindly(run: &mut Scene, here: &str, on_base: &str) {
    while run.jobs().contains(&"tests".to_owned()) {
        let is_base =
            matches!(run.spec("tests"), JobSpec::Check(it) if it.reason == CheckReason::Experiment(Variation::BASE));
        let signature = Some(if is_base { on_base } else { here }.into());
        run.judge("tests", Finding { signature, ..finding(Verdict::RequestChanges, here, &[]) });
    }
    run.pass_all();
}

#[test]
fn a_round_with_only_old_failures_opens_a_card_at_no_charge_and_with_no_experiment() {
    let mut run = at_tests("a, b");
    red_base(&mut run);
    let card = run.card();
    assert_eq!((card.reason, run.charges(), card.gates[0].experiments), (CardReason::BaseFailing, (0, vec![0, 0]), 0));
    assert!(card.detail.contains("`old`") && card.detail.contains("--fix-failing"), "{}", card.detail);
}

#[test]
fn beside_an_old_failure_a_new_one_sends_back_its_author_alone() {
    let mut run = at_tests("a, b, c");
    run.run_suite(|has, _| suite(&[("old", Failed), ("t", unless(has("src/b.rs")))]));
    assert_eq!((run.working(), marks(&run)), (vec!["b".into()], vec!["t new".into(), "old old".into()]));
    assert!(
        run.world.run.feedback().entries[0].feedback.contains("Leave them, unless your subtask is about them: old.")
    );
}

#[test]
fn while_a_round_fixes_one_more_old_failure_the_rest_go_back_to_those_who_fixed_some() {
    let mut run = at_tests("a, b, c");
    for fixed in [1, 2, 2] {
        assert!(run.view().review.is_none());
        run.run_suite(|has, _| {
            (0..3).map(|n| (format!("t{n}"), unless(n >= fixed || !has("src/b.rs")), "".into())).collect()
        });
        if run.view().review.is_none() {
            run.work_all();
        }
    }
    assert_eq!((run.card().reason, run.charges()), (CardReason::BaseFailing, (2, vec![0, 2, 0])));
}

#[test]
fn a_request_for_changes_makes_the_old_failures_the_job_of_those_it_names() {
    let mut run = at_tests("a, b");
    red_base(&mut run);
    run.request_changes(&["src/b.rs"]);
    run.work_all();
    red_base(&mut run);
    assert_eq!(run.working(), ["b"]);
}

#[test]
fn fix_failing_makes_them_the_job_from_the_start() {
    let mut run = plan("a, b").gates(&["tests"]).steering(|it| it.fix_failing = true).at_gates();
    red_base(&mut run);
    assert_eq!(run.working(), ["a", "b"]);
}

#[test]
fn a_retry_at_that_card_runs_the_gate_again() {
    let mut run = at_tests("a");
    red_base(&mut run);
    run.steer(Verb::Retry, None).unwrap();
    run.assemble();
    run.run_suite(|_, _| suite(&[("old", Passed)]));
    assert_eq!(run.card().reason, CardReason::GatesPassed);
}

#[test]
fn a_gate_with_no_single_results_that_fails_as_on_the_base_gets_one_revision() {
    let mut run = at_tests("a, b");
    fail_blindly(&mut run, "same", "same");
    run.work_all();
    fail_blindly(&mut run, "same", "same");
    assert_eq!((run.card().reason, run.charges()), (CardReason::BaseFailing, (1, vec![1, 1])));
}

#[test]
fn one_that_fails_otherwise_than_on_the_base_goes_on_being_revised() {
    let mut run = at_tests("a");
    for _ in 0..3 {
        fail_blindly(&mut run, "2 failed", "5 failed");
        run.work_all();
    }
    fail_blindly(&mut run, "2 failed", "5 failed");
    assert_eq!(run.card().reason, CardReason::BudgetExhausted);
}

#[test]
fn a_hint_that_matches_the_work_is_a_finding_though_the_failures_are_old() {
    let mut run = at_tests("a, b");
    let JobSpec::Check(check) = run.spec("tests") else { panic!("not a check") };
    let old =
        crate::pure::world::suite::tested(&run.world.run, &check, suite(&[("t", Failed)]), suite(&[("t", Failed)]));
    run.conclude("tests", Finding { target_files: Some(vec!["src/b.rs".into()]), ..old });
    assert_eq!(run.working(), ["b"]);
}

#[test]
fn a_target_that_turns_red_by_itself_costs_no_turn_and_the_card_says_so() {
    let judges: [fn(&mut Scene); 2] = [
        |run| run.run_suite(|has, _| suite(&[("t", unless(has("NEWS")))])),
        |run| fail_blindly(run, "1 of 9 failed", "1 of 8 failed"),
    ];
    for judge in judges {
        let mut run = plan("a, b").gates(&["tests"]).at_card();
        run.approve(&[]).unwrap();
        run.world.git.move_target("NEWS");
        run.merge();
        judge(&mut run);
        assert_eq!((run.card().reason, run.charges()), (CardReason::BaseFailing, (0, vec![0, 0])));
        assert!(run.card().detail.starts_with("The target is at fault"));
    }
}

#[test]
fn an_approval_of_old_failures_does_not_cover_a_new_one_on_the_carried_tree() {
    for (is_broken, working) in [(false, vec![]), (true, vec!["a".to_owned()])] {
        let mut run = at_tests("a");
        red_base(&mut run);
        run.approve(&[]).unwrap();
        run.world.git.move_target("NEWS");
        run.merge();
        run.run_suite(|has, _| suite(&[("old", Failed), ("t", unless(is_broken && has("NEWS") && has("src/a.rs")))]));
        assert_eq!((run.working(), run.jobs() == ["merge"]), (working, !is_broken));
    }
}

#[test]
fn nor_does_it_cover_one_that_the_target_has_mended_since() {
    let mut run = at_tests("a");
    red_base(&mut run);
    run.approve(&[]).unwrap();
    run.world.git.move_target("NEWS");
    run.merge();
    run.run_suite(|has, _| suite(&[("old", unless(has("src/a.rs")))]));
    assert_eq!(run.working(), ["a"]);
}

#[test]
fn a_skipped_or_vanished_test_is_a_risk_and_a_renamed_one_a_notice() {
    let cases =
        [(Skipped, Passed, true, 0), (Absent, Absent, true, 0), (Absent, Passed, false, 1), (Passed, Passed, false, 0)];
    for (old, new, is_risk, notices) in cases {
        let mut run = at_tests("a");
        run.run_suite(
            |has, _| if has("src/a.rs") { suite(&[("t", old), ("u", new)]) } else { suite(&[("t", Passed)]) },
        );
        assert_eq!((run.risks() == [RiskKind::TestsDropped], run.view().notices.len()), (is_risk, notices));
    }
}

#[test]
fn a_dropped_test_is_left_to_the_risk_of_protected_files_only_if_that_is_raised() {
    for (restored, risk) in [(Failed, RiskKind::ProtectedFilesChanged), (Passed, RiskKind::TestsDropped)] {
        let mut run = plan("a").gates(&["tests"]).with(|it| it.base_files.push("tests/old.rs")).start();
        run.write("a", &["tests/old.rs", "src/a.rs"]);
        run.assemble();
        run.run_suite(|has, reason| match reason {
            CheckReason::Experiment(Variation::Restored) => suite(&[("t", restored)]),
            _ => suite(&[("t", if has("src/a.rs") { Absent } else { Passed })]),
        });
        assert_eq!(run.risks(), [risk]);
    }
}

#[test]
fn the_base_is_checked_beside_the_first_turns_if_the_gate_looks_like_a_suite_and_nothing_waits_for_that() {
    let cases = [
        ("uv run pytest", 1),
        ("npm run test:unit", 1),
        ("cargo test", 1),
        ("scripts/test", 1),
        ("cargo fmt; test -f x", 0),
    ];
    for (command, checks) in cases {
        let command = Some(reconvene::plan::CommandLine::Shell(command.into()));
        let run = plan("a").gates(&["tests"]).with(|it| it.config.gates[0].command = command).at_card();
        let base = run.world.run.jobs.ids_where(|job| matches!(*job.spec, JobSpec::Base(_)));
        assert_eq!((base.len(), run.card().reason), (checks, CardReason::GatesPassed));
    }
}

#[test]
fn when_no_author_changes_a_file_the_card_gives_their_last_words() {
    let mut run = plan("a, b").start();
    run.write("a", &[]);
    run.write("b", &[]);
    run.assemble();
    run.pass_all();
    assert_eq!(run.card().reason, CardReason::NoChanges);
    assert!(run.card().detail.ends_with("`a`: Done.\n`b`: Done."));
}
