//! A run, and the part of it that is one row: its state.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::rows::{RowId, Rows, Scratch};
use crate::plan::{Branch, Config, Gate, Plan, RepoAddress, SubtaskId, SubtaskPlan};
use crate::run::scheduling::standings::Standings;
use crate::run::{
    CommitId, Cost, Directive, DirectiveId, GateNo, Job, JobId, Notice, Phase, PreviewState, PullRequest, Round,
    RoundNo, RunId, Sender, SenderKind, Subtask, SubtaskNo, TreeId, Usage, Work,
};
use crate::support::text::Text;

pub type Time = DateTime<Utc>;

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: RunId,
    pub repo: RepoAddress,
    /// The plan as it was submitted, less its subtasks, whose definitions are on their rows.
    pub submission: Arc<Plan>,
    pub submitter: Sender,
    /// Empty until the base commit is known.
    pub config: Arc<Config>,
    pub state: RunState,
    pub subtasks: Rows<SubtaskNo, Subtask>,
    pub directives: Rows<DirectiveId, Directive>,
    pub rounds: Rows<RoundNo, Round>,
    pub jobs: Rows<JobId, Job>,
    pub(crate) standings: Scratch<Standings>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunState {
    pub phase: Phase,
    pub target: Option<Branch>,
    /// Of a local repository. Its linked worktrees share it, and so their deliveries take turns.
    pub git_dir: Option<Text>,
    /// The commit that the work is built on.
    pub base: Option<CommitId>,
    /// The newest round, or the one that was approved.
    pub round: Option<RoundNo>,
    pub steering_iterations: u32,
    pub human_review_round_trips: u32,
    pub usage: Usage,
    /// What had been spent when a person last granted more.
    pub cost_forgiven: Cost,
    pub preview: Option<PreviewState>,
    pub notices: Vec<Notice>,
    /// The drafted subtasks, until a person starts them.
    pub proposal: Option<Arc<Vec<SubtaskPlan>>>,
    /// From its opening on, through every revision.
    pub pull_request: Option<Arc<PullRequest>>,
    pub last_sequence: u64,
    pub created_at: Time,
}

impl Run {
    /// For `Input::Start`, from a valid plan. The store gives one with no subtasks, and then loads the rows.
    pub fn new(id: RunId, repo: RepoAddress, mut plan: Plan, submitter: Sender) -> Self {
        let definitions = std::mem::take(&mut plan.subtasks);
        let mut run = Self {
            id,
            repo,
            submission: Arc::new(plan),
            submitter,
            config: Arc::default(),
            state: RunState::default(),
            subtasks: Rows::default(),
            directives: Rows::default(),
            rounds: Rows::default(),
            jobs: Rows::default(),
            standings: Scratch::default(),
        };
        run.add_subtasks(definitions);
        run
    }

    /// They are valid, and may depend on each other or on those that are there.
    pub(crate) fn add_subtasks(&mut self, definitions: Vec<SubtaskPlan>) {
        let all = self.subtasks.values().map(|subtask| &*subtask.definition).chain(&definitions);
        let numbers: HashMap<_, _> =
            all.enumerate().map(|(index, it)| (it.id.clone(), SubtaskNo::from_index(index))).collect();
        for definition in definitions {
            let mut seen = BTreeSet::new();
            let depends_on = definition.depends_on.iter().map(|id| numbers[id]).filter(|&n| seen.insert(n)).collect();
            self.subtasks.push(Subtask::new(definition, depends_on));
        }
    }

    /// The submission, with the subtasks as they are defined now.
    pub fn plan(&self) -> Plan {
        let now = |number| SubtaskPlan {
            depends_on: self.subtask_ids(&self.subtasks[number].depends_on),
            ..self.definition(number).clone()
        };
        let draft = self.submission.draft.filter(|_| self.awaits_its_plan());
        Plan { subtasks: self.live_subtasks().map(now).collect(), draft, ..Plan::clone(&self.submission) }
    }

    /// Its subtasks are still to be drafted, or to be started.
    pub fn awaits_its_plan(&self) -> bool {
        self.subtasks.is_empty() && self.submission.draft.is_some()
    }

    /// All that have not been dropped.
    pub fn live_subtasks(&self) -> impl Iterator<Item = SubtaskNo> + Clone {
        (0..self.subtasks.len()).map(SubtaskNo::from_index).filter(|&number| !self.subtasks[number].dropped)
    }

    /// Whom feedback with no target is for. A person's own commits are among them only if there is nothing else.
    pub(crate) fn everyone(&self) -> Vec<SubtaskNo> {
        let agents: Vec<_> = self.live_subtasks().filter(|&number| self.subtasks[number].pushed.is_none()).collect();
        if agents.is_empty() { self.live_subtasks().collect() } else { agents }
    }

    pub fn definition(&self, subtask: SubtaskNo) -> &SubtaskPlan {
        &self.subtasks[subtask].definition
    }

    /// Of the live subtasks.
    pub fn definitions(&self) -> impl Iterator<Item = &SubtaskPlan> + Clone {
        self.live_subtasks().map(|number| self.definition(number))
    }

    pub fn subtask_ids<'a>(&self, subtasks: impl IntoIterator<Item = &'a SubtaskNo>) -> Vec<SubtaskId> {
        subtasks.into_iter().map(|&subtask| self.definition(subtask).id.clone()).collect()
    }

    pub fn gate(&self, gate: GateNo) -> &Gate {
        &self.config.gates[gate.index()]
    }

    /// The gate, as the sender of its findings.
    pub fn gate_sender(&self, gate: GateNo) -> Sender {
        SenderKind::Gate.named(self.gate(gate).name.as_str())
    }

    pub fn gates(&self) -> impl Iterator<Item = (GateNo, &Gate)> {
        self.config.gates.iter().enumerate().map(|(index, gate)| (GateNo::from_index(index), gate))
    }

    pub fn round(&self) -> Option<&Round> {
        self.state.round.map(|number| &self.rounds[number])
    }

    pub fn tree(&self) -> Option<TreeId> {
        self.round().map(|round| round.tree)
    }

    /// The subtasks whose work in `round` is not that of the `earlier` one.
    pub fn revised_since(&self, earlier: RoundNo, round: RoundNo) -> impl Iterator<Item = (SubtaskNo, &Work)> {
        let before = self.rounds.get(earlier).into_iter().flat_map(|round| round.included.iter());
        let before: HashMap<_, _> = before.map(|(subtask, work)| (*subtask, work.span)).collect();
        let included = self.rounds[round].included.iter().map(|(subtask, work)| (*subtask, &**work));
        included.filter(move |(subtask, work)| before.get(subtask) != Some(&work.span))
    }

    /// The round on which a person last asked for changes.
    pub fn last_looked(&self) -> Option<RoundNo> {
        let request = self.directives.values().rfind(|it| it.is_request_for_changes() && it.tree_hash.is_some());
        request.map(|request| request.round)
    }

    /// Those that will move the run, which a preview or a check of the base does not.
    pub fn open_jobs(&self) -> Vec<JobId> {
        self.jobs.ids_where(|job| job.is_open() && !job.stands_aside())
    }

    /// What to tell people of a run that cannot be read.
    pub fn unreadable_message(&self) -> Option<Text> {
        let (cause, id) = (self.state.unreadable_cause()?, self.id.short());
        Some(format!("this run cannot be read ({cause}); mend that in Postgres, or `reconvene steer {id} stop`").into())
    }

    /// Accepts the last step's changes as stored.
    pub fn mark_saved(&mut self) {
        self.subtasks.mark_saved();
        self.directives.mark_saved();
        self.rounds.mark_saved();
        self.jobs.mark_saved();
    }

    /// Takes back a step that could not be stored. `state` and `config` are those from before it.
    pub fn undo(&mut self, state: RunState, config: Arc<Config>) {
        self.state = state;
        self.config = config;
        self.subtasks.undo();
        self.directives.undo();
        self.rounds.undo();
        self.jobs.undo();
    }
}
