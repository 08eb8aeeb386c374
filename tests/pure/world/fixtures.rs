//! Short ways to write plans, findings and messages.

use reconvene::plan::*;
use reconvene::run::*;

pub fn subtask(id: &str, depends_on: &[&str]) -> SubtaskPlan {
    SubtaskPlan {
        id: id.parse().unwrap(),
        title: None,
        prompt: "Do it.".into(),
        depends_on: depends_on.iter().map(|id| id.parse().unwrap()).collect(),
        role: Role::default(),
        agent: None,
    }
}

pub fn agent(name: &str, roles: &[&str], resumable: bool) -> Agent {
    Agent {
        name: name.parse().unwrap(),
        preset: Some(Preset::Claude),
        command: None,
        acp: None,
        roles: roles.iter().map(|role| role.parse().unwrap()).collect(),
        resumable: Some(resumable),
        model: None,
        instructions: None,
        env: Default::default(),
        timeout: None,
        idle_timeout: None,
        max_parallel: None,
        rate_limit_patterns: Vec::new(),
    }
}

/// The agent that reviews and writes notes.
pub const JUDGE: &str = "judge";

pub fn gate(name: &str, kind: GateKind) -> Gate {
    let is_command = kind == GateKind::BuildTest;
    Gate {
        name: name.parse().unwrap(),
        kind,
        command: is_command.then(|| CommandLine::Shell("sh ./check.sh".into())),
        agent: (!is_command).then(|| JUDGE.parse().unwrap()),
        instructions: None,
        env: Default::default(),
        timeout: None,
        report: None,
        rerun: None,
        after: Vec::new(),
        advisory: false,
    }
}

/// With no `files`, there was no hint line.
pub fn finding(verdict: Verdict, feedback: &str, files: &[&str]) -> Finding {
    let target_files = (!files.is_empty()).then(|| files.iter().map(|&file| file.into()).collect());
    Finding { target_files, ..Finding::new(verdict, Ground::Answer, feedback.into()) }
}

pub fn signal(source: Source, severity: Severity, feedback: &str) -> Signal {
    Signal {
        run_id: None,
        id: None,
        source,
        severity,
        feedback: feedback.into(),
        subtask_ids: Vec::new(),
        child_run_id: None,
        target_files: None,
        tree_hash: None,
    }
}

pub fn steer(kind: Verb, subtask: Option<&str>) -> Steer {
    let subtask_id = subtask.map(|id| id.parse().unwrap());
    Steer { instruction: Some("Use tabs.".into()), subtask_id, ..Steer::new(kind) }
}

/// So many commits of a person's, on a round's tree.
pub fn push(tree: TreeId, commits: usize) -> Steer {
    let author = "A Person <person@example.com>".parse().unwrap();
    let commit = OwnCommit { id: None, author, message: "Fix a line".into(), patch: Patch::new(b"a patch") };
    Steer { tree_hash: Some(tree.to_string().into()), commits: vec![commit; commits], ..Steer::new(Verb::Push) }
}

/// A comment on a pull request, in a thread of its own.
pub fn remark(id: &str, owner: Option<SubtaskNo>) -> Remark {
    Remark { id: id.into(), thread: id.into(), author: "pat".into(), text: "Name it better.".into(), path: None, owner }
}

pub fn failed_check(name: &str, fails_on_the_target: bool) -> FailedCheck {
    FailedCheck { name: name.into(), output: "1 failed".into(), files: Vec::new(), fails_on_the_target }
}

pub fn approval(tree: TreeId, risks: &[RiskKind]) -> Review {
    Review { approved: true, tree_hash: Some(tree.to_string().into()), accept_risks: risks.into(), ..Review::default() }
}

pub fn request_for_changes(files: &[&str]) -> Review {
    let Finding { feedback, target_files, .. } = finding(Verdict::RequestChanges, "Name it better.", files);
    Review { request_changes: true, feedback: Some(feedback), target_files, ..Review::default() }
}

pub fn failed(reason: FailureReason) -> Outcome {
    Outcome::Failed { failure: Failure::new(reason, "it broke") }
}

pub fn dollars(amount: f64) -> Usage {
    Usage { cost: Some(Cost::from_usd(amount)), ..Usage::default() }
}

/// The word that a decision's rationale starts with.
pub fn keyword(decision: &Decision) -> &str {
    decision.rationale.split(':').next().unwrap_or_default()
}

pub fn person() -> Sender {
    SenderKind::Token.named("pat")
}

pub fn machine() -> Sender {
    SenderKind::Token.named("ci")
}

/// What a worker has to report of a task. It panics if that is of another kind.
pub trait Report {
    fn of(self, task: Option<Task>) -> Outcome;
}

impl Report for Outcome {
    fn of(self, _: Option<Task>) -> Outcome {
        self
    }
}

macro_rules! reports {
    ($($result:ty: $task:ident => $outcome:ident,)+) => {$(
        impl Report for $result {
            fn of(self, task: Option<Task>) -> Outcome {
                let Some(Task::$task(task)) = task else { panic!("{self:?} does not answer {task:?}") };
                Outcome::$outcome(task, self)
            }
        }
    )+};
}

reports! {
    Prepared: Prepare => Prepared,
    Vec<SubtaskPlan>: Draft => Drafted,
    TurnResult: Turn => Turn,
    Saved: Apply => Applied,
    Result<TreeId, Vec<Conflict>>: Assemble => Assembled,
    Finding: Check => Checked,
    MergeResult: Merge => Merge,
}

/// A scribe, a preview or a check of the base has run to its end.
pub struct Ended;

impl Report for Ended {
    fn of(self, task: Option<Task>) -> Outcome {
        match task {
            Some(Task::Scribe(task)) => Outcome::Scribed(task),
            Some(Task::Preview(task)) => Outcome::Previewed(task),
            Some(Task::Base(task)) => Outcome::BaseChecked(task),
            other => panic!("{other:?} needs a result"),
        }
    }
}
