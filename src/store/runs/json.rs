//! The JSON in a run's columns. Every key is spelled out here, so that a rename in the core leaves old rows readable.
//!
//! Plans, configurations, events and replies are not here. They are stored as `schema/` publishes them.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::plan::{AgentName, Deliver, Identity};
use crate::run::{
    ApplySpec, Approval, AssembleSpec, BaseCheck, Batch, BlobId, CardReason, Check, CheckReason, ChildRunId, CommitId,
    DirectiveId, Discarded, Experiment, FileChange, Finding, GateNo, GateResult, Ground, Halt, HostId, JobId, JobSpec,
    Layer, Member, Notice, NoticeKind, Observation, OpenThread, Patch, PreviewState, PreviewStatus, PullRequest,
    Pushed, Queueing, RepoPath, RiskKind, RoundNo, RunId, Runner, Selector, Side, Span, SubtaskNo, Test, TestFailure,
    TestReport, TestStatus, Time, TreeId, TurnSpec, Undone, Variation, Verdict, Work,
};
use crate::support::text::Text;

pub(super) trait Stored: Sized {
    fn to_json(&self) -> Value;
    fn from_json(json: Value) -> Result<Self>;
}

/// A key that is absent reads as null.
fn take<T: Stored>(object: &mut Value, key: &'static str) -> Result<T> {
    T::from_json(object.get_mut(key).map(Value::take).unwrap_or_default()).context(key)
}

/// The fields after a semicolon have their defaults in a row that lacks them.
macro_rules! objects {
    ($($name:ident { $($field:ident: $key:literal),+ $(; $($list:ident: $list_key:literal),+)? })+) => {$(
        impl Stored for $name {
            fn to_json(&self) -> Value {
                Value::from_iter([$(($key, self.$field.to_json())),+ $($(, ($list_key, self.$list.to_json()))+)?])
            }

            fn from_json(mut json: Value) -> Result<Self> {
                Ok(Self {
                    $($field: take(&mut json, $key)?),+
                    $($(, $list: take::<Option<_>>(&mut json, $list_key)?.unwrap_or_default())+)?
                })
            }
        }
    )+};
}

objects! {
    Halt { reason: "reason", detail: "detail" }
    Approval {
        round: "round", accepted_risks: "accepted_risks", deliver: "deliver", started_at: "started_at", base: "base",
        tree: "tree", moves: "moves", candidates: "candidates", checks: "checks"; queueing: "queueing"
    }
    Batch { followers: "followers", proven: "proven", cleared: "cleared", failing: "failing", sought: "sought" }
    Member { run: "run", approved_at: "approved_at", job: "job", tree: "tree", seen: "seen" }
    PullRequest {
        number: "number", url: "url", approval: "approval", head: "head", tree: "tree", base: "base", heard: "heard",
        unanswered: "unanswered"
    }
    OpenThread { thread: "thread", comment: "comment", subtasks: "subtasks" }
    PreviewState { job: "job", round: "round", status: "status", url: "url", reason: "reason" }
    Notice { kind: "kind", subject: "subject", detail: "detail" }
    Span { base: "base", tree: "tree" }
    Layer { subtask: "subtask", span: "span" }
    FileChange { path: "path", blob: "blob", is_new: "is_new" }
    Work {
        span: "span", root: "root", depends_on: "depends_on", built_on: "built_on", files: "files", author: "author",
        summary: "summary"; discarded: "discarded", requested: "requested", undone: "undone"
    }
    Undone { path: "path", lines: "lines" }
    Pushed { id: "id", author: "author", message: "message", patch: "patch", round: "round", follows: "follows" }
    ApplySpec { subtask: "subtask", root: "root", onto: "onto" }
    Discarded { path: "path", side: "side", lines: "lines" }
    GateResult { gate: "gate", finding: "finding", flaky: "flaky", experiments: "experiments" }
    Finding {
        verdict: "verdict", feedback: "feedback", target_files: "target_files", ground: "ground", tests: "tests",
        signature: "signature"
    }
    TestReport {
        passed: "passed", failed: "failed", skipped: "skipped", failures: "failures", fixed: "fixed",
        fixed_count: "fixed_count", dropped: "dropped", renamed: "renamed", watched: "watched"
    }
    TestFailure { test: "test", message: "message", file: "file", on_base: "on_base", flaked_before: "flaked_before" }
    Test { name: "name", selector: "selector" }
    Selector { runner: "runner", scope: "scope", name: "name" }
    Experiment {
        variation: "variation", observed: "observed", signature: "signature"; watched: "watched", dropped: "dropped"
    }
    BaseCheck { gate: "gate", base: "base" }
    AssembleSpec { base: "base", layers: "layers" }
    TurnSpec {
        subtask: "subtask", turn: "turn", agent: "agent", child_run: "child_run", resume_on: "resume_on", root: "root",
        start: "start", layers: "layers", built_on: "built_on", consumes: "consumes"
    }
}

/// Each is one string, number or boolean. Keywords spell their own words out.
macro_rules! scalars {
    ($($name:ty),+) => {$(
        impl Stored for $name {
            fn to_json(&self) -> Value {
                json!(self)
            }

            fn from_json(json: Value) -> Result<Self> {
                Ok(serde_json::from_value(json)?)
            }
        }
    )+};
}

scalars!(bool, u32, Text, Time, AgentName, RepoPath, CommitId, TreeId, BlobId, ChildRunId, HostId);
scalars!(RunId, Identity, Patch, Side, SubtaskNo, GateNo, RoundNo, JobId, DirectiveId);
scalars!(CardReason, RiskKind, NoticeKind, Deliver, PreviewStatus, Verdict, Ground, Observation, Runner, TestStatus);

impl Stored for Variation {
    fn to_json(&self) -> Value {
        match self {
            Self::Again => json!({ "kind": "again" }),
            Self::Only(subtasks) => json!({ "kind": "only", "subtasks": subtasks.to_json() }),
            Self::Narrowed(subtasks) => json!({ "kind": "narrowed", "subtasks": subtasks.to_json() }),
            Self::Restored => json!({ "kind": "restored" }),
        }
    }

    fn from_json(mut json: Value) -> Result<Self> {
        Ok(match &*take::<Text>(&mut json, "kind")? {
            "again" => Self::Again,
            "only" => Self::Only(take(&mut json, "subtasks")?),
            "narrowed" => Self::Narrowed(take(&mut json, "subtasks")?),
            "restored" => Self::Restored,
            other => bail!("there is no experiment of the kind {other:?}"),
        })
    }
}

impl Stored for Queueing {
    fn to_json(&self) -> Value {
        match self {
            Self::Open => json!({ "kind": "open" }),
            Self::Alone => json!({ "kind": "alone" }),
            Self::Suspected(tree) => json!({ "kind": "suspected", "tree": tree }),
            Self::Leading(batch) => json!({ "kind": "leading", "batch": batch.to_json() }),
        }
    }

    fn from_json(mut json: Value) -> Result<Self> {
        Ok(match &*take::<Text>(&mut json, "kind")? {
            "open" => Self::Open,
            "alone" => Self::Alone,
            "suspected" => Self::Suspected(take(&mut json, "tree")?),
            "leading" => Self::Leading(take(&mut json, "batch")?),
            other => bail!("there is no way through the queue of the kind {other:?}"),
        })
    }
}

impl Stored for JobSpec {
    fn to_json(&self) -> Value {
        let (kind, mut json) = match self {
            Self::Prepare => ("prepare", json!({})),
            Self::Draft => ("draft", json!({})),
            Self::Apply(commit) => ("apply", commit.to_json()),
            Self::Turn(turn) => ("turn", turn.to_json()),
            Self::Assemble(assembly) => ("assemble", assembly.to_json()),
            Self::Check(Check { gate, round, base, tree, reason }) => {
                let subject = json!({ "gate": gate, "round": round, "base": base, "tree": tree });
                match reason {
                    CheckReason::Round => ("gate", subject),
                    CheckReason::Delivery => ("delivery_gate", subject),
                    CheckReason::BatchSearch => ("batch_search", subject),
                    CheckReason::Experiment(it) => ("experiment", json!({ "of": subject, "variation": it.to_json() })),
                }
            }
            Self::Base(check) => ("base", check.to_json()),
            Self::Steer => ("steer", json!({})),
            Self::Merge => ("merge", json!({})),
            Self::Scribe => ("scribe", json!({})),
            Self::Preview { round } => ("preview", json!({ "round": round })),
        };
        json["kind"] = kind.into();
        json
    }

    fn from_json(mut json: Value) -> Result<Self> {
        let check = |subject: &mut Value, reason| -> Result<Self> {
            let (gate, round) = (take(subject, "gate")?, take(subject, "round")?);
            Ok(Self::Check(Check { gate, round, base: take(subject, "base")?, tree: take(subject, "tree")?, reason }))
        };
        Ok(match &*take::<Text>(&mut json, "kind")? {
            "prepare" => Self::Prepare,
            "draft" => Self::Draft,
            "apply" => Self::Apply(ApplySpec::from_json(json)?),
            "turn" => Self::Turn(TurnSpec::from_json(json)?),
            "assemble" => Self::Assemble(AssembleSpec::from_json(json)?),
            "gate" => check(&mut json, CheckReason::Round)?,
            "delivery_gate" => check(&mut json, CheckReason::Delivery)?,
            "batch_search" => check(&mut json, CheckReason::BatchSearch)?,
            "experiment" => {
                let reason = CheckReason::Experiment(take(&mut json, "variation")?);
                check(&mut json["of"], reason)?
            }
            "base" => Self::Base(BaseCheck::from_json(json)?),
            "steer" => Self::Steer,
            "merge" => Self::Merge,
            "scribe" => Self::Scribe,
            "preview" => Self::Preview { round: take(&mut json, "round")? },
            other => bail!("there is no job of the kind {other:?}"),
        })
    }
}

impl<T: Stored> Stored for Option<T> {
    fn to_json(&self) -> Value {
        self.as_ref().map(T::to_json).unwrap_or_default()
    }

    fn from_json(json: Value) -> Result<Self> {
        (!json.is_null()).then(|| T::from_json(json)).transpose()
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn to_json(&self) -> Value {
        self.iter().map(T::to_json).collect()
    }

    fn from_json(json: Value) -> Result<Self> {
        let Value::Array(items) = json else { bail!("it is not a list") };
        items.into_iter().map(T::from_json).collect()
    }
}

impl<T: Stored> Stored for Arc<T> {
    fn to_json(&self) -> Value {
        T::to_json(self)
    }

    fn from_json(json: Value) -> Result<Self> {
        T::from_json(json).map(Arc::new)
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn to_json(&self) -> Value {
        Value::Array(vec![self.0.to_json(), self.1.to_json()])
    }

    fn from_json(json: Value) -> Result<Self> {
        let Value::Array(items) = json else { bail!("it is not a pair") };
        let [first, second] = <[Value; 2]>::try_from(items).ok().context("it is not a pair")?;
        Ok((A::from_json(first)?, B::from_json(second)?))
    }
}
