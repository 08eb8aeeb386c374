//! A tree's results beside the base's, as the bounded report that a run keeps.

use std::collections::{BTreeSet, HashMap};

use super::{Case, CaseKind, Results};
use crate::run::{MOST_FAILURES, MOST_WATCHED, Test, TestFailure, TestReport, TestStatus};
use crate::support::text::Text;

const MOST_FIXED: usize = 8;
const MOST_NAMES: usize = 200;
/// For the failures that are not watched.
const SHORT_MESSAGE: usize = 400;

/// `watch` are the tests that an experiment is about. A command that has passed lists no failure.
pub fn compare(here: &Results, has_passed: bool, base: Option<&Results>, watch: &[Test]) -> TestReport {
    let count = |status| here.cases.values().filter(|case| case.status == status).count() as u32;
    let status = |name: &Text| match (here.status(name), base.and_then(|base| base.cases.get(name))) {
        // A group that loads is not listed.
        (TestStatus::Absent, Some(Case { kind: CaseKind::Group, .. })) => TestStatus::Passed,
        (status, _) => status,
    };
    let mut report = TestReport {
        passed: count(TestStatus::Passed),
        failed: count(TestStatus::Failed),
        skipped: count(TestStatus::Skipped),
        failures: if has_passed { Vec::new() } else { failures(here, base) },
        watched: watch.iter().map(|test| status(&test.name)).collect(),
        ..TestReport::default()
    };
    let Some(base) = base else { return report };
    let fixed = base.cases.iter().filter(|(name, case)| case.has_failed() && status(name) == TestStatus::Passed);
    let fixed: Vec<_> = fixed.map(|(name, _)| test(name, here.cases.get(name))).collect();
    report.fixed_count = fixed.len() as u32;
    report.fixed = spread(fixed, |test| test).into_iter().take(MOST_FIXED).collect();
    // After a new failure many runners stop, and what is missing then was not dropped.
    if has_passed || report.has_only_old_failures() {
        (report.dropped, report.renamed) = lost_names(here, base);
    }
    report
}

fn test(name: &Text, case: Option<&Case>) -> Test {
    Test { name: name.clone(), selector: case.and_then(|case| case.selector.clone()) }
}

fn failures(here: &Results, base: Option<&Results>) -> Vec<TestFailure> {
    let lists_all = base.is_some_and(|it| !it.has_gaps && it.cases.values().all(|case| case.kind != CaseKind::Group));
    let failure = |(name, case): (&Text, &Case)| TestFailure {
        test: test(name, Some(case)),
        message: case.message.clone(),
        file: case.file.clone(),
        on_base: base.map(|base| base.status(name)).filter(|&status| {
            status != TestStatus::Absent || lists_all && matches!(case.kind, CaseKind::Test | CaseKind::Subtest)
        }),
        flaked_before: 0,
    };
    let failed = here.cases.iter().filter(|(_, case)| case.has_failed()).map(failure);
    let (mut old, new): (Vec<_>, Vec<_>) = failed.partition(TestFailure::fails_on_the_base);
    // They are then not why the command fails, and must not excuse what is.
    old.retain(|_| base.is_some_and(|base| !base.are_of_a_pass));
    let mut listed: Vec<_> = spread(new, |failure| &failure.test).into_iter().chain(old).take(MOST_FAILURES).collect();
    listed.iter_mut().skip(MOST_WATCHED).for_each(|failure| failure.message = failure.message.shortened(SHORT_MESSAGE));
    listed
}

/// One from each file in turn, so that one fault's many failures do not hide another's few.
fn spread<T>(items: Vec<T>, test: impl Fn(&T) -> &Test) -> Vec<T> {
    let mut seen = HashMap::<String, usize>::new();
    let mut rank = |item: &T| {
        let name = &test(item).name;
        let so_far = seen.entry(name.rsplit_once("::").map_or(&**name, |(group, _)| group).to_owned()).or_default();
        *so_far += 1;
        *so_far
    };
    let mut ranked: Vec<_> = items.into_iter().map(|item| (rank(&item), item)).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}

/// The tests that were dropped, and the names that may only have changed.
fn lost_names(here: &Results, base: &Results) -> (Vec<Text>, Vec<Text>) {
    let is_skipped = |name: &Text| here.status(name) == TestStatus::Skipped;
    let skipped = base.cases.iter().filter(|(name, case)| case.status >= TestStatus::Passed && is_skipped(name));
    let mut dropped: Vec<_> = skipped.map(|(name, _)| name.clone()).collect();
    let mut vanished = &stems(base, TestStatus::Passed) - &stems(here, TestStatus::Skipped);
    vanished.retain(|_| !here.has_gaps);
    let appeared = &stems(here, TestStatus::Passed) - &stems(base, TestStatus::Skipped);
    let mut renamed: Vec<_> = vanished.iter().map(|&stem| Text::from(stem)).collect();
    if vanished.len() > appeared.len() {
        dropped.append(&mut renamed);
    }
    dropped.truncate(MOST_NAMES);
    renamed.truncate(MOST_NAMES);
    (dropped, renamed)
}

/// The names, without their parameters, of the tests whose status is at least `least`.
fn stems(results: &Results, least: TestStatus) -> BTreeSet<&str> {
    let cases = results.cases.iter().filter(|(_, case)| case.status >= least);
    cases.filter_map(|(name, case)| stem(name, case.kind)).collect()
}

fn stem(name: &str, kind: CaseKind) -> Option<&str> {
    // A file's own name may hold a bracket, as in `[id].test.js`.
    let own = name.find("::").unwrap_or_default();
    let parameters = match kind {
        CaseKind::Group | CaseKind::Lint => return None,
        CaseKind::Subtest => name[own..].find('/'),
        CaseKind::Test => name[own..].find('[').filter(|&at| at > 2 && (name.ends_with(']') || name.contains('…'))),
    };
    Some(parameters.map_or(name, |at| name[..own + at].trim_end()))
}
