//! The run resource: what users see of a run, over HTTP and with `--json`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Card, CardReason, ChildRunId, CommitId, Cost, DirectiveId, DirectiveStatus, FailureMark, Feedback, FeedbackEntry,
    GateNo, GateResult, JobSpec, Notice, PlanStatus, Question, RepoPath, Risk, Round, RoundNo, Run, RunId, RunState,
    RunStatus, Severity, Source, Stage, SubtaskNo, SubtaskStatus, TestFailure, TestReport, Time, TreeId, Usage, Verb,
    Verdict,
};
use crate::plan::{AgentName, Branch, GateKind, GateName, Identity, RepoId, SubtaskId, SubtaskPlan};
use crate::support::text::Text;

/// What a list shows of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    pub id: RunId,
    pub goal: Text,
    pub repo: String,
    pub target: Option<Branch>,
    pub labels: BTreeMap<Text, Text>,
    pub status: RunStatus,
    pub plan_status: PlanStatus,
    pub stage: Stage,
    /// True until the run ends.
    pub coordinator_steerable: bool,
    /// 0 before the first assembly.
    pub round: u32,
    /// Why the open card opened.
    pub review_reason: Option<CardReason>,
    pub steering_iterations: u32,
    pub human_review_round_trips: u32,
    pub integration_branch: String,
    pub base_commit: Option<CommitId>,
    pub merged_commit: Option<CommitId>,
    pub pull_request_url: Option<Text>,
    #[serde(flatten)]
    pub usage: UsageView,
    pub created_at: Time,
    /// The newest event.
    pub sequence: u64,
    /// Where to look at the run. Only the web role knows it.
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunView {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// Of the commits. Null if the plan names none.
    pub author: Option<Identity>,
    pub tree_hash: Option<TreeId>,
    pub waiting: Option<Waiting>,
    /// In the merge queue of its target, from 1.
    pub queue_place: Option<u32>,
    pub max_plan_iterations: u32,
    pub subtasks: Vec<SubtaskView>,
    /// The current round's gates.
    pub gates: Vec<GateView>,
    pub directives: Vec<DirectiveView>,
    pub notices: Vec<Notice>,
    /// What authors wait to be told.
    pub questions: Vec<Question>,
    /// The open card.
    pub review: Option<CardView>,
}

impl RunView {
    /// Whether a person has pushed it to the run, and not dropped it.
    pub fn has_commit(&self, commit: Option<CommitId>) -> bool {
        commit.is_some() && self.subtasks.iter().any(|it| it.pushed_as == commit && it.status != SubtaskStatus::Dropped)
    }
}

/// Null where the agents did not report it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UsageView {
    pub cost_usd: Option<f64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub reason: Text,
    pub until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubtaskView {
    pub id: SubtaskId,
    pub title: String,
    pub status: SubtaskStatus,
    pub depends_on: Vec<SubtaskId>,
    pub assigned_agent: Option<AgentName>,
    /// If it is a person's own commit: whose.
    pub pushed_by: Option<Identity>,
    /// Its hash in their clone.
    pub pushed_as: Option<CommitId>,
    pub locked_out_agents: Vec<AgentName>,
    pub recovery_attempts: u32,
    pub turns: u32,
    pub child_run_id: Option<ChildRunId>,
    pub files: Vec<RepoPath>,
    /// A turn that did not finish has left files. They are in no round, and the next turn starts from them.
    pub has_unfinished_work: bool,
    /// The author's last message.
    pub summary: Option<Text>,
    #[serde(flatten)]
    pub usage: UsageView,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DirectiveView {
    pub id: DirectiveId,
    pub source: Source,
    pub severity: Severity,
    pub status: DirectiveStatus,
    /// An operator's verb. Null for a signal.
    pub kind: Option<Verb>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CardView {
    pub reason: CardReason,
    pub detail: Text,
    pub opened_at: Time,
    pub tree_hash: Option<TreeId>,
    pub gates: Vec<GateView>,
    pub feedback: Vec<FeedbackEntry>,
    /// How many older entries `feedback` leaves out.
    pub feedback_omitted: usize,
    pub risks: Vec<Risk>,
    pub rounds: Vec<RoundView>,
    /// The earlier round on which a person last asked for changes. The card opens on the diff since then.
    pub since_round: Option<RoundNo>,
    /// Where the card's tree is served, while a preview of it is ready.
    pub preview_url: Option<String>,
    /// The drafted subtasks, until they are started.
    pub plan: Option<Vec<SubtaskPlan>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RoundView {
    pub round: RoundNo,
    pub tree_hash: TreeId,
    pub gates: Vec<GateView>,
    /// What an approval of this round must accept.
    pub risks: Vec<Risk>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateView {
    pub name: GateName,
    pub kind: GateKind,
    /// Null while it runs, or if its round was cancelled first.
    pub verdict: Option<Verdict>,
    /// It failed, and then passed on the same tree.
    pub flaky: bool,
    /// How many further runs it took to find the work at fault, or to check protected files.
    pub experiments: usize,
    /// Null if it gave no single results.
    pub tests: Option<TestsView>,
    #[serde(flatten)]
    pub usage: UsageView,
}

/// A linter's findings count as failed tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestsView {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
    /// At most 50, with those that the base does not have first.
    pub failures: Vec<FailureView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailureView {
    pub name: Text,
    pub message: Text,
    pub mark: FailureMark,
    /// For a linter's finding.
    pub file: Option<Text>,
    /// How often it had flaked in this repository.
    pub flaked_before: u32,
}

impl TestsView {
    pub fn of(result: &GateResult) -> Option<Self> {
        let TestReport { passed, failed, skipped, .. } = **result.finding.tests.as_ref()?;
        let view = |(failure, mark): (&TestFailure, _)| FailureView {
            name: failure.test.name.clone(),
            message: failure.message.clone(),
            mark,
            file: failure.file.clone(),
            flaked_before: failure.flaked_before,
        };
        Some(Self { passed, failed, skipped, failures: result.failures().map(view).collect() })
    }
}

impl From<Usage> for UsageView {
    fn from(usage: Usage) -> Self {
        Self {
            cost_usd: usage.cost.map(Cost::usd),
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
        }
    }
}

impl RunSummary {
    pub fn new(id: RunId, goal: Text, repo: &RepoId, labels: BTreeMap<Text, Text>, state: &RunState) -> Self {
        Self {
            id,
            goal,
            repo: repo.to_string(),
            target: state.target.clone(),
            labels,
            status: state.status(),
            plan_status: state.plan_status(),
            stage: state.stage(),
            coordinator_steerable: state.stage() != Stage::Done,
            round: state.round.map_or(0, |round| round.0),
            review_reason: state.card().map(|card| card.reason),
            steering_iterations: state.steering_iterations,
            human_review_round_trips: state.human_review_round_trips,
            integration_branch: id.integration_branch(),
            base_commit: state.base,
            merged_commit: state.delivered().map(|delivered| delivered.commit),
            pull_request_url: state.pull_request_url().cloned(),
            usage: state.usage.into(),
            created_at: state.created_at,
            sequence: state.last_sequence,
            url: None,
        }
    }
}

impl Run {
    pub fn view(&self) -> RunView {
        let (mut by_subtask, mut by_gate) = (BTreeMap::<_, Usage>::new(), GateUsage::new());
        for job in self.jobs.values().filter(|job| job.usage != Usage::default()) {
            match &*job.spec {
                JobSpec::Turn(turn) => *by_subtask.entry(turn.subtask).or_default() += job.usage,
                JobSpec::Check(check) => *by_gate.entry((check.round, check.gate)).or_default() += job.usage,
                _ => {}
            }
        }
        let gates = self.state.round.map(|round| self.gate_views(round, &by_gate)).unwrap_or_default();
        let pause = self.jobs.values().filter_map(|job| job.pause.as_ref()).min_by_key(|pause| pause.until);
        let plan = &self.submission;
        RunView {
            summary: RunSummary::new(self.id, plan.goal.clone(), &self.repo.id(), plan.labels.clone(), &self.state),
            author: plan.author.clone(),
            tree_hash: self.tree(),
            waiting: match self.unreadable_message() {
                Some(reason) => Some(Waiting { reason, until: None }),
                None => pause.map(|pause| Waiting { reason: pause.reason.clone(), until: Some(pause.until) }),
            },
            queue_place: None,
            max_plan_iterations: self.config.steering.max_plan_iterations,
            subtasks: self
                .subtasks
                .ids()
                .map(|n| self.subtask_view(n, by_subtask.remove(&n).unwrap_or_default()))
                .collect(),
            directives: self.directives.ids().map(|id| self.directive_view(id)).collect(),
            questions: self.questions(),
            notices: self.state.notices.clone(),
            review: self.state.card().map(|card| self.card_view(card, gates.clone(), &by_gate)),
            gates,
        }
    }

    pub fn directive_view(&self, id: DirectiveId) -> DirectiveView {
        let directive = &self.directives[id];
        DirectiveView {
            id,
            source: directive.source(),
            severity: directive.severity(),
            status: directive.status,
            kind: directive.verb(),
        }
    }

    fn subtask_view(&self, number: SubtaskNo, usage: Usage) -> SubtaskView {
        let (planned, subtask) = (self.definition(number), &self.subtasks[number]);
        SubtaskView {
            id: planned.id.clone(),
            title: planned.title(),
            status: subtask.status,
            depends_on: self.subtask_ids(&subtask.depends_on),
            assigned_agent: subtask.agent.clone(),
            pushed_as: subtask.pushed.as_ref().and_then(|pushed| pushed.id),
            pushed_by: subtask.pushed.as_ref().map(|pushed| pushed.author.clone()),
            locked_out_agents: subtask.locked_out.clone(),
            recovery_attempts: subtask.recovery_attempts,
            turns: subtask.turns,
            child_run_id: subtask.child_run,
            files: subtask.paths().cloned().collect(),
            has_unfinished_work: subtask.draft.is_some() && !subtask.dropped,
            summary: subtask.work.as_ref().map(|work| work.summary.clone()).filter(|summary| !summary.is_blank()),
            usage: usage.into(),
        }
    }

    fn card_view(&self, card: &Card, gates: Vec<GateView>, usage: &GateUsage) -> CardView {
        let Feedback { entries, omitted } = self.feedback();
        let round_view = |(round, state): (_, &Round)| RoundView {
            round,
            tree_hash: state.tree,
            gates: self.gate_views(round, usage),
            risks: self.risks(round),
        };
        CardView {
            reason: card.reason,
            detail: card.detail.clone(),
            opened_at: card.opened_at,
            tree_hash: self.tree(),
            gates,
            feedback: entries,
            feedback_omitted: omitted,
            risks: self.state.round.map(|round| self.risks(round)).unwrap_or_default(),
            rounds: self.rounds.iter().map(round_view).collect(),
            since_round: self.last_looked().filter(|&seen| Some(seen) < self.state.round),
            plan: self.state.proposal.as_deref().cloned(),
            preview_url: self.state.round.and_then(|round| Some(self.preview_of(round)?.url.as_ref()?.to_string())),
        }
    }

    fn gate_views(&self, round: RoundNo, usage: &GateUsage) -> Vec<GateView> {
        let view = |(gate, config): (GateNo, &crate::plan::Gate)| {
            let result = self.rounds[round].result(gate);
            GateView {
                name: config.name.clone(),
                kind: config.kind,
                verdict: result.map(|result| result.finding.verdict),
                flaky: result.is_some_and(|result| result.flaky),
                experiments: result.map_or(0, |result| result.experiments.len()),
                tests: result.and_then(TestsView::of),
                usage: usage.get(&(round, gate)).copied().unwrap_or_default().into(),
            }
        };
        self.gates().map(view).collect()
    }
}

type GateUsage = BTreeMap<(RoundNo, GateNo), Usage>;
