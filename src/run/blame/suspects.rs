//! From what the experiments found to who is sent back, and the evidence in words.

use std::collections::BTreeSet;

use super::search::{self, Fault, MAX_FAULTS, Unresolved};
use crate::plan::GateKind;
use crate::run::gating::protect::is_test;
use crate::run::{GateNo, GateResult, Round, RoundNo, Run, SubtaskNo, Verdict, match_hints};
use crate::support::text::{Text, list};

pub(crate) struct Blame {
    /// Empty when the experiments do not narrow the scope.
    pub implicated: Vec<SubtaskNo>,
    pub evidence: Text,
}

impl Run {
    /// A `build-test` gate has failed with no usable hint.
    pub(crate) fn calls_for_blame(&self, round: &Round, result: &GateResult) -> bool {
        let hints = result.finding.target_files.as_deref().unwrap_or_default();
        self.config.steering.blame
            && self.gate(result.gate).kind == GateKind::BuildTest
            && result.finding.verdict == Verdict::RequestChanges
            && (hints.is_empty() || match_hints(hints, round.files().map(|file| &file.path)).is_empty())
    }

    /// None if the result called for no experiments.
    pub(crate) fn blame(&self, number: RoundNo, result: &GateResult) -> Option<Blame> {
        let (round, gate) = (&self.rounds[number], &self.gate(result.gate).name);
        if !self.calls_for_blame(round, result) {
            return None;
        }
        let doubt = match search::faults(round, result) {
            Ok(faults) => return Some(self.widen(number, result.gate, &faults)),
            Err(Unresolved::BaseFails) => "fails on the base too, without any of this work".to_owned(),
            Err(Unresolved::Needs(_) | Unresolved::CouldNotRun) => "could not be run on parts of the work".to_owned(),
            Err(Unresolved::Disagree) => "was run on parts of the work, and the results do not agree".to_owned(),
            Err(Unresolved::TooManyFaults) => format!("fails for more than {MAX_FAULTS} separate causes"),
        };
        Some(Blame { implicated: Vec::new(), evidence: format!("The gate `{gate}` {doubt}.").into() })
    }

    /// An experiment shows where a fault appears, which need not be where it is. So doubt brings in more subtasks.
    fn widen(&self, number: RoundNo, gate: GateNo, faults: &[Fault]) -> Blame {
        let mut evidence = self.describe(gate, faults);
        let earlier = self.earlier_suspects(number, gate);
        // One with no revision left is never brought in on a guess, since that would end the loop.
        let left = |it: SubtaskNo| {
            self.config.steering.max_recovery_attempts.saturating_sub(self.subtasks[it].recovery_attempts)
        };
        // Either of a pair can make it fit, so the same goes for one of the two.
        let sent_back = |fault: &Fault| match fault.partner {
            Some(partner) if left(partner) == 0 => vec![fault.subtask],
            Some(partner) if left(fault.subtask) == 0 => vec![partner],
            _ => fault.suspects().collect(),
        };
        let mut implicated: BTreeSet<_> = faults.iter().flat_map(sent_back).collect();
        for suspect in implicated.clone() {
            let (id, subtask) = (&self.definition(suspect).id, &self.subtasks[suspect]);
            let cause = match earlier.iter().filter(|suspects| suspects.contains(&suspect)).count() {
                0 if subtask.paths().all(is_test) => "changed only tests",
                0 if subtask.recovery_attempts > 0 && left(suspect) == 1 => "is at its last revision",
                0 => continue,
                1 => "was sent back for this gate before",
                _ => {
                    evidence += &format!(" Revising {id} twice has not helped, so the cause may be anywhere.");
                    implicated.extend(self.subtasks.ids().filter(|&other| left(other) > 0));
                    let is_narrowed = implicated.len() < self.subtasks.len();
                    implicated.retain(|_| is_narrowed);
                    break;
                }
            };
            let mut neighbours = self.neighbours(suspect);
            if subtask.recovery_attempts > 0 {
                // No experiment can part it from what it is built on, however far down.
                neighbours.extend(self.dependencies_of(suspect));
            }
            let joining: Vec<_> =
                neighbours.into_iter().filter(|&other| left(other) > 0 && implicated.insert(other)).collect();
            if !joining.is_empty() {
                let others = list(self.subtask_ids(&joining));
                evidence += &format!(" As {id} {cause}, the cause may be in its neighbours: {others}.");
            }
        }
        Blame { implicated: implicated.into_iter().collect(), evidence: evidence.into() }
    }

    /// For each round that was sent back since a person last asked for changes, whom the gate's experiments found.
    fn earlier_suspects(&self, number: RoundNo, gate: GateNo) -> Vec<BTreeSet<SubtaskNo>> {
        let since = self.last_looked();
        let earlier = self.rounds.iter().filter(|&(it, round)| Some(it) > since && it < number && round.rejected);
        let found = |(_, round): (_, &Round)| {
            let result = round.result(gate).filter(|result| self.calls_for_blame(round, result))?;
            Some(search::faults(round, result).ok()?.iter().flat_map(Fault::suspects).collect())
        };
        earlier.filter_map(found).collect()
    }

    /// Its direct dependencies and dependents.
    fn neighbours(&self, number: SubtaskNo) -> BTreeSet<SubtaskNo> {
        let dependents = self.subtasks.ids_where(|other| other.depends_on.contains(&number));
        self.subtasks[number].depends_on.iter().copied().chain(dependents).collect()
    }

    fn describe(&self, gate: GateNo, faults: &[Fault]) -> String {
        let id = |subtask| &self.definition(subtask).id;
        let left_out: BTreeSet<_> = faults.iter().map(|fault| fault.subtask).collect();
        let above = if self.dependents_of(&left_out).is_empty() { "" } else { " and the work built on that" };
        let passes = format!("passes without {}{above}", list(self.subtask_ids(&left_out)));
        let sentence = |&Fault { subtask, partner }: &Fault| match partner {
            Some(partner) => format!(" {} and {} fail only together.", id(partner), id(subtask)),
            None if self.subtasks[subtask].depends_on.is_empty() => format!(" It fails with {} alone.", id(subtask)),
            None => format!(" It fails with just {} and what that depends on.", id(subtask)),
        };
        format!("The gate `{}` {passes}.{}", self.gate(gate).name, faults.iter().map(sentence).collect::<String>())
    }
}
