//! From what the experiments found to who is sent back.

use std::collections::BTreeSet;

use super::inquiry::{Question, Reply, Sought};
use super::search::Fault;
use crate::run::gating::protect::is_test;
use crate::run::{GateNo, GateResult, Round, RoundNo, Run, SubtaskNo};
use crate::support::text::{Text, list};

pub(crate) struct Blame {
    /// Empty when nothing narrows the scope.
    pub implicated: Vec<SubtaskNo>,
    /// Of each pair that fails only together, the later and the earlier. The later is to be rebuilt on the earlier.
    pub orderings: Vec<(SubtaskNo, SubtaskNo)>,
    pub evidence: Text,
}

/// Those who are sent back, and why.
#[derive(Default)]
struct Case {
    implicated: BTreeSet<SubtaskNo>,
    orderings: Vec<(SubtaskNo, SubtaskNo)>,
    sentences: Vec<String>,
}

/// The faults behind failures, as against the work that added or fixed a test.
fn breakers(replies: &[(Question, Reply)]) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (question, reply) in replies {
        if let (Question::Command | Question::Test { sought: Sought::Broke(_), .. }, Reply::Found(found)) =
            (question, reply)
        {
            let new: Vec<_> = found.iter().filter(|fault| !faults.contains(*fault)).copied().collect();
            faults.extend(new);
        }
    }
    faults
}

impl Run {
    /// None for a result that names its own scope, or is not a command's failure.
    pub(crate) fn blame(&self, number: RoundNo, result: &GateResult) -> Option<Blame> {
        let round = &self.rounds[number];
        if !self.calls_for_blame(round, result) {
            return None;
        }
        let replies = self.inquire(number, result);
        let mut case = Case { sentences: self.describe(result.gate, &replies), ..Case::default() };
        breakers(&replies).into_iter().for_each(|fault| self.send_back(fault, &mut case));
        let is_anywhere = self.widen(number, result.gate, &mut case);
        for (question, reply) in &replies {
            if let (Question::Test { sought: Sought::Added | Sought::Fixed, .. }, Reply::Found(found)) =
                (question, reply)
            {
                case.implicated.extend(found.iter().map(|fault| fault.subtask));
            }
        }
        let files: Vec<_> = result.faults().filter_map(|(failure, _)| failure.file.clone()).collect();
        let authors = round.authors_at(&files);
        if !authors.is_empty() {
            case.sentences.push(format!("The findings are in files of {}.", list(self.subtask_ids(&authors))));
            case.implicated.extend(authors);
        }
        if self.sends_back_old_failures(number, result) {
            case.implicated.extend(self.asked_to_fix_the_base(round.base, result.gate).unwrap_or_default());
        }
        if is_anywhere && case.implicated.len() == self.live_subtasks().count() {
            case.implicated.clear();
        }
        let Case { implicated, orderings, sentences } = case;
        Some(Blame { implicated: implicated.into_iter().collect(), orderings, evidence: sentences.join(" ").into() })
    }

    fn revisions_left(&self, subtask: SubtaskNo) -> u32 {
        self.config.steering.max_recovery_attempts.saturating_sub(self.subtasks[subtask].recovery_attempts)
    }

    /// If both of a pair went back, each might give way to the other. So one author gets to see both.
    fn send_back(&self, Fault { subtask, partner }: Fault, case: &mut Case) {
        match partner {
            Some(partner) if self.revisions_left(subtask) == 0 => case.implicated.insert(partner),
            Some(partner) => {
                let (later, earlier) = (&self.definition(subtask).id, &self.definition(partner).id);
                case.sentences.push(format!("So {later} is rebuilt on {earlier}, and must be made to fit it."));
                case.orderings.push((subtask, partner));
                case.implicated.insert(subtask)
            }
            None => case.implicated.insert(subtask),
        };
    }

    /// An experiment shows where a fault appears, which need not be where it is. So doubt brings in more subtasks.
    ///
    /// True if the cause may be anywhere.
    fn widen(&self, number: RoundNo, gate: GateNo, case: &mut Case) -> bool {
        let earlier = self.earlier_suspects(number, gate);
        // One with no revision left is never brought in on a guess, since that would end the loop.
        let can_revise = |other: &SubtaskNo| self.revisions_left(*other) > 0;
        let mut is_anywhere = false;
        for suspect in case.implicated.clone() {
            let (id, subtask) = (&self.definition(suspect).id, &self.subtasks[suspect]);
            let cause = match earlier.iter().filter(|suspects| suspects.contains(&suspect)).count() {
                0 if subtask.paths().all(is_test) => "changed only tests",
                0 if subtask.recovery_attempts > 0 && self.revisions_left(suspect) == 1 => "is at its last revision",
                0 => continue,
                _ if !can_revise(&suspect) => {
                    let below: Vec<_> = self.dependencies_of(suspect).into_iter().filter(can_revise).collect();
                    if !below.is_empty() {
                        let others = list(self.subtask_ids(&below));
                        case.sentences
                            .push(format!("{id} has no revision left, but what it is built on has: {others}."));
                        case.implicated.remove(&suspect);
                        case.implicated.extend(below);
                    }
                    continue;
                }
                1 => "was sent back for this gate before",
                _ => {
                    case.sentences.push(format!("Revising {id} twice has not helped, so the cause may be anywhere."));
                    case.implicated.extend(self.live_subtasks().filter(can_revise));
                    is_anywhere = true;
                    continue;
                }
            };
            let mut neighbours = self.neighbours(suspect);
            if subtask.recovery_attempts > 0 {
                // No experiment can part it from what it is built on, however far down.
                neighbours.extend(self.dependencies_of(suspect));
            }
            let joining: Vec<_> =
                neighbours.into_iter().filter(|other| can_revise(other) && case.implicated.insert(*other)).collect();
            if !joining.is_empty() {
                let others = list(self.subtask_ids(&joining));
                case.sentences.push(format!("As {id} {cause}, the cause may be in its neighbours: {others}."));
            }
        }
        is_anywhere
    }

    /// For each round that was sent back since a person last asked for changes, whom the gate's experiments found.
    fn earlier_suspects(&self, number: RoundNo, gate: GateNo) -> Vec<BTreeSet<SubtaskNo>> {
        let since = self.last_looked();
        let earlier = self.rounds.iter().filter(|&(it, round)| Some(it) > since && it < number && round.rejected);
        let found = |(number, round): (_, &Round)| {
            Some(breakers(&self.inquire(number, round.result(gate)?)).iter().map(|fault| fault.subtask).collect())
        };
        earlier.filter_map(found).collect()
    }

    /// Its direct dependencies and dependents.
    fn neighbours(&self, number: SubtaskNo) -> BTreeSet<SubtaskNo> {
        let dependents = self.subtasks.ids_where(|subtask| subtask.depends_on.contains(&number));
        self.subtasks[number].depends_on.iter().copied().chain(dependents).collect()
    }
}
