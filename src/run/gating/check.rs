//! A check: one gate, run on one tree, for one reason. Every run of a gate is asked for and answered here.

use std::sync::Arc;

use crate::plan::GateKind;
use crate::run::step::Step;
use crate::run::{
    CommitId, EventKind, Experiment, Failure, FailureReason, GateNo, JobSpec, RaiErrorReason, RoundNo, Run, Test,
    TestReport, TreeId, Variation,
};
use crate::support::keyword::keywords;
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub gate: GateNo,
    pub round: RoundNo,
    pub base: CommitId,
    pub tree: TreeId,
    pub reason: CheckReason,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CheckReason {
    /// To judge the round.
    Round,
    /// To learn what the round's result means. The gate runs on this variation of the tree.
    Experiment(Variation),
    /// The tree is the approved round, carried onto a target that has moved, perhaps with the rest of its batch.
    Delivery,
    /// The tree is a part of a batch that has failed. Only the tests that failed are run.
    BatchSearch,
}

impl CheckReason {
    /// Its result stands for the gate's on that tree.
    pub fn is_verdict(&self) -> bool {
        matches!(self, Self::Round | Self::Delivery)
    }

    pub fn is_narrowed(&self) -> bool {
        matches!(self, Self::Experiment(Variation::Narrowed(_)) | Self::BatchSearch)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct GateResult {
    pub gate: GateNo,
    pub finding: Finding,
    /// It failed once and then passed on the same tree.
    pub flaky: bool,
    /// The further runs that the finding called for, oldest first.
    pub experiments: Vec<Experiment>,
}

impl GateResult {
    /// Whether running the gate again could add nothing.
    pub(crate) fn is_answered(&self) -> bool {
        self.finding.ground == Ground::Answer && self.experiments.iter().all(Experiment::has_answer)
    }
}

/// What one run of a gate found.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub verdict: Verdict,
    pub feedback: Text,
    /// None when there was no `TARGET_FILES` line.
    pub target_files: Option<Vec<Text>>,
    pub ground: Ground,
    /// None if the command gave no single results.
    pub tests: Option<Arc<TestReport>>,
    /// Of a failure that names no test: a hash of the exit status and the output, less durations, times and temporary paths.
    pub signature: Option<Text>,
}

impl Finding {
    pub fn new(verdict: Verdict, ground: Ground, feedback: Text) -> Self {
        Self { verdict, feedback, target_files: None, ground, tests: None, signature: None }
    }
}

keywords! {
    /// What a verdict rests on. Only an answer is kept for the next time that the tree comes up.
    pub enum Ground {
        Answer = "answer",
        Timeout = "timeout",
        /// It met the worker's limit on memory, processes or disk.
        Limit = "limit",
        /// The reviewer gave no verdict line, even when asked again.
        Unreadable = "unreadable",
        CouldNotRun = "could_not_run",
        /// Its workspace could not be set up, or its reviewer is not installed or not signed in.
        NotSetUp = "not_set_up",
    }
}

impl From<&Failure> for Finding {
    fn from(failure: &Failure) -> Self {
        let ground = if failure.reason == FailureReason::SetupFailed { Ground::NotSetUp } else { Ground::CouldNotRun };
        Self::new(Verdict::Error, ground, failure.evidence.error.clone())
    }
}

keywords! {
    pub enum Verdict {
        Pass = "pass",
        Advisory = "advisory",
        RequestChanges = "request-changes",
        Blocking = "blocking",
        Error = "error",
    }
}

impl Run {
    /// The result that this check looks further into, if it does.
    pub fn result_behind(&self, check: &Check) -> Option<&GateResult> {
        match check.reason {
            CheckReason::Round => None,
            CheckReason::Experiment(_) => self.rounds[check.round].result(check.gate),
            CheckReason::Delivery => self.state.approval()?.checks.iter().find(|first| first.gate == check.gate),
            CheckReason::BatchSearch => self.state.approval()?.batch()?.sought.as_ref(),
        }
    }

    /// The tests that this check is to report on.
    pub fn watched_by(&self, check: &Check) -> Vec<Test> {
        let report = self.result_behind(check).and_then(|result| result.finding.tests.as_ref());
        report.into_iter().flat_map(|report| report.to_watch()).cloned().collect()
    }
}

impl Step<'_> {
    pub(crate) fn request_check(&mut self, check: Check) {
        self.enqueue(JobSpec::Check(check));
    }

    pub(crate) fn check_finished(&mut self, check: &Check, mut finding: Finding) {
        if finding.ground == Ground::Unreadable {
            finding.verdict = Verdict::Error;
            if self.run.gate(check.gate).kind == GateKind::Rai {
                self.emit(EventKind::RaiError { reason: RaiErrorReason::Unparseable });
                finding.verdict = Verdict::Blocking;
            }
        }
        if finding.verdict == Verdict::RequestChanges && self.run.gate(check.gate).advisory {
            finding.verdict = Verdict::Advisory;
        }
        let result = GateResult { gate: check.gate, finding, flaky: false, experiments: Vec::new() };
        match &check.reason {
            CheckReason::Round => {
                self.record_result(check, result);
                self.advance_round(check.round);
            }
            CheckReason::Experiment(variation) => self.experiment_finished(check, variation, result.finding),
            CheckReason::Delivery | CheckReason::BatchSearch => self.delivery_checked(check, result),
        }
    }

    pub(crate) fn announce_result(&mut self, check: &Check, result: &GateResult) {
        let gate = self.run.gate(check.gate);
        self.emit(EventKind::GateCompleted {
            gate: gate.name.clone(),
            gate_kind: gate.kind,
            round: check.round,
            tree_hash: check.tree,
            verdict: result.finding.verdict,
            flaky: result.flaky,
        });
    }
}
