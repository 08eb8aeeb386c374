//! Searching a round for the work with which something shows, such as a failure.
//!
//! The search keeps no state. It is replayed from the stored experiments, and stops at the first that have not been run.

use std::collections::BTreeSet;

use crate::run::{Round, SubtaskNo};

/// Each fault costs O(log n) runs. Work with more than this behind one failure is better sent back whole.
pub(crate) const MAX_FAULTS: usize = 3;

/// Subtasks that changed something, in merge order, and with each all that it depends on.
pub(crate) type Subset = Vec<SubtaskNo>;

/// The work that fails on top of work that passes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Fault {
    pub subtask: SubtaskNo,
    /// The earlier subtask without which it passes.
    pub partner: Option<SubtaskNo>,
}

pub(crate) enum Unresolved {
    Needs(Vec<Subset>),
    Doubt(Doubt),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Doubt {
    BaseFails,
    CouldNotRun,
    Disagree,
    TooManyFaults,
}

/// Whether a subset fails. None if it has not been tried.
pub(crate) type Look<'a> = &'a dyn Fn(&Subset) -> Result<Option<bool>, Doubt>;

pub(crate) struct Search<'a> {
    round: &'a Round,
    /// It is known to fail.
    whole: Subset,
    look: Look<'a>,
    /// Each step cuts the candidates into this many parts, and tries the cuts side by side.
    parts: usize,
}

impl From<Doubt> for Unresolved {
    fn from(doubt: Doubt) -> Self {
        Self::Doubt(doubt)
    }
}

impl Round {
    /// The subtasks that changed something, in merge order.
    pub fn changed(&self) -> Vec<SubtaskNo> {
        self.included.iter().filter(|(_, work)| !work.files.is_empty()).map(|(subtask, _)| *subtask).collect()
    }
}

impl<'a> Search<'a> {
    pub fn new(round: &'a Round, look: Look<'a>, parts: usize) -> Self {
        Self { round, whole: round.changed(), look, parts }
    }

    /// It passes once the faults' subtasks and their dependents are left out. The `likely` are tried first.
    pub fn faults(&self, likely: &[SubtaskNo]) -> Result<Vec<Fault>, Unresolved> {
        if let Some(subtask) = self.confirmed(likely)? {
            return Ok(vec![Fault { subtask, partner: None }]);
        }
        // `failing` fails, and its first `cleared` subtasks pass.
        let (mut failing, mut cleared, mut faults) = (self.whole.clone(), 0, Vec::new());
        while faults.len() < MAX_FAULTS {
            cleared = self.first_to_fail(&BTreeSet::new(), &failing, cleared)?;
            let subtask = *failing.get(cleared).ok_or(Doubt::BaseFails)?;
            let (own, rest) = (self.with_dependencies(&[subtask]), self.without(subtask, &failing));
            let before = failing[..cleared].to_vec();
            // The work before it has been tried already, unless that is the base alone.
            let [fails_before, fails_alone, rest_fails] = self.fail([before, self.subset(&own), rest.clone()])?;
            if fails_before {
                return Err(Doubt::BaseFails.into());
            }
            let partner = if fails_alone { None } else { Some(self.partner(subtask, &own, &failing[..cleared])?) };
            faults.push(Fault { subtask, partner });
            if !rest_fails {
                return Ok(faults);
            }
            failing = rest;
        }
        Err(Doubt::TooManyFaults.into())
    }

    /// Whether these faults would make the subset fail.
    pub fn predicts(faults: &[Fault], subset: &[SubtaskNo]) -> bool {
        faults
            .iter()
            .any(|fault| subset.contains(&fault.subtask) && fault.partner.is_none_or(|it| subset.contains(&it)))
    }

    /// The one of them that fails by itself, while all the rest passes.
    fn confirmed(&self, likely: &[SubtaskNo]) -> Result<Option<SubtaskNo>, Unresolved> {
        let mut untried = Vec::new();
        for &suspect in likely.iter().filter(|suspect| self.whole.contains(suspect)) {
            let (own, rest) = (self.subset(&self.with_dependencies(&[suspect])), self.without(suspect, &self.whole));
            match (self.fails(&own)?, self.fails(&rest)?) {
                (Some(true), Some(false)) => return Ok(Some(suspect)),
                (Some(false), _) | (_, Some(true)) => {}
                (alone, others) => untried.extend([(alone, own), (others, rest)]),
            }
        }
        let untried: Vec<_> = untried.into_iter().filter(|(seen, _)| seen.is_none()).map(|(_, it)| it).collect();
        if untried.is_empty() { Ok(None) } else { Err(Unresolved::Needs(untried)) }
    }

    /// The subtask passes with `own`, and fails once all of `earlier` is there too.
    fn partner(
        &self,
        subtask: SubtaskNo,
        own: &BTreeSet<SubtaskNo>,
        earlier: &[SubtaskNo],
    ) -> Result<SubtaskNo, Unresolved> {
        let others: Vec<_> = earlier.iter().copied().filter(|other| !own.contains(other)).collect();
        let partner = *others.get(self.first_to_fail(own, &others, 0)?).ok_or(Doubt::Disagree)?;
        let [pair_fails] = self.fail([self.subset(&self.with_dependencies(&[subtask, partner]))])?;
        if pair_fails { Ok(partner) } else { Err(Doubt::Disagree.into()) }
    }

    /// The place of the candidate with which `kept` starts to fail. It fails with all, and passes with the first `passing`.
    fn first_to_fail(
        &self,
        kept: &BTreeSet<SubtaskNo>,
        candidates: &[SubtaskNo],
        mut passing: usize,
    ) -> Result<usize, Unresolved> {
        let mut failing = candidates.len();
        while failing > passing + 1 {
            let (start, span) = (passing, failing - passing);
            let parts = span.min(self.parts);
            let mut untried = Vec::new();
            for cut in (1..parts).map(|part| start + span * part / parts) {
                let subset = self.subset(&kept.iter().chain(&candidates[..cut]).copied().collect());
                match self.fails(&subset)? {
                    None => untried.push((cut, subset)),
                    Some(false) => (passing, untried) = (cut, Vec::new()),
                    Some(true) => {
                        failing = cut;
                        break;
                    }
                }
            }
            if !untried.is_empty() {
                // With one free slot they run in this order, and each answer cancels the cuts beyond it.
                untried.sort_by_key(|(cut, _)| cut.abs_diff(passing.midpoint(failing)));
                return Err(Unresolved::Needs(untried.into_iter().map(|(_, subset)| subset).collect()));
            }
        }
        Ok(passing)
    }

    fn fails(&self, subset: &Subset) -> Result<Option<bool>, Doubt> {
        if *subset == self.whole { Ok(Some(true)) } else { (self.look)(subset) }
    }

    /// Whether each subset fails. Those that have not been tried are asked for together.
    fn fail<const N: usize>(&self, subsets: [Subset; N]) -> Result<[bool; N], Unresolved> {
        let (mut answers, mut untried) = ([true; N], Vec::new());
        for (answer, subset) in answers.iter_mut().zip(subsets) {
            match self.fails(&subset)? {
                Some(fails) => *answer = fails,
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

    /// `subset`, less the subtask and all that is built on it.
    fn without(&self, subtask: SubtaskNo, subset: &[SubtaskNo]) -> Subset {
        let mut left_out = BTreeSet::from([subtask]);
        for (other, work) in self.round.included.iter() {
            if work.depends_on.iter().any(|dependency| left_out.contains(dependency)) {
                left_out.insert(*other);
            }
        }
        subset.iter().copied().filter(|other| !left_out.contains(other)).collect()
    }
}
