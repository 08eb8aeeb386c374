//! What experiments showed, in words.

use std::collections::BTreeSet;

use super::inquiry::{Question, Reply, Sought};
use super::search::{Doubt, Fault, MAX_FAULTS};
use crate::run::{GateNo, Run};
use crate::support::text::list;

impl Run {
    /// Tests of which the same was found share their sentences.
    pub(crate) fn describe(&self, gate: GateNo, replies: &[(Question, Reply)]) -> Vec<String> {
        let mut groups: Vec<(String, &Question, usize)> = Vec::new();
        for (question, reply) in replies {
            let said = self.predicate(question, reply);
            match groups.iter_mut().find(|(other, ..)| *other == said) {
                Some((.., more)) => *more += 1,
                None => groups.push((said, question, 0)),
            }
        }
        let sentence = |(said, question, more): (String, &Question, usize)| match question {
            Question::Command => format!("The gate `{}` {said}", self.gate(gate).name),
            Question::Test { test, .. } if more == 0 => format!("The test `{}` {said}", test.name),
            Question::Test { test, .. } => format!("The test `{}`, like {more} more, {said}", test.name),
        };
        groups.into_iter().map(sentence).collect()
    }

    fn predicate(&self, question: &Question, reply: &Reply) -> String {
        let sought = if let Question::Test { sought, .. } = question { Some(*sought) } else { None };
        let authors = |faults: &[Fault]| list(self.subtask_ids(faults.iter().map(|fault| &fault.subtask)));
        match (reply, sought) {
            (Reply::Found(faults), None | Some(Sought::Broke(_))) => self.where_it_fails(faults),
            (Reply::Found(faults), Some(Sought::Added)) => format!("is flaky, and came with {}.", authors(faults)),
            (Reply::Found(faults), Some(Sought::Fixed)) => {
                format!("fails on the base, and passes with {}. Other failures of the base are left.", authors(faults))
            }
            (_, Some(Sought::Added)) => "is flaky, and came with this work.".to_owned(),
            (_, Some(Sought::Fixed)) => "fails on the base, and passes with this work.".to_owned(),
            (Reply::Doubt(Doubt::BaseFails), _) => "fails on the base too, without any of this work.".to_owned(),
            (Reply::Needs(_) | Reply::Doubt(Doubt::CouldNotRun), _) => {
                "could not be run on parts of the work.".to_owned()
            }
            (Reply::Doubt(Doubt::Disagree), _) => {
                "was run on parts of the work, and the results do not agree.".to_owned()
            }
            (Reply::Doubt(Doubt::TooManyFaults), _) => format!("fails for more than {MAX_FAULTS} separate causes."),
        }
    }

    fn where_it_fails(&self, faults: &[Fault]) -> String {
        let id = |subtask| &self.definition(subtask).id;
        let left_out: BTreeSet<_> = faults.iter().map(|fault| fault.subtask).collect();
        let above = if self.dependents_of(&left_out).is_empty() { "" } else { " and the work built on that" };
        let sentence = |&Fault { subtask, partner }: &Fault| match partner {
            Some(partner) => format!(" {} and {} fail only together.", id(partner), id(subtask)),
            None if self.subtasks[subtask].depends_on.is_empty() => format!(" It fails with {} alone.", id(subtask)),
            None => format!(" It fails with just {} and what that depends on.", id(subtask)),
        };
        let sentences: String = faults.iter().map(sentence).collect();
        format!("passes without {}{above}.{sentences}", list(self.subtask_ids(&left_out)))
    }
}
