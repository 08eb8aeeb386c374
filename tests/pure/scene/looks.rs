//! What a test sees of a scene: mostly the run resource and the events, as users get them.

use reconvene::run::view::*;
use reconvene::run::*;
use serde_json::Value;

use super::Scene;
use crate::pure::world::fixtures::keyword;
use crate::pure::world::git::ABSENT;

fn names<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

impl Scene {
    pub fn view(&self) -> RunView {
        self.world.run.view()
    }

    pub fn status(&self) -> RunStatus {
        self.world.run.state.status()
    }

    pub fn card(&self) -> CardView {
        self.view().review.expect("no card is open")
    }

    pub fn risks(&self) -> Vec<RiskKind> {
        self.card().risks.iter().map(|risk| risk.kind).collect()
    }

    pub fn tree(&self) -> TreeId {
        self.world.run.tree().expect("nothing is assembled")
    }

    pub fn subtask(&self, id: &str) -> SubtaskView {
        self.view().subtasks.into_iter().find(|subtask| subtask.id.as_str() == id).expect("no such subtask")
    }

    pub fn authors(&self) -> Vec<String> {
        names(self.view().subtasks.into_iter().flat_map(|subtask| subtask.assigned_agent))
    }

    pub fn locked_out(&self, subtask: &str) -> Vec<String> {
        names(self.subtask(subtask).locked_out_agents)
    }

    /// The plan's iterations, and each subtask's attempts.
    pub fn charges(&self) -> (u32, Vec<u32>) {
        let view = self.view();
        (view.summary.steering_iterations, view.subtasks.iter().map(|subtask| subtask.recovery_attempts).collect())
    }

    pub fn directives(&self) -> Vec<DirectiveStatus> {
        self.view().directives.iter().map(|directive| directive.status).collect()
    }

    /// The subjects of the open jobs, oldest first.
    pub fn jobs(&self) -> Vec<String> {
        let run = &self.world.run;
        names(run.open_jobs().into_iter().map(|job| run.jobs[job].spec.subject(run)))
    }

    /// The subtasks that have a turn under way.
    pub fn working(&self) -> Vec<String> {
        let run = &self.world.run;
        names(run.subtask_ids(&run.subtasks.ids_where(|subtask| subtask.job.is_some())))
    }

    pub fn job(&self, subject: &str) -> JobId {
        let place = self.jobs().iter().position(|open| open == subject);
        self.world.run.open_jobs()[place.unwrap_or_else(|| panic!("no job for {subject} among {:?}", self.jobs()))]
    }

    pub fn spec(&self, subject: &str) -> JobSpec {
        (*self.world.run.jobs[self.job(subject)].spec).clone()
    }

    pub fn turn(&self, subtask: &str) -> TurnSpec {
        self.world.run.jobs[self.job(subtask)].turn().expect("not a turn").clone()
    }

    /// The files that the subtask's turn finds, and that are not in the run's base.
    pub fn workspace(&mut self, subtask: &str) -> Vec<String> {
        let turn = self.turn(subtask);
        let span = Span { base: self.world.git.tree_of(turn.root), ..self.world.workspace(&turn).unwrap() };
        let mut paths = names(self.world.git.changed_files(span).into_iter().map(|file| file.path));
        paths.sort();
        paths
    }

    pub fn target_tree(&self) -> TreeId {
        self.world.git.tree_of(self.world.git.tip())
    }

    pub fn target_has(&self, path: &str) -> bool {
        self.world.git.read(self.target_tree(), path) != ABSENT
    }

    /// Each decision as `direction keyword`.
    pub fn decisions(&self) -> Vec<String> {
        let describe = |event: &Event| match &event.kind {
            EventKind::Decision(decision) => Some(format!("{} {}", decision.decision, keyword(decision))),
            _ => None,
        };
        self.world.timeline.iter().filter_map(describe).collect()
    }

    pub fn decision(&self) -> String {
        self.decisions().pop().expect("nothing has been decided")
    }

    /// The events as they are published.
    pub fn published(&self) -> Vec<Value> {
        self.world.timeline.iter().map(|event| serde_json::to_value(event).unwrap()).collect()
    }

    /// The payloads of the events of one type.
    pub fn events(&self, name: &str) -> Vec<Value> {
        self.published().into_iter().filter(|event| event["type"] == name).map(|it| it["payload"].clone()).collect()
    }

    pub fn event(&self, name: &str) -> Value {
        self.events(name).pop().unwrap_or_else(|| panic!("no event {name}"))
    }
}
