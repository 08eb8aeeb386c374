//! Who can start, kept up to date as subtasks change, so that a step costs no more than what it touches.

use std::collections::BTreeSet;
use std::mem::{replace, take};

use crate::run::model::rows::Scratch;
use crate::run::{RowId, Run, Subtask, SubtaskNo, TreeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// Ready and not due, like all that it depends on.
    Settled,
    /// Due, and all that it depends on is settled.
    Startable,
    Busy,
    /// Something that it depends on is not settled yet.
    Waiting,
    /// It was given up, or depends on one that was.
    Missing,
    /// Its author waits for an answer.
    Asking,
    Dropped,
}

/// All of it follows from the subtasks' rows, so it is never stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct Standings {
    nodes: Vec<Node>,
    pub startable: BTreeSet<SubtaskNo>,
    pub busy: usize,
    /// Those whose status may no longer fit their standing.
    pub moved: Vec<SubtaskNo>,
}

#[derive(Clone, Debug)]
struct Node {
    standing: Standing,
    tree: Option<TreeId>,
    /// Its place in merge order.
    rank: usize,
    depends_on: Vec<SubtaskNo>,
    dependents: Vec<SubtaskNo>,
}

impl Standings {
    pub fn of(&self, subtask: SubtaskNo) -> Standing {
        self.nodes[subtask.index()].standing
    }

    pub fn all(&self, wanted: Standing) -> Vec<SubtaskNo> {
        (0..self.nodes.len()).map(SubtaskNo::from_index).filter(|&subtask| self.of(subtask) == wanted).collect()
    }

    fn unknown(run: &Run) -> Self {
        let node = |(subtask, dependents): (&Subtask, _)| Node {
            standing: Standing::Waiting,
            tree: None,
            rank: 0,
            depends_on: subtask.depends_on.clone(),
            dependents,
        };
        let mut nodes: Vec<_> = run.subtasks.values().zip(run.dependents_by_subtask()).map(node).collect();
        run.merge_order().into_iter().enumerate().for_each(|(rank, subtask)| nodes[subtask.index()].rank = rank);
        Self { nodes, ..Self::default() }
    }

    /// Goes up from the touched subtasks in merge order, as far as the change carries.
    fn update(&mut self, run: &Run, mut touched: Vec<SubtaskNo>) {
        let keeps_its_place = |&it: &SubtaskNo| self.nodes[it.index()].depends_on == run.subtasks[it].depends_on;
        if self.nodes.len() != run.subtasks.len() || !touched.iter().all(keeps_its_place) {
            (*self, touched) = (Self::unknown(run), run.subtasks.ids().collect());
        }
        let mut open: BTreeSet<_> = touched.into_iter().map(|it| (self.nodes[it.index()].rank, it)).collect();
        while let Some((_, number)) = open.pop_first() {
            let subtask = &run.subtasks[number];
            let (is, tree) = (self.work_out(run, subtask), subtask.work.as_ref().map(|work| work.span.tree));
            let node = &mut self.nodes[number.index()];
            let (was, old_tree) = (replace(&mut node.standing, is), replace(&mut node.tree, tree));
            self.busy = self.busy + usize::from(is == Standing::Busy) - usize::from(was == Standing::Busy);
            if is == Standing::Startable {
                self.startable.insert(number);
            } else {
                self.startable.remove(&number);
            }
            self.moved.push(number);
            if (was, old_tree) != (is, tree) {
                let dependents = &self.nodes[number.index()].dependents;
                open.extend(dependents.iter().map(|&dependent| (self.nodes[dependent.index()].rank, dependent)));
            }
        }
    }

    fn work_out(&self, run: &Run, subtask: &Subtask) -> Standing {
        let below = || subtask.depends_on.iter().map(|&dependency| self.of(dependency));
        if subtask.job.is_some() {
            Standing::Busy
        } else if subtask.dropped {
            Standing::Dropped
        } else if subtask.given_up || below().any(|standing| standing == Standing::Missing) {
            Standing::Missing
        } else if subtask.question.is_some() {
            Standing::Asking
        } else if below().any(|standing| standing != Standing::Settled) {
            Standing::Waiting
        } else if run.is_due(subtask) {
            Standing::Startable
        } else {
            Standing::Settled
        }
    }
}

impl Run {
    /// As of now.
    pub(crate) fn standings(&mut self) -> &mut Standings {
        let (touched, Scratch(mut standings)) = (self.subtasks.take_touched(), take(&mut self.standings));
        standings.update(self, touched);
        self.standings = Scratch(standings);
        &mut self.standings.0
    }
}
