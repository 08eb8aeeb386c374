//! Blame for each failing test, by narrowed runs, and flaky tests.

use TestStatus::{Absent, Failed, Passed};

use super::*;
use crate::pure::world::suite::Tests;

const RESOLVED: &str = "coordinator.assembly_blame_resolved";

pub fn suite(tests: &[(&str, TestStatus)]) -> Tests {
    tests.iter().map(|&(name, status)| (name.into(), status, format!("{name} went wrong"))).collect()
}

pub fn unless(is_broken: bool) -> TestStatus {
    if is_broken { Failed } else { Passed }
}

pub fn marks(run: &Scene) -> Vec<String> {
    let failures = run.view().gates[0].tests.clone().expect("no single results").failures;
    failures.iter().map(|failure| format!("{} {}", failure.name, failure.mark)).collect()
}

fn many(count: usize) -> Scene {
    plan(&(0..count).map(|n| format!("s{n}")).collect::<Vec<_>>().join(",")).gates(&["tests"]).at_gates()
}

fn kinds(run: &Scene) -> Vec<String> {
    let experiments = run.events("coordinator.assembly_experiment_completed");
    let mut kinds: Vec<_> = experiments.iter().map(|it| it["experiment"].as_str().unwrap().to_owned()).collect();
    kinds.dedup();
    kinds
}

#[test]
fn a_broken_test_is_traced_by_narrowed_runs_alone_and_comes_first_in_the_feedback() {
    for guilty in (0..24).map(|n| format!("s{n}")) {
        let mut run = many(24);
        run.run_suite(|has, _| suite(&[("fine", Passed), ("t", unless(has(&format!("src/{guilty}.rs"))))]));
        assert_eq!((run.working(), kinds(&run)), (vec![guilty.clone()], vec!["narrowed".into()]));
        let entry = run.world.run.feedback().entries.pop().unwrap();
        assert!(entry.feedback.starts_with("New failure: t\nt went wrong"), "{}", entry.feedback);
        let expected = format!("The test `t` passes without {guilty}. It fails with {guilty} alone.");
        assert_eq!(entry.evidence, Some(expected.into()));
    }
}

#[test]
fn the_author_of_a_file_in_the_traceback_is_tried_first_and_a_wrong_guess_blames_nobody() {
    for (named, most) in [("s17", 3), ("s3", 14)] {
        let mut run = many(24);
        let message = format!("  File \"/workspace/src/{named}.rs\", line 3");
        run.run_suite(|has, _| vec![("t".into(), unless(has("src/s17.rs")), message.clone())]);
        assert_eq!(run.working(), ["s17"]);
        assert!(run.view().gates[0].experiments <= most, "{}", run.view().gates[0].experiments);
    }
}

#[test]
fn six_faults_in_six_tests_send_back_six_authors_of_twelve() {
    let mut run = many(12);
    let guilty = [1, 2, 5, 7, 10, 11];
    run.run_suite(|has, _| guilty.map(|n| (format!("t{n}"), unless(has(&format!("src/s{n}.rs"))), "".into())).into());
    assert_eq!(run.working(), guilty.map(|n| format!("s{n}")));
}

#[test]
fn a_test_that_is_absent_from_a_part_of_the_work_has_not_failed_there() {
    let mut run = many(6);
    run.run_suite(|has, _| suite(&[("t", if has("src/s4.rs") { unless(has("src/s1.rs")) } else { Absent })]));
    assert_eq!((run.working(), run.subtask("s4").depends_on[0].as_str()), (vec!["s4".into()], "s1"));
}

#[test]
fn a_test_that_fails_only_after_others_is_traced_with_the_whole_command() {
    let mut run = many(8);
    run.run_suite(|has, reason| {
        let is_alone = matches!(reason, CheckReason::Experiment(Variation::Narrowed(_)));
        suite(&[("t", unless(has("src/s5.rs") && !is_alone))])
    });
    assert_eq!((run.working(), marks(&run)), (vec!["s5".into()], vec!["t new".into()]));
    assert_eq!(kinds(&run), ["narrowed", "again", "subset"]);
}

#[test]
fn a_test_that_fails_whenever_it_runs_alone_is_not_taken_for_an_old_failure() {
    let mut run = many(8);
    run.run_suite(|has, reason| {
        let is_alone = matches!(reason, CheckReason::Experiment(Variation::Narrowed(_)));
        suite(&[("t", unless(has("src/s5.rs") || is_alone))])
    });
    assert_eq!((run.working(), marks(&run)), (vec!["s5".into()], vec!["t new".into()]));
}

#[test]
fn a_linters_findings_send_back_their_files_authors_with_no_experiment() {
    let mut run = many(4);
    let failure = |file: &str, on_base| TestFailure {
        test: Test { name: format!("{file}::E1").into(), selector: None },
        message: Default::default(),
        file: Some(file.into()),
        on_base,
        flaked_before: 0,
    };
    let failures = vec![failure("src/s2.rs", None), failure("src/s3.rs", Some(Failed))];
    let tests = Some(TestReport { failed: 2, failures, ..TestReport::default() }.into());
    run.conclude("tests", Finding { tests, ..finding(Verdict::RequestChanges, "", &[]) });
    assert_eq!((run.working(), &run.event(RESOLVED)["experiments"]), (vec!["s2".into()], &json!(0)));
}

#[test]
fn an_old_test_that_passes_when_the_whole_command_runs_again_is_a_notice_and_no_risk() {
    let mut run = many(4);
    run.run_suite(|_, reason| suite(&[("t", unless(*reason == CheckReason::Round))]));
    assert_eq!(
        (run.card().reason, run.risks(), marks(&run)),
        (CardReason::GatesPassed, vec![], vec!["t flaky".into()])
    );
    assert_eq!(run.view().notices[0].kind, NoticeKind::FlakyTest);
    assert_eq!(run.events("coordinator.assembly_gate_completed").len(), 1);
}

#[test]
fn a_test_that_flakes_beside_a_real_fault_sends_nobody_else_back() {
    let mut run = plan("a, b after a, c after b").gates(&["tests"]).at_gates();
    run.run_suite(|has, reason| {
        suite(&[("real", unless(has("src/a.rs"))), ("shaky", unless(*reason == CheckReason::Round))])
    });
    assert_eq!(run.event(RESOLVED)["subtaskIds"], json!(["a"]));
}

#[test]
fn a_narrowed_pass_alone_never_passes_a_gate() {
    let mut run = many(1);
    run.run_suite(|has, reason| {
        let is_whole = matches!(reason, CheckReason::Round | CheckReason::Experiment(Variation::Again));
        suite(&[("t", unless(has("src/s0.rs") && is_whole))])
    });
    assert_eq!(run.working(), ["s0"]);
}

#[test]
fn a_flaky_test_that_the_work_added_goes_back_to_its_author() {
    let mut run = many(6);
    run.run_suite(|has, reason| {
        suite(&[("t", if has("src/s3.rs") { unless(*reason == CheckReason::Round) } else { Absent })])
    });
    assert_eq!((run.working(), marks(&run)), (vec!["s3".into()], vec!["t flaky".into()]));
    assert_eq!(run.event(RESOLVED)["evidence"], "The test `t` is flaky, and came with s3.");
}

#[test]
fn a_test_that_fails_at_random_seldom_sends_anyone_back() {
    let sent_back = |seed| {
        let (mut run, mut rng) = (many(12), fastrand::Rng::with_seed(seed));
        run.run_suite(|_, reason| {
            let is_stored = *reason == CheckReason::Experiment(Variation::BASE);
            suite(&[("t", unless(*reason == CheckReason::Round || !is_stored && rng.u8(..10) == 0))])
        });
        !run.working().is_empty()
    };
    // One time in ten, the second run fails too.
    let times = (0..2_000).filter(|&seed| sent_back(seed)).count();
    assert!(times <= 250, "{times}");
}

#[test]
fn a_test_that_flakes_on_the_carried_tree_is_run_again_and_the_work_lands() {
    let mut run = plan("a").gates(&["tests"]).at_card();
    run.approve(&[]).unwrap();
    run.world.git.move_target("NEWS");
    run.merge();
    let mut runs = 0;
    run.run_suite(|has, _| {
        runs += usize::from(has("src/a.rs"));
        suite(&[("t", unless(has("src/a.rs") && runs == 1))])
    });
    run.merge();
    assert_eq!((run.status(), run.view().notices[0].kind), (RunStatus::Completed, NoticeKind::FlakyTest));
}
