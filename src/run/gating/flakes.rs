//! A gate's second run on one tree, which alone shows that it is flaky.

use std::sync::Arc;

use crate::run::step::Step;
use crate::run::{
    FailureMark, Finding, GateResult, Notice, NoticeKind, Observation, TestFailure, TestReport, Variation,
};
use crate::support::text::count;

/// One bad moment can fail many tests, and a run keeps few notices.
const MOST_NOTICES_FOR_A_GATE: usize = 5;

impl Step<'_> {
    /// `result` already holds the experiment that gave `second`.
    pub(crate) fn take_second_run(&mut self, result: &mut GateResult, second: Finding) {
        match result.observed(&Variation::Again) {
            Some(Observation::Passed) => {
                result.flaky = true;
                if result.faults().next().is_none() {
                    let failures = result.failures().map(|(failure, _)| failure.clone()).collect();
                    let report = second.tests.map(Arc::unwrap_or_clone);
                    let tests = report.map(|report| Arc::new(TestReport { failures, watched: Vec::new(), ..report }));
                    result.finding = Finding { tests, ..second };
                }
            }
            Some(Observation::OnlyOldFailures) => {
                // The first run had a new failure, so it could not tell what was dropped.
                if let Some((first, whole)) = result.finding.tests.as_mut().zip(second.tests) {
                    let (first, whole) = (Arc::make_mut(first), Arc::unwrap_or_clone(whole));
                    (first.dropped, first.renamed) = (whole.dropped, whole.renamed);
                }
            }
            _ => {}
        }
        let flaky = result.failures().filter(|&(failure, mark)| mark == FailureMark::Flaky && !failure.is_added());
        for (failure, _) in flaky.take(MOST_NOTICES_FOR_A_GATE) {
            self.add_notice(flaky_test(failure));
        }
    }
}

fn flaky_test(TestFailure { test, flaked_before, .. }: &TestFailure) -> Notice {
    let before = match flaked_before {
        0 => "It has not flaked before".to_owned(),
        &times => format!("It has flaked {} before", count(times as usize, "time")),
    };
    let detail = format!("The test `{}` failed, and then passed on the same tree. {before}.", test.name);
    Notice { kind: NoticeKind::FlakyTest, subject: test.name.clone(), detail: detail.into() }
}
