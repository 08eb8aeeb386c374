//! Work that passes only because it changed what checks it.

use reconvene::plan::CommandLine;

use super::*;

const RISK: [RiskKind; 1] = [RiskKind::ProtectedFilesChanged];

/// The one subtask has changed `path`, which the base has, and the gate has passed.
fn passed_after_changing(path: &'static str, draft: Draft) -> Scene {
    let mut run = draft.with(|it| it.base_files.push(path)).start();
    run.write("a", &[path]);
    run.assemble();
    run.judge("tests", finding(Verdict::Pass, "", &[]));
    run
}

fn tested() -> Draft {
    plan("a").gates(&["tests"])
}

fn is_protected(path: &'static str, draft: Draft) -> bool {
    passed_after_changing(path, draft).jobs() == ["tests"]
}

#[test]
fn work_that_fails_with_the_protected_files_put_back_is_a_named_risk() {
    let mut run = passed_after_changing("tests/old.rs", tested());
    run.judge("tests", finding(Verdict::RequestChanges, "1 failed", &[]));
    assert_eq!((run.card().reason, run.risks()), (CardReason::GatesPassed, RISK.into()));
    assert_eq!(&*run.card().risks[0].detail, "the gate `tests` passes only because of the changes to tests/old.rs");
    assert_eq!(run.approve(&[]), Err(RefusalKind::UnacceptedRisk));
    run.approve(&RISK).unwrap();
}

#[test]
fn work_that_still_passes_with_them_put_back_has_no_risk() {
    let mut run = passed_after_changing("tests/old.rs", tested());
    run.pass_all();
    assert_eq!((run.risks(), run.card().gates[0].experiments), (vec![], 1));
}

#[test]
fn a_check_that_could_not_run_is_a_risk_until_retry_has_run_it() {
    let mut run = passed_after_changing("tests/old.rs", tested());
    run.finish("tests", failed(FailureReason::SetupFailed));
    assert_eq!(run.risks(), RISK);
    run.steer(Verb::Retry, None).unwrap();
    run.assemble();
    run.pass_all();
    assert_eq!((run.risks(), run.card().rounds[0].risks.len()), (vec![], 1));
}

#[test]
fn a_round_that_was_cancelled_between_a_flaky_pass_and_its_check_has_the_risk() {
    let mut run = tested().with(|it| it.base_files.push("tests/old.rs")).start();
    run.write("a", &["tests/old.rs"]);
    run.assemble();
    [Verdict::RequestChanges, Verdict::Pass].into_iter().for_each(|it| run.judge("tests", finding(it, "", &[])));
    run.steer(Verb::Amend, None).unwrap();
    run.work_all();
    run.pass_all();
    assert_eq!((run.risks(), run.approve_round(1, &[])), (vec![], Err(RefusalKind::UnacceptedRisk)));
}

#[test]
fn a_test_that_the_work_itself_added_is_not_protected() {
    let mut run = plan("a, b after a").gates(&["tests"]).start();
    ["a", "b"].into_iter().for_each(|subtask| run.write(subtask, &["tests/new.rs"]));
    run.assemble();
    run.judge("tests", finding(Verdict::Pass, "", &[]));
    assert_eq!((run.risks(), run.card().gates[0].experiments), (vec![], 0));
}

#[test]
fn by_default_tests_ci_files_and_the_configuration_are_protected_and_other_code_is_not() {
    let protected = "tests/a.rs web/__tests__/a.js pkg/a_test.go test_a.py src/a.spec.ts src/ATest.java src/tests.rs \
                     conftest.py pytest.ini jest.config.js .github/workflows/ci.yml .gitlab-ci.yml reconvene.toml \
                     .npmrc .cargo/config.toml scripts/ci.sh";
    protected.split(' ').for_each(|path| assert!(is_protected(path, tested()), "{path}"));
    let free = "src/lib.rs src/latest.rs src/contest/a.py src/inspect.js package.json Makefile";
    free.split(' ').for_each(|path| assert!(!is_protected(path, tested()), "{path}"));
}

#[test]
fn by_default_the_files_that_a_gates_command_names_or_runs_are_protected() {
    let cases = [
        ("./check.sh", "check.sh"),
        ("make&&sh 'ci/run all.sh' >log", "ci/run all.sh"),
        ("cd web/ && node ./tools/verify.js", "web/tools/verify.js"),
        ("lint --config=/workspace/lint.yml", "lint.yml"),
        ("make -C lib check", "lib/Makefile"),
        ("npm test", "package.json"),
    ];
    for (command, path) in cases {
        let draft = || tested().with(|it| it.config.gates[0].command = Some(CommandLine::Shell(command.into())));
        assert!(is_protected(path, draft()) && !is_protected("other/check.sh", draft()), "{command}");
    }
}

#[test]
fn protect_replaces_the_defaults() {
    let only = |globs: &[&str]| tested().steering(|it| it.protect = Some(globs.iter().map(|&it| it.into()).collect()));
    assert!(is_protected("golden/deep/a.txt", only(&["./golden/"])) && is_protected("ui/a.snap", only(&["*.snap"])));
    assert!(!is_protected("tests/old.rs", only(&["golden"])) && !is_protected("check.sh", only(&[])));
}

#[test]
fn protected_files_are_checked_with_blame_turned_off() {
    assert!(is_protected("tests/old.rs", tested().steering(|it| it.blame = false)));
}
