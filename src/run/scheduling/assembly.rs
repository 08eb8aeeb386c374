//! Putting the subtasks' work together, and ordering those that conflict.

use std::collections::{BTreeSet, HashMap};

use super::standings::Standing;
use crate::run::steering::decision::PendingDecision;
use crate::run::step::Step;
use crate::run::{
    AssembleSpec, CancelReason, CommitId, Conflict, Direction, Directive, DirectiveId, EventKind, JobSpec, Phase,
    RepoPath, Round, Run, Stage, SubtaskNo, TreeId, TurnSpec,
};
use crate::support::text::{Text, list};

impl Step<'_> {
    pub(crate) fn start_assembly(&mut self, base: CommitId) {
        let settled = self.run.standings().all(Standing::Settled);
        let layers = self.run.layers(|subtask| settled.binary_search(&subtask).is_ok());
        self.enter(Phase::Assemble);
        self.announce_assembly(layers.iter().map(|layer| &layer.subtask));
        self.enqueue(JobSpec::Assemble(AssembleSpec { base, layers }));
    }

    pub(crate) fn announce_assembly<'a>(&mut self, included: impl Iterator<Item = &'a SubtaskNo>) {
        self.emit(EventKind::AssemblyStarted {
            round: self.run.rounds.next_id(),
            integration_branch: self.run.id.integration_branch(),
            included_subtask_ids: self.run.subtask_ids(included),
        });
    }

    pub(crate) fn assembly_finished(
        &mut self,
        AssembleSpec { base, layers }: &AssembleSpec,
        result: &Result<TreeId, Vec<Conflict>>,
    ) {
        let subtasks = layers.iter().map(|layer| layer.subtask);
        match result {
            Ok(tree) => {
                let included = subtasks.filter_map(|it| Some((it, self.run.subtasks[it].work.clone()?))).collect();
                self.start_round(Round::new(*base, *tree, included, self.now), &[]);
            }
            Err(conflicts) => self.order_conflicts(&subtasks.collect::<Vec<_>>(), conflicts),
        }
    }

    pub(crate) fn base_conflicted(&mut self, turn: &TurnSpec, conflicts: &[Conflict]) {
        self.turn_cancelled(turn, CancelReason::BaseConflict, None);
        // Siblings meet the same conflict, and only the first to report it may charge the plan.
        let still_holds = self.run.standings().of(turn.subtask) == Standing::Startable
            && self.run.dependency_trees(&self.run.subtasks[turn.subtask]).eq(turn.built_on.iter().copied());
        if still_holds {
            let dependencies = self.run.dependencies_of(turn.subtask);
            let involved: Vec<_> = self.run.merge_order().into_iter().filter(|n| dependencies.contains(n)).collect();
            self.order_conflicts(&involved, conflicts);
        }
    }

    /// One pass over `involved`, which is in merge order. No side is dropped: the later one is rebuilt on the earlier.
    fn order_conflicts(&mut self, involved: &[SubtaskNo], conflicts: &[Conflict]) {
        let (commits, conflicts): (Vec<_>, Vec<_>) =
            conflicts.iter().partition(|conflict| self.run.subtasks[conflict.subtask].pushed.is_some());
        commits.into_iter().for_each(|conflict| self.commit_conflicts(conflict));
        if conflicts.is_empty() {
            return self.resume();
        }
        let mut targets = BTreeSet::new();
        let mut lines = Vec::new();
        let authors = PathAuthors::new(self.run, involved);
        let rivals: Vec<_> = conflicts.iter().map(|conflict| authors.of(&conflict.paths)).collect();
        for (conflict, rivals) in conflicts.iter().zip(rivals) {
            targets.extend(self.add_ordering(involved, conflict.subtask, &rivals));
            let others = rivals.iter().map(|&place| &involved[place]).filter(|&&other| other != conflict.subtask);
            let others = self.run.subtask_ids(others);
            let others = if others.is_empty() { "the work before it".to_owned() } else { list(others) };
            let id = &self.run.definition(conflict.subtask).id;
            lines.push(format!("`{id}` conflicts with {others} in {}.", list(&conflict.paths)));
        }
        let feedback =
            format!("{}\nResolve each conflict so that the intent of both sides survives.", lines.join("\n"));
        let targets: Vec<_> = targets.into_iter().collect();
        let id = self.instruct_before_assembly("assembly", feedback.into(), &targets);

        let pending = if self.run.state.steering_iterations < self.run.config.steering.max_plan_iterations {
            self.run.state.steering_iterations += 1;
            let direction = self.go_on_in_place(&targets);
            PendingDecision::new(direction, "merge_conflict: the later subtask is rebuilt on the earlier one".into())
        } else {
            for &target in &targets {
                let subtask = &mut self.run.subtasks[target];
                subtask.given_up = true;
                subtask.last_failure =
                    Some("it conflicts with other work, and no budget is left to resolve that".into());
            }
            PendingDecision::new(
                Direction::Proceed,
                "merge_conflict: no budget is left, so these subtasks are missing".into(),
            )
        };
        self.announce(PendingDecision { directives: vec![id], subtasks: targets, ..pending });
        self.resume();
    }

    /// A signal from this part of the coordinator, about the round to come. It makes the targets due.
    pub(crate) fn instruct_before_assembly(
        &mut self,
        part: &str,
        feedback: Text,
        targets: &[SubtaskNo],
    ) -> DirectiveId {
        let (signal, round) = (Directive::from_coordinator(self.run, part, feedback), self.run.rounds.next_id());
        let id =
            self.store_signal(Directive { round, named: targets.to_vec(), implicated: targets.to_vec(), ..signal });
        self.instruct(id);
        id
    }

    /// Orders `subtask` against its rivals (places in `involved`), and returns those that must be rebuilt.
    fn add_ordering(&mut self, involved: &[SubtaskNo], subtask: SubtaskNo, rivals: &BTreeSet<usize>) -> Vec<SubtaskNo> {
        let place = involved.iter().position(|&other| other == subtask).unwrap_or_default();
        if self.depend_on(subtask, rivals.range(..place).map(|&earlier| involved[earlier])) {
            return vec![subtask];
        }
        // A base starts from one dependency's whole tree, so there the rival may come later in merge order.
        if self.run.state.stage() == Stage::Turns {
            let later = rivals.range(place + 1..).map(|&later| involved[later]);
            let later: Vec<_> = later.filter(|&rival| self.run.subtasks[rival].pushed.is_none()).collect();
            let rebuilt: Vec<_> = later.into_iter().filter(|&rival| self.depend_on(rival, [subtask])).collect();
            if !rebuilt.is_empty() {
                return rebuilt;
            }
        }
        // With no rival by name, the cause is a base commit that has moved, or else a rename in some earlier subtask.
        if self.run.subtasks[subtask].work.as_ref().map(|work| work.root) == self.run.state.base {
            self.depend_on(subtask, involved[..place].iter().copied());
        }
        vec![subtask]
    }

    /// Whether that added a dependency that the subtask did not have, directly or not.
    pub(crate) fn depend_on(&mut self, subtask: SubtaskNo, earlier: impl IntoIterator<Item = SubtaskNo>) -> bool {
        let known = self.run.dependencies_of(subtask);
        let gained: Vec<_> = earlier.into_iter().filter(|other| !known.contains(other)).collect();
        self.run.subtasks[subtask].depends_on.extend(&gained);
        !gained.is_empty()
    }
}

/// Who changed what, by place in merge order.
struct PathAuthors<'a> {
    of_file: HashMap<&'a str, Vec<usize>>,
    at_or_below: HashMap<&'a str, Vec<usize>>,
}

impl<'a> PathAuthors<'a> {
    fn new(run: &'a Run, involved: &[SubtaskNo]) -> Self {
        let mut authors = Self { of_file: HashMap::new(), at_or_below: HashMap::new() };
        for (place, &subtask) in involved.iter().enumerate() {
            for path in run.subtasks[subtask].paths() {
                authors.of_file.entry(path.as_str()).or_default().push(place);
                path.with_folders().for_each(|folder| authors.at_or_below.entry(folder).or_default().push(place));
            }
        }
        authors
    }

    /// A file also clashes with a folder of its name, so those above and below a path count too.
    fn of(&self, paths: &[RepoPath]) -> BTreeSet<usize> {
        let below = paths.iter().filter_map(|path| self.at_or_below.get(path.as_str()));
        let above = paths.iter().flat_map(RepoPath::with_folders).filter_map(|folder| self.of_file.get(folder));
        below.chain(above).flatten().copied().collect()
    }
}
