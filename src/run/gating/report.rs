//! What one run of a gate's command showed of single tests, beside what the base shows. Every list here is bounded.

use crate::run::{GateResult, Observation, Variation, Verdict};
use crate::support::keyword::keywords;
use crate::support::text::Text;

/// A report lists no more failures than this, and counts the rest.
pub const MOST_FAILURES: usize = 50;
/// Experiments look into this many failures that the base does not have.
pub const MOST_WATCHED: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestReport {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
    /// Those that the base does not have come first.
    pub failures: Vec<TestFailure>,
    /// Some of the tests that fail on the base and pass here.
    pub fixed: Vec<Test>,
    pub fixed_count: u32,
    /// Tests that ran on the base, and are skipped or missing here.
    pub dropped: Vec<Text>,
    /// Names that only the base has, where at least as many are new.
    pub renamed: Vec<Text>,
    /// For an experiment: what became of each test that it was to watch.
    pub watched: Vec<TestStatus>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub name: Text,
    /// None if it cannot be run by itself.
    pub selector: Option<Selector>,
}

/// What a runner needs to be told, to run one test.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    pub runner: Runner,
    /// Its file or module, for the runners that take one.
    pub scope: Text,
    /// Empty for all that are in the scope.
    pub name: Text,
}

keywords! {
    pub enum Runner {
        Pytest = "pytest",
        Cargo = "cargo",
        Go = "go",
        Node = "node",
        /// Vitest is told in the same way.
        Jest = "jest",
        /// The gate's own `rerun` command.
        Rerun = "rerun",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TestFailure {
    pub test: Test,
    pub message: Text,
    /// For a linter's finding: the file that it is in.
    pub file: Option<Text>,
    /// None where the base's results do not say.
    pub on_base: Option<TestStatus>,
    /// How often it has been seen to flake in this repository.
    pub flaked_before: u32,
}

keywords! {
    pub enum TestStatus {
        Absent = "absent",
        Skipped = "skipped",
        Passed = "passed",
        Failed = "failed",
    }
}

keywords! {
    pub enum FailureMark {
        /// The base does not have it.
        New = "new",
        /// The base has it too.
        Old = "old",
        /// It was gone when the whole command ran again on the same tree.
        Flaky = "flaky",
    }
}

impl TestFailure {
    pub fn fails_on_the_base(&self) -> bool {
        self.on_base == Some(TestStatus::Failed)
    }

    pub fn is_added(&self) -> bool {
        self.on_base == Some(TestStatus::Absent)
    }
}

impl TestReport {
    /// The tests that experiments watch: the first failures, in their order, and then those that were fixed.
    pub fn to_watch(&self) -> impl Iterator<Item = &Test> {
        let unexplained = self.failures.iter().take_while(|failure| !failure.fails_on_the_base());
        unexplained.take(MOST_WATCHED).map(|failure| &failure.test).chain(&self.fixed)
    }

    /// Each with its place among the tests that are watched.
    pub(crate) fn fixed_tests(&self) -> impl Iterator<Item = (usize, &Test)> {
        (self.to_watch().count() - self.fixed.len()..).zip(&self.fixed)
    }

    pub fn has_only_old_failures(&self) -> bool {
        !self.failures.is_empty() && self.failures.iter().all(TestFailure::fails_on_the_base)
    }
}

impl GateResult {
    /// With or without advice.
    pub(crate) fn has_passed(&self) -> bool {
        matches!(self.finding.verdict, Verdict::Pass | Verdict::Advisory)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.finding.verdict == Verdict::RequestChanges
    }

    pub(crate) fn names_failures(&self) -> bool {
        self.failures().next().is_some()
    }

    /// With all that experiments have added to what the base's results said.
    pub fn failures(&self) -> impl Iterator<Item = (&TestFailure, FailureMark)> + Clone {
        let failures = self.finding.tests.iter().flat_map(|report| &report.failures);
        failures.enumerate().map(|(place, failure)| (failure, self.mark(place, failure)))
    }

    /// The failures that the work must answer for: the new ones, and flaky tests that it added.
    pub(crate) fn faults(&self) -> impl Iterator<Item = (&TestFailure, FailureMark)> {
        self.failures().filter(|&(it, mark)| mark == FailureMark::New || mark == FailureMark::Flaky && it.is_added())
    }

    pub fn old_failures(&self) -> impl Iterator<Item = &TestFailure> + Clone {
        self.failures().filter(|&(_, mark)| mark == FailureMark::Old).map(|(failure, _)| failure)
    }

    fn mark(&self, place: usize, failure: &TestFailure) -> FailureMark {
        // The stored results may be out of date. Only a whole run says so, since a test may fail whenever it runs alone.
        let fails_there_now = place < MOST_WATCHED
            && self.experiment(&Variation::BASE).is_some_and(|base| base.status(place) == TestStatus::Failed);
        match self.observed(&Variation::Again) {
            Some(Observation::Passed) => FailureMark::Flaky,
            _ if failure.fails_on_the_base() => FailureMark::Old,
            Some(Observation::OnlyOldFailures) => FailureMark::Flaky,
            Some(_) if fails_there_now => FailureMark::Old,
            _ => FailureMark::New,
        }
    }

    /// A test has failed by itself on the base, of which the stored results say that it passes there.
    pub fn doubts_the_bases_results(&self) -> bool {
        let mut watched = self.failures().take(MOST_WATCHED).enumerate();
        watched.any(|(place, (it, _))| {
            it.on_base == Some(TestStatus::Passed) && self.was_on_the_base(place, TestStatus::Failed)
        })
    }

    /// Whether a watched test ended so when it was run on the base by itself.
    pub(crate) fn was_on_the_base(&self, place: usize, status: TestStatus) -> bool {
        self.experiment(&Variation::Narrowed(Vec::new())).is_some_and(|base| base.status(place) == status)
    }
}
