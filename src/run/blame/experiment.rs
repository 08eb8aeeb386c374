//! Running a `build-test` gate again on a variation of its round, to learn what its result means.

use super::search;
use crate::run::step::Step;
use crate::run::{Check, CheckReason, EventKind, Finding, GateResult, Ground, Round, Run, SubtaskNo, Verdict};
use crate::support::keyword::keywords;

#[derive(Clone, Debug, PartialEq)]
pub struct Experiment {
    pub variation: Variation,
    /// None while it runs, or if its round was cancelled first.
    pub observed: Option<Observation>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Variation {
    /// The same tree.
    Again,
    /// The base and the work of these subtasks, in merge order. With none, the base alone.
    Only(Vec<SubtaskNo>),
    /// The tree with the base's protected files put back.
    Restored,
}

keywords! {
    pub enum ExperimentKind {
        Again = "again",
        Base = "base",
        Subset = "subset",
        Restored = "protected_files_restored",
    }
}

keywords! {
    pub enum Observation {
        Passed = "passed",
        Failed = "failed",
        TimedOut = "timed_out",
        MetLimit = "met_limit",
        CouldNotRun = "could_not_run",
    }
}

impl Variation {
    pub fn kind(&self) -> ExperimentKind {
        match self {
            Self::Again => ExperimentKind::Again,
            Self::Only(subtasks) if subtasks.is_empty() => ExperimentKind::Base,
            Self::Only(_) => ExperimentKind::Subset,
            Self::Restored => ExperimentKind::Restored,
        }
    }

    /// The work that it picks out, if it picks out any.
    pub fn subtasks(&self) -> &[SubtaskNo] {
        if let Self::Only(subtasks) = self { subtasks } else { &[] }
    }
}

impl Observation {
    fn of(finding: &Finding) -> Self {
        match (finding.ground, finding.verdict) {
            (Ground::Answer, Verdict::Pass) => Self::Passed,
            (Ground::Answer, _) => Self::Failed,
            (Ground::Timeout, _) => Self::TimedOut,
            (Ground::Limit, _) => Self::MetLimit,
            (Ground::Unreadable | Ground::CouldNotRun | Ground::NotSetUp, _) => Self::CouldNotRun,
        }
    }
}

impl Experiment {
    /// Only an answer is kept for the next time that the tree comes up.
    pub(crate) fn has_answer(&self) -> bool {
        matches!(self.observed, Some(Observation::Passed | Observation::Failed))
    }
}

impl GateResult {
    pub fn experiment(&self, variation: &Variation) -> Option<&Experiment> {
        self.experiments.iter().find(|experiment| experiment.variation == *variation)
    }

    pub(crate) fn awaits_experiments(&self) -> bool {
        self.experiments.iter().any(|experiment| experiment.observed.is_none())
    }
}

impl Step<'_> {
    /// Starts, side by side, the experiments that the gate's result calls for next.
    pub(crate) fn start_experiments(&mut self, check: &Check, result: &mut GateResult) {
        for variation in self.run.next_experiments(&self.run.rounds[check.round], result) {
            result.experiments.push(Experiment { variation: variation.clone(), observed: None });
            self.request_check(Check { reason: CheckReason::Experiment(variation), ..*check });
        }
    }

    pub(crate) fn experiment_finished(&mut self, check: &Check, variation: &Variation, finding: Finding) {
        let observed = Observation::of(&finding);
        self.emit(EventKind::ExperimentCompleted {
            gate: self.run.gate(check.gate).name.clone(),
            round: check.round,
            experiment: variation.kind(),
            subtask_ids: self.run.subtask_ids(variation.subtasks()),
            observed,
        });
        let mut results = self.run.rounds[check.round].results.clone();
        for result in results.iter_mut().filter(|result| result.gate == check.gate) {
            let tried = result.experiments.iter_mut().filter(|experiment| experiment.variation == *variation);
            tried.for_each(|experiment| experiment.observed = Some(observed));
            if *variation == Variation::Again {
                if observed == Observation::Passed {
                    result.finding = finding.clone();
                    result.flaky = true;
                }
                self.announce_result(check, result);
            }
            self.start_experiments(check, result);
        }
        self.run.rounds[check.round].results = results;
        self.conclude_round(check.round);
    }
}

impl Run {
    fn next_experiments(&self, round: &Round, result: &GateResult) -> Vec<Variation> {
        if result.awaits_experiments() {
            return Vec::new();
        }
        let mut wanted = Vec::new();
        if self.calls_for_blame(round, result) {
            wanted.push(Variation::Again);
            wanted.extend(search::next_subsets(round, result).into_iter().map(Variation::Only));
        } else if self.calls_for_restoring(round, result) {
            wanted.push(Variation::Restored);
        }
        wanted.retain(|variation| result.experiment(variation).is_none());
        wanted
    }
}
