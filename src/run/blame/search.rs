//! Bisecting a failed round for the work that makes it fail.
//!
//! The search keeps no state. It is replayed from the stored experiments, and stops at the first that has not been run.

use std::collections::BTreeSet;

use crate::run::{GateResult, Observation, Round, SubtaskNo, Variation};

/// Each fault costs O(log n) gate runs. Work with more than this is better sent back whole.
pub(crate) const MAX_FAULTS: usize = 3;

/// Subtasks that changed something, in merge order, and with each all that it depends on.
type Subset = Vec<SubtaskNo>;

/// The work that fails on top of work that passes.
pub(crate) struct Fault {
    pub subtask: SubtaskNo,
    /// The earlier subtask without which it passes.
    pub partner: Option<SubtaskNo>,
}

impl Fault {
    pub fn suspects(&self) -> impl Iterator<Item = SubtaskNo> {
        self.partner.into_iter().chain([self.subtask])
    }
}

pub(crate) enum Unresolved {
    Needs(Vec<Subset>),
    BaseFails,
    CouldNotRun,
    Disagree,
    TooManyFaults,
}

/// The gate passes once the faults' subtasks and their dependents are left out.
pub(crate) fn faults(round: &Round, result: &GateResult) -> Result<Vec<Fault>, Unresolved> {
    let changed = round.included.iter().filter(|(_, work)| !work.files.is_empty());
    Search { round, result, whole: changed.map(|(subtask, _)| *subtask).collect() }.run()
}

pub(crate) fn next_subsets(round: &Round, result: &GateResult) -> Vec<Subset> {
    if let Err(Unresolved::Needs(subsets)) = faults(round, result) { subsets } else { Vec::new() }
}

struct Search<'a> {
    round: &'a Round,
    result: &'a GateResult,
    whole: Subset,
}

impl Search<'_> {
    fn run(&self) -> Result<Vec<Fault>, Unresolved> {
        if self.fail([Vec::new()])? == [true] {
            return Err(Unresolved::BaseFails);
        }
        // `failing` fails, and its first `cleared` subtasks pass.
        let (mut failing, mut cleared, mut faults) = (self.whole.clone(), 0, Vec::new());
        while faults.len() < MAX_FAULTS {
            cleared = self.first_to_fail(&BTreeSet::new(), &failing, cleared)?;
            let subtask = failing[cleared];
            let (own, built_on_it) = (self.with_dependencies(&[subtask]), self.with_dependents(subtask));
            let rest: Subset = failing.iter().copied().filter(|other| !built_on_it.contains(other)).collect();
            let [fails_alone, rest_fails] = self.fail([self.subset(&own), rest.clone()])?;
            let partner = if fails_alone { None } else { Some(self.partner(subtask, &own, &failing[..cleared])?) };
            faults.push(Fault { subtask, partner });
            if !rest_fails {
                return Ok(faults);
            }
            failing = rest;
        }
        Err(Unresolved::TooManyFaults)
    }

    /// The subtask passes with `own`, and fails once all of `earlier` is there too.
    fn partner(
        &self,
        subtask: SubtaskNo,
        own: &BTreeSet<SubtaskNo>,
        earlier: &[SubtaskNo],
    ) -> Result<SubtaskNo, Unresolved> {
        let others: Vec<_> = earlier.iter().copied().filter(|other| !own.contains(other)).collect();
        let partner = others[self.first_to_fail(own, &others, 0)?];
        let [pair_fails] = self.fail([self.subset(&self.with_dependencies(&[subtask, partner]))])?;
        if pair_fails { Ok(partner) } else { Err(Unresolved::Disagree) }
    }

    /// The place of the candidate with which `kept` starts to fail. It fails with all, and passes with the first `passing`.
    fn first_to_fail(
        &self,
        kept: &BTreeSet<SubtaskNo>,
        candidates: &[SubtaskNo],
        mut passing: usize,
    ) -> Result<usize, Unresolved> {
        let mut failing = candidates.len();
        while failing - passing > 1 {
            let half = passing.midpoint(failing);
            let [fails] = self.fail([self.subset(&kept.iter().chain(&candidates[..half]).copied().collect())])?;
            if fails { failing = half } else { passing = half }
        }
        Ok(passing)
    }

    /// Whether each subset fails the gate. Those that have not been tried are asked for together.
    fn fail<const N: usize>(&self, subsets: [Subset; N]) -> Result<[bool; N], Unresolved> {
        let (mut answers, mut untried) = ([true; N], Vec::new());
        for (answer, subset) in answers.iter_mut().zip(subsets).filter(|(_, subset)| *subset != self.whole) {
            match self.result.experiment(&Variation::Only(subset.clone())).and_then(|it| it.observed) {
                Some(Observation::CouldNotRun) => return Err(Unresolved::CouldNotRun),
                Some(observed) => *answer = observed != Observation::Passed,
                None => untried.push(subset),
            }
        }
        if untried.is_empty() { Ok(answers) } else { Err(Unresolved::Needs(untried)) }
    }

    fn subset(&self, wanted: &BTreeSet<SubtaskNo>) -> Subset {
        self.whole.iter().copied().filter(|subtask| wanted.contains(subtask)).collect()
    }

    fn with_dependencies(&self, subtasks: &[SubtaskNo]) -> BTreeSet<SubtaskNo> {
        let mut found: BTreeSet<_> = subtasks.iter().copied().collect();
        for (subtask, work) in self.round.included.iter().rev() {
            if found.contains(subtask) {
                found.extend(&work.depends_on);
            }
        }
        found
    }

    fn with_dependents(&self, subtask: SubtaskNo) -> BTreeSet<SubtaskNo> {
        let mut found = BTreeSet::from([subtask]);
        for (other, work) in self.round.included.iter() {
            if work.depends_on.iter().any(|dependency| found.contains(dependency)) {
                found.insert(*other);
            }
        }
        found
    }
}
