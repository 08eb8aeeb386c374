//! The subtasks as a graph: their order, and who depends on whom.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use crate::run::{Layer, RowId, Run, Subtask, SubtaskNo, TreeId, Work};

impl Run {
    /// For each subtask, those that depend on it directly.
    pub(crate) fn dependents_by_subtask(&self) -> Vec<Vec<SubtaskNo>> {
        let mut dependents = vec![Vec::new(); self.subtasks.len()];
        for (number, subtask) in self.subtasks.iter() {
            subtask.depends_on.iter().for_each(|dependency| dependents[dependency.index()].push(number));
        }
        dependents
    }

    /// Dependency order, with ties in plan order.
    pub fn merge_order(&self) -> Vec<SubtaskNo> {
        if self.subtasks.iter().all(|(number, subtask)| subtask.depends_on.iter().all(|&earlier| earlier < number)) {
            return self.subtasks.ids().collect();
        }
        let dependents = self.dependents_by_subtask();
        let mut unmet: Vec<usize> = self.subtasks.values().map(|subtask| subtask.depends_on.len()).collect();
        let mut free: BinaryHeap<_> = self.subtasks.ids().filter(|n| unmet[n.index()] == 0).map(Reverse).collect();
        let mut order = Vec::with_capacity(unmet.len());
        while let Some(Reverse(number)) = free.pop() {
            order.push(number);
            for &dependent in &dependents[number.index()] {
                unmet[dependent.index()] -= 1;
                if unmet[dependent.index()] == 0 {
                    free.push(Reverse(dependent));
                }
            }
        }
        order
    }

    /// All that `subtask` depends on, directly or not.
    pub fn dependencies_of(&self, subtask: SubtaskNo) -> BTreeSet<SubtaskNo> {
        reachable([subtask], |number| &self.subtasks[number].depends_on)
    }

    /// All that depend on any of `subtasks`, directly or not, and are not among them.
    pub fn dependents_of(&self, subtasks: &BTreeSet<SubtaskNo>) -> BTreeSet<SubtaskNo> {
        let dependents = self.dependents_by_subtask();
        &reachable(subtasks.iter().copied(), |number| &dependents[number.index()]) - subtasks
    }

    /// The trees of its direct dependencies, as they are now. A person's commit is never rebuilt, so those below it count too.
    pub(crate) fn dependency_trees(&self, subtask: &Subtask) -> impl Iterator<Item = TreeId> {
        subtask.depends_on.iter().flat_map(|&dependency| {
            let dependency = &self.subtasks[dependency];
            dependency.work.iter().map(|work| work.span.tree).chain(self.trees_below_a_commit(dependency))
        })
    }

    fn trees_below_a_commit(&self, subtask: &Subtask) -> Vec<TreeId> {
        if subtask.pushed.is_some() { self.dependency_trees(subtask).collect() } else { Vec::new() }
    }

    /// The one rule that drives first turns, revisions, rebuilds and steers.
    pub(crate) fn is_due(&self, subtask: &Subtask) -> bool {
        let is_outdated =
            |work: &Work| subtask.pushed.is_none() && !self.dependency_trees(subtask).eq(work.built_on.iter().copied());
        !subtask.instructions.is_empty() || subtask.work.as_deref().is_none_or(is_outdated)
    }

    /// The work of those subtasks that are `wanted`, in merge order.
    pub(crate) fn layers(&self, wanted: impl Fn(SubtaskNo) -> bool) -> Vec<Layer> {
        let layer = |subtask| Some(Layer { subtask, span: self.subtasks[subtask].work.as_ref()?.span });
        self.merge_order().into_iter().filter(|&subtask| wanted(subtask)).filter_map(layer).collect()
    }
}

fn reachable<'a>(
    from: impl IntoIterator<Item = SubtaskNo>,
    next: impl Fn(SubtaskNo) -> &'a [SubtaskNo],
) -> BTreeSet<SubtaskNo> {
    let mut found = BTreeSet::new();
    let mut open: Vec<_> = from.into_iter().collect();
    while let Some(number) = open.pop() {
        open.extend(next(number).iter().filter(|&&neighbour| found.insert(neighbour)));
    }
    found
}
