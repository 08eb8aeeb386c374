//! What an approval must accept by name.

use super::*;

fn red(files: &[&str]) -> Finding {
    finding(Verdict::Blocking, "A key is in the source.", files)
}

/// A person sends `file` back, and the next round passes.
fn pass_after_changing(run: &mut Scene, file: &str) {
    run.request_changes(&[file]);
    run.work_all();
    run.pass_all();
}

#[test]
fn each_of_the_cards_risks_must_be_accepted() {
    let mut run = plan("a, b").gates(&["safety"]).start();
    run.fail_turns("b", 3);
    run.work_all();
    run.finish("safety", failed(FailureReason::Timeout));
    run.signal(signal(Source::Rai, Severity::Blocking, "A key.")).unwrap();
    run.signal(signal(Source::Step, Severity::Blocking, "A freeze.")).unwrap();
    let risks = [RiskKind::RaiRed, RiskKind::SafetyUnchecked, RiskKind::BlockingFeedback, RiskKind::MissingSubtasks];
    assert_eq!(run.risks(), risks);
    for left_out in risks {
        let others: Vec<_> = risks.into_iter().filter(|&risk| risk != left_out).collect();
        assert_eq!(run.approve(&others), Err(RefusalKind::UnacceptedRisk));
    }
    assert_eq!(run.approve(&risks), Ok(Answer::Done));
}

#[test]
fn a_red_stays_a_risk_until_the_files_that_it_named_change() {
    let mut run = plan("a, b").gates(&["safety"]).at_gates();
    run.conclude("safety", red(&["src/a.rs"]));
    assert_eq!(&*run.card().risks[0].detail, "`safety` in round 1: A key is in the source.");
    pass_after_changing(&mut run, "src/b.rs");
    assert_eq!((run.card().reason, run.risks()), (CardReason::GatesPassed, vec![RiskKind::RaiRed]));
    pass_after_changing(&mut run, "src/a.rs");
    assert_eq!(run.risks(), []);
}

#[test]
fn a_red_that_named_no_file_stays_a_risk_for_good() {
    let mut run = plan("a").gates(&["safety"]).at_gates();
    run.conclude("safety", red(&[]));
    pass_after_changing(&mut run, "src/a.rs");
    assert_eq!(run.risks(), [RiskKind::RaiRed]);
}

#[test]
fn a_red_stays_a_risk_when_a_steer_cancels_its_round() {
    let mut run = plan("a, b").gates(&["tests", "safety"]).at_gates();
    run.judge("safety", red(&["src/a.rs"]));
    run.steer(Verb::Amend, Some("b")).unwrap();
    run.work_all();
    run.pass_all();
    assert_eq!(run.risks(), [RiskKind::RaiRed]);
}

#[test]
fn a_red_is_lifted_when_a_dependent_rewrites_the_file() {
    let mut run = plan("a, b after a").gates(&["safety"]).at_gates();
    run.conclude("safety", red(&["src/a.rs"]));
    run.request_changes(&["src/b.rs"]);
    run.write("b", &["src/a.rs"]);
    run.assemble();
    run.pass_all();
    assert_eq!(run.risks(), []);
}

#[test]
fn an_earlier_round_has_a_later_red_only_if_it_holds_the_file_that_was_named() {
    for (files, answer) in [
        (&[][..], Ok(Answer::Done)),
        (&["src/a.rs"], Ok(Answer::Done)),
        (&["src/b.rs"], Err(RefusalKind::UnacceptedRisk)),
    ] {
        let mut run = plan("a, b").gates(&["safety"]).at_card();
        run.request_changes(&["src/a.rs"]);
        run.work_all();
        run.conclude("safety", red(files));
        assert_eq!(run.approve_round(1, &[]), answer);
    }
}

#[test]
fn other_blocking_feedback_is_a_risk_until_a_person_has_had_the_tree_changed() {
    let mut run = plan("a").at_card();
    run.signal(signal(Source::Step, Severity::Blocking, "A freeze.")).unwrap();
    run.request_changes(&[]);
    run.write("a", &[]);
    run.assemble();
    assert_eq!(run.risks(), [RiskKind::BlockingFeedback]);
    pass_after_changing(&mut run, "src/a.rs");
    assert_eq!(run.risks(), []);
}

#[test]
fn a_red_holds_while_a_dependent_puts_the_same_contents_over_a_revised_file() {
    let mut run = plan("a, b after a").gates(&["safety"]).start();
    let with_the_key = |git: &mut crate::pure::world::git::Git, tree| git.write(tree, "src/a.rs", 1_000);
    run.work("a");
    run.edit("b", with_the_key);
    run.assemble();
    run.conclude("safety", red(&["src/a.rs"]));
    run.request_changes(&["src/a.rs"]);
    run.write("a", &["src/a.rs", "src/more.rs"]);
    run.edit("b", with_the_key);
    run.assemble();
    run.pass_all();
    assert_eq!(run.risks(), [RiskKind::RaiRed]);
}
