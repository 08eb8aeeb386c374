//! Starting a run, and after every step starting whatever has become possible.

use std::sync::Arc;

use super::standings::Standing;
use crate::run::step::Step;
use crate::run::{
    Answer, CancelReason, CardReason, CommitId, Cost, DirectiveStatus, EventKind, Halt, JobSpec, JobStatus, Layer,
    Phase, Prepared, Run, Subtask, SubtaskNo, SubtaskStatus, TreeId, TurnSpec,
};
use crate::support::text::Text;

impl Step<'_> {
    pub(crate) fn start(&mut self) -> Answer {
        if self.run.state.last_sequence > 0 {
            return Answer::Ignored;
        }
        let plan = Arc::clone(&self.run.submission);
        self.run.state.target = plan.target.clone();
        self.run.state.created_at = self.now;
        self.emit(EventKind::Started {
            goal: plan.goal.clone(),
            repo: self.run.repo.id().to_string(),
            target: plan.target.clone(),
            labels: plan.labels.clone(),
        });
        self.resume();
        Answer::Done
    }

    pub(crate) fn prepared(&mut self, Prepared { base, target, config, git_dir }: &Prepared) {
        self.run.state.git_dir = git_dir.clone();
        self.run.config = Arc::clone(config);
        self.run.state.base = Some(*base);
        self.run.state.target = Some(target.clone());
        self.assign_first_authors();
        self.request_base_checks(*base);
        self.resume();
    }

    /// Goes (back) to having turns run, or to preparing if there is no base commit or no plan yet.
    pub(crate) fn resume(&mut self) {
        let halt = self.run.state.halt().cloned();
        let is_prepared = self.run.state.base.is_some() && !self.run.awaits_its_plan();
        self.enter(if is_prepared { Phase::Turns { halt } } else { Phase::Prepare });
    }

    /// Starts no more turns, and has a card open once the running ones have ended. The first reason stands.
    pub(crate) fn halt(&mut self, reason: CardReason, detail: Text) {
        if self.run.state.halt().is_none() {
            self.enter(Phase::Turns { halt: Some(Halt { reason, detail }) });
        }
    }

    /// Runs once at the end of every step, so no rule has to remember what its change sets off.
    pub(crate) fn advance(&mut self) {
        if let (Phase::Turns { .. }, Some(base)) = (&self.run.state.phase, self.run.state.base) {
            self.schedule(base);
        }
        self.settle_executing();
        let mut moved = std::mem::take(&mut self.run.standings().moved);
        moved.extend(self.run.jobs.changed().filter_map(|(_, job)| job.subtask()));
        for number in moved {
            let standing = self.run.standings.0.of(number);
            let status = self.status_of(&self.run.subtasks[number], standing);
            if self.run.subtasks[number].status != status {
                self.run.subtasks[number].status = status;
            }
        }
    }

    fn schedule(&mut self, base: CommitId) {
        let startable = self.run.standings().startable.clone();
        self.halt_if_over_cost(!startable.is_empty());
        if self.run.state.halt().is_some() {
            for job in self.run.jobs.ids_where(|job| job.status == JobStatus::Queued && !job.stands_aside()) {
                self.cancel_job(job, CancelReason::Halted);
            }
        } else {
            startable.into_iter().for_each(|subtask| self.dispatch(subtask, base));
        }
        if self.run.standings().busy == 0 {
            match self.run.state.halt().cloned() {
                Some(halt) => self.open_card(halt.reason, halt.detail),
                None if let Some(detail) = self.run.describe_questions() => {
                    self.open_card(CardReason::Question, detail)
                }
                None => self.start_assembly(base),
            }
        }
    }

    /// Work that is finished still goes to gates that cost nothing: the limit only stops what would spend more.
    fn halt_if_over_cost(&mut self, turns_are_due: bool) {
        let run = &*self.run;
        let Some(limit) = run.cost_limit_reached().filter(|_| run.state.halt().is_none()) else { return };
        if turns_are_due
            || run.jobs.values().any(|job| job.status == JobStatus::Queued && !job.stands_aside())
            || run.config.gates.iter().any(|gate| gate.agent.is_some())
        {
            let spent = run.state.usage.cost.unwrap_or_default().usd();
            let detail = format!("Agents have reported ${spent:.2}, and max_cost_usd is ${:.2}.", limit.usd());
            self.halt(CardReason::CostLimit, detail.into());
        }
    }

    fn dispatch(&mut self, number: SubtaskNo, root: CommitId) {
        if let Some(commit) = self.run.commit_to_apply(number) {
            self.run.subtasks[number].job = Some(self.enqueue(JobSpec::Apply(commit)));
            return;
        }
        if self.run.subtasks[number].conversation.is_some() && !self.has_live_conversation(number) {
            self.start_over(number, "the conversation is older than session_retention");
        }
        let (start, layers) = self.run.base_recipe(number, root);
        let subtask = &self.run.subtasks[number];
        let Some(agent) = subtask.agent.clone() else { return };
        let spec = TurnSpec {
            subtask: number,
            turn: subtask.turns + 1,
            agent,
            child_run: match (subtask.conversation, subtask.child_run) {
                (Some(_), Some(child_run)) => child_run,
                _ => self.run.id.child_run(self.run.jobs.next_id()),
            },
            resume_on: subtask.conversation.map(|conversation| conversation.host),
            root,
            start,
            layers,
            built_on: self.run.dependency_trees(subtask).collect(),
            consumes: subtask.instructions.clone(),
        };
        self.emit(EventKind::Dispatched(self.run.turn_ref(&spec)));
        let subtask = &mut self.run.subtasks[number];
        subtask.turns = spec.turn;
        subtask.child_run = Some(spec.child_run);
        self.run.subtasks[number].job = Some(self.enqueue(JobSpec::Turn(spec)));
    }

    /// A directive is applied once each target has finished a turn that consumed it, or is missing.
    fn settle_executing(&mut self) {
        self.run.standings();
        for id in self.run.directives.ids_where(|directive| directive.status == DirectiveStatus::Executing) {
            let run = &*self.run;
            let finished = |&target: &SubtaskNo| {
                run.standings.0.of(target) == Standing::Missing || !run.subtasks[target].instructions.contains(&id)
            };
            // From the end, since turns finish roughly in plan order.
            if run.directives[id].implicated.iter().rev().all(finished) {
                self.run.directives[id].status = DirectiveStatus::Applied;
            }
        }
    }

    fn status_of(&self, subtask: &Subtask, standing: Standing) -> SubtaskStatus {
        match (subtask.job, &subtask.work) {
            (Some(job), _) if self.run.jobs[job].status == JobStatus::Running => SubtaskStatus::Running,
            (Some(_), _) => SubtaskStatus::Dispatched,
            _ if subtask.dropped => SubtaskStatus::Dropped,
            _ if subtask.given_up => SubtaskStatus::Failed,
            _ if subtask.question.is_some() => SubtaskStatus::Asking,
            (None, Some(work)) if standing == Standing::Settled && work.files.is_empty() => SubtaskStatus::Completed,
            _ if standing == Standing::Settled => SubtaskStatus::AssembleReady,
            _ => SubtaskStatus::Pending,
        }
    }
}

impl Run {
    /// How to build the base commit plus exactly the subtask's transitive dependencies.
    ///
    /// A settled dependency's tree already holds all that it depends on, so starting from it keeps a long chain linear.
    fn base_recipe(&self, number: SubtaskNo, root: CommitId) -> (Option<TreeId>, Vec<Layer>) {
        let direct = &self.subtasks[number].depends_on;
        let on_this_root = |&dependency: &SubtaskNo| {
            self.subtasks[dependency]
                .work
                .as_ref()
                .filter(|work| work.root == root && self.subtasks[dependency].pushed.is_none())
                .map(|work| (dependency, work.span.tree))
        };
        let start = direct.iter().filter_map(on_this_root).max();
        if direct.len() == usize::from(start.is_some()) {
            return (start.map(|(_, tree)| tree), Vec::new());
        }
        let mut wanted = self.dependencies_of(number);
        if let Some((first, _)) = start {
            wanted = &wanted - &self.dependencies_of(first);
            wanted.remove(&first);
        }
        (start.map(|(_, tree)| tree), self.layers(|subtask| wanted.contains(&subtask)))
    }

    /// The limit, once as much has been spent since a person last granted it.
    pub(crate) fn cost_limit_reached(&self) -> Option<Cost> {
        let limit = Cost::from_usd(self.config.steering.max_cost_usd?);
        (self.state.usage.cost?.0 - self.state.cost_forgiven.0 >= limit.0.max(1)).then_some(limit)
    }
}
