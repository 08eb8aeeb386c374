//! What a worker reports of a gate with single results, on the model. The comparison with the base is the real one.

use std::sync::Arc;

use reconvene::run::*;
use reconvene::suite::{Case, CaseKind, Results, compare};

use super::fixtures::finding;

/// Each test that a tree has, with how it ends and its message.
pub type Tests = Vec<(String, TestStatus, String)>;

fn results(tests: Tests) -> Results {
    let mut results = Results::default();
    for (name, status, message) in tests.into_iter().filter(|(_, status, _)| *status != TestStatus::Absent) {
        // A test with this name cannot be run by itself.
        let case = Case::new(CaseKind::Test, status, &message);
        results.add(&name, if name == "whole" { case } else { case.run_by(Runner::Rerun, "", &name) });
    }
    results
}

pub fn tested(run: &Run, check: &Check, mut here: Tests, base: Tests) -> Finding {
    let watch = run.watched_by(check);
    if check.reason.is_narrowed() {
        here.retain(|(name, ..)| watch.iter().any(|test| *test.name == **name && test.selector.is_some()));
    }
    let has_passed = here.iter().all(|(_, status, _)| *status != TestStatus::Failed);
    let report = compare(&results(here), has_passed, Some(&results(base)), &watch);
    let verdict = if has_passed { Verdict::Pass } else { Verdict::RequestChanges };
    Finding { tests: Some(Arc::new(report)), ..finding(verdict, "", &[]) }
}
