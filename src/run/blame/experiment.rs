//! Running a `build-test` gate again on a variation of its round, to learn what its result means.

use crate::run::step::Step;
use crate::run::{
    Check, CheckReason, EventKind, Finding, GateResult, Ground, JobSpec, RoundNo, Run, SubtaskNo, TestStatus, Verdict,
};
use crate::support::keyword::keywords;
use crate::support::text::Text;

/// For one gate. More would only keep other runs' gates waiting.
const MOST_AT_ONCE: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Experiment {
    pub variation: Variation,
    /// None while it runs, or if its round was cancelled first.
    pub observed: Option<Observation>,
    /// These three are from its finding.
    pub watched: Vec<TestStatus>,
    pub dropped: Vec<Text>,
    pub signature: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Variation {
    /// The same tree.
    Again,
    /// The base and the work of these subtasks, in merge order. With none, the base alone.
    Only(Vec<SubtaskNo>),
    /// The same, running only the tests that are watched.
    Narrowed(Vec<SubtaskNo>),
    /// The tree with the base's protected files put back.
    Restored,
}

keywords! {
    pub enum ExperimentKind {
        Again = "again",
        Base = "base",
        Subset = "subset",
        /// A subset, on which only the tests in question ran.
        Narrowed = "narrowed",
        Restored = "protected_files_restored",
    }
}

keywords! {
    pub enum Observation {
        Passed = "passed",
        Failed = "failed",
        /// It failed, and each failure that it names is the base's too.
        OnlyOldFailures = "only_old_failures",
        TimedOut = "timed_out",
        MetLimit = "met_limit",
        CouldNotRun = "could_not_run",
    }
}

impl Variation {
    pub const BASE: Self = Self::Only(Vec::new());

    pub fn kind(&self) -> ExperimentKind {
        match self {
            Self::Again => ExperimentKind::Again,
            Self::Only(subtasks) if subtasks.is_empty() => ExperimentKind::Base,
            Self::Only(_) => ExperimentKind::Subset,
            Self::Narrowed(_) => ExperimentKind::Narrowed,
            Self::Restored => ExperimentKind::Restored,
        }
    }

    /// The work that it picks out, if it picks out any.
    pub fn subtasks(&self) -> &[SubtaskNo] {
        if let Self::Only(subtasks) | Self::Narrowed(subtasks) = self { subtasks } else { &[] }
    }
}

impl Observation {
    pub fn of(finding: &Finding) -> Self {
        let is_old = finding.tests.as_ref().is_some_and(|report| report.has_only_old_failures());
        match (finding.ground, finding.verdict) {
            (Ground::Answer, Verdict::Pass) => Self::Passed,
            (Ground::Answer, _) if is_old => Self::OnlyOldFailures,
            (Ground::Answer, _) => Self::Failed,
            (Ground::Timeout, _) => Self::TimedOut,
            (Ground::Limit, _) => Self::MetLimit,
            (Ground::Unreadable | Ground::CouldNotRun | Ground::NotSetUp, _) => Self::CouldNotRun,
        }
    }

    /// Whether the work that was in it added no failure.
    pub fn is_clean(self) -> bool {
        matches!(self, Self::Passed | Self::OnlyOldFailures)
    }
}

impl Experiment {
    pub(crate) fn new(variation: Variation) -> Self {
        Self { variation, observed: None, watched: Vec::new(), dropped: Vec::new(), signature: None }
    }

    pub(crate) fn finished(variation: Variation, finding: &Finding) -> Self {
        let report = finding.tests.as_ref();
        Self {
            observed: Some(Observation::of(finding)),
            watched: report.map(|report| report.watched.clone()).unwrap_or_default(),
            dropped: report.filter(|_| variation == Variation::Restored).map_or(Vec::new(), |it| it.dropped.clone()),
            signature: finding.signature.clone(),
            variation,
        }
    }

    /// Only an answer is kept for the next time that the tree comes up.
    pub(crate) fn has_answer(&self) -> bool {
        self.observed.is_some_and(|observed| observed.is_clean() || observed == Observation::Failed)
    }

    /// Of the watched test at this place.
    pub(crate) fn status(&self, place: usize) -> TestStatus {
        self.watched.get(place).copied().unwrap_or(TestStatus::Absent)
    }
}

impl GateResult {
    pub fn experiment(&self, variation: &Variation) -> Option<&Experiment> {
        self.experiments.iter().find(|experiment| experiment.variation == *variation)
    }

    pub(crate) fn observed(&self, variation: &Variation) -> Option<Observation> {
        self.experiment(variation)?.observed
    }

    pub(crate) fn awaits_experiments(&self) -> bool {
        self.experiments.iter().any(|experiment| experiment.observed.is_none())
    }
}

impl Step<'_> {
    /// Starts, side by side, the experiments that the result calls for now, and cancels those that can tell no more.
    pub(crate) fn adjust_experiments(&mut self, check: &Check, result: &mut GateResult) {
        let wanted = self.run.wanted_experiments(check.round, result);
        let to_run = |variation| Check { reason: CheckReason::Experiment(variation), ..*check };
        let is_needless = |it: &mut Experiment| it.observed.is_none() && !wanted.contains(&it.variation);
        for needless in result.experiments.extract_if(.., is_needless) {
            let spec = JobSpec::Check(to_run(needless.variation));
            let jobs = self.run.jobs.ids_where(|job| job.is_open() && *job.spec == spec);
            jobs.into_iter().for_each(|job| self.close(job));
        }
        for variation in wanted {
            let running = result.experiments.iter().filter(|experiment| experiment.observed.is_none()).count();
            if running < MOST_AT_ONCE && result.experiment(&variation).is_none() {
                result.experiments.push(Experiment::new(variation.clone()));
                self.request_check(to_run(variation));
            }
        }
    }

    pub(crate) fn experiment_finished(&mut self, check: &Check, variation: &Variation, finding: Finding) {
        self.emit(EventKind::ExperimentCompleted {
            gate: self.run.gate(check.gate).name.clone(),
            round: check.round,
            experiment: variation.kind(),
            subtask_ids: self.run.subtask_ids(variation.subtasks()),
            observed: Observation::of(&finding),
        });
        let finished = Experiment::finished(variation.clone(), &finding);
        let round = &mut self.run.rounds[check.round];
        let Some(mut result) = round.result(check.gate).cloned() else {
            let early = round.early_experiments.iter_mut().filter(|(gate, _)| *gate == check.gate);
            return early.for_each(|(_, experiment)| *experiment = finished.clone());
        };
        let was_announced = result.is_final();
        let tried = result.experiments.iter_mut().filter(|experiment| experiment.variation == *variation);
        tried.for_each(|experiment| *experiment = finished.clone());
        if *variation == Variation::Again {
            self.take_second_run(&mut result, finding);
        }
        self.follow_up(check, result, was_announced);
        self.advance_round(check.round);
    }
}

impl Run {
    /// Those that are under way are among them for as long as they are needed.
    fn wanted_experiments(&self, round: RoundNo, result: &GateResult) -> Vec<Variation> {
        let mut wanted = self.needed_for_blame(round, result);
        wanted.extend(self.calls_for_restoring(round, result).then_some(Variation::Restored));
        wanted.retain(|variation| result.observed(variation).is_none());
        wanted
    }
}
