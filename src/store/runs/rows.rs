//! The core's state as table rows, and back.

use std::str::FromStr;
use std::sync::Arc;

use anyhow::Result;
use diesel::prelude::*;
use serde::Serialize;
use serde_json::{Value, from_value};
use uuid::Uuid;

use crate::run::*;
use crate::store::tables::*;
use crate::text::Text;

#[derive(Queryable, Selectable, Serialize)]
#[diesel(table_name = runs)]
pub(crate) struct HeadRow {
    pub version: i64,
    status: String,
    plan_status: String,
    stage: String,
    target: Option<String>,
    base_commit: Option<String>,
    round: Option<i32>,
    steering_iterations: i32,
    human_review_round_trips: i32,
    card_reason: Option<String>,
    card_detail: Option<String>,
    card_opened_at: Option<Time>,
    halt: Option<Value>,
    input_tokens: Option<i64>,
    output_tokens: Option<i64>,
    cost_micros: Option<i64>,
    cost_forgiven_micros: i64,
    delivery: Option<Value>,
    landing_since: Option<Time>,
    merged_commit: Option<String>,
    pull_request_url: Option<String>,
    preview: Option<Value>,
    last_sequence: i64,
    created_at: Time,
}

impl HeadRow {
    pub fn new(head: &Head, version: i64) -> Self {
        let (input_tokens, output_tokens, cost_micros) = usage_columns(head.usage);
        Self {
            version,
            status: head.status().to_string(),
            plan_status: head.plan_status().to_string(),
            stage: head.stage.to_string(),
            target: shown(&head.target),
            base_commit: shown(&head.base),
            round: head.round.map(column),
            steering_iterations: head.steering_iterations as i32,
            human_review_round_trips: head.human_review_round_trips as i32,
            card_reason: head.card.as_ref().map(|card| card.reason.to_string()),
            card_detail: head.card.as_ref().map(|card| card.detail.to_string()),
            card_opened_at: head.card.as_ref().map(|card| card.opened_at),
            halt: head.halt.as_ref().map(json),
            input_tokens,
            output_tokens,
            cost_micros,
            cost_forgiven_micros: head.cost_forgiven.0 as i64,
            delivery: head.delivery.as_ref().map(json),
            landing_since: head.landing_since(),
            merged_commit: shown(&head.merged_commit),
            pull_request_url: shown(&head.pull_request_url),
            preview: head.preview.as_ref().map(json),
            last_sequence: head.last_sequence as i64,
            created_at: head.created_at,
        }
    }

    pub fn into_state(self) -> Result<Head> {
        let detail = Text::from(self.card_detail.unwrap_or_default());
        Ok(Head {
            stage: self.stage.parse()?,
            ending: self.status.parse().ok(),
            target: parsed(self.target)?,
            base: parsed(self.base_commit)?,
            round: self.round.map(id),
            steering_iterations: self.steering_iterations as u32,
            human_review_round_trips: self.human_review_round_trips as u32,
            card: parsed(self.card_reason)?.zip(self.card_opened_at).map(|(reason, opened_at)| Card {
                reason,
                detail,
                opened_at,
            }),
            halt: self.halt.map(from_value).transpose()?,
            usage: usage(self.input_tokens, self.output_tokens, self.cost_micros),
            cost_forgiven: Cost(self.cost_forgiven_micros as u64),
            delivery: self.delivery.map(from_value).transpose()?,
            merged_commit: parsed(self.merged_commit)?,
            pull_request_url: self.pull_request_url.map(Text::from),
            preview: self.preview.map(from_value).transpose()?,
            last_sequence: self.last_sequence as u64,
            created_at: self.created_at,
        })
    }
}

#[derive(Queryable, Selectable, Serialize)]
#[diesel(table_name = subtasks)]
pub(crate) struct SubtaskRow {
    run_id: Uuid,
    pub number: i32,
    version: i64,
    id: String,
    status: String,
    depends_on: Vec<i32>,
    assigned_agent: Option<String>,
    locked_out_agents: Vec<String>,
    recovery_attempts: i32,
    turns: i32,
    failures_in_a_row: i32,
    last_failure: Option<String>,
    given_up: bool,
    child_run_id: Option<Uuid>,
    conversation_host: Option<Uuid>,
    conversation_used_at: Option<Time>,
    work: Option<Value>,
    draft: Option<Value>,
    instructions: Vec<i32>,
    job: Option<i32>,
}

impl SubtaskRow {
    pub fn new(run: &Run, version: i64, number: SubtaskNo, subtask: &Subtask) -> Self {
        Self {
            run_id: run.id.0,
            number: column(number),
            version,
            id: run.planned(number).id.to_string(),
            status: subtask.status.to_string(),
            depends_on: columns(&subtask.depends_on),
            assigned_agent: shown(&subtask.agent),
            locked_out_agents: subtask.locked_out.iter().map(ToString::to_string).collect(),
            recovery_attempts: subtask.recovery_attempts as i32,
            turns: subtask.turns as i32,
            failures_in_a_row: subtask.failures_in_a_row as i32,
            last_failure: shown(&subtask.last_failure),
            given_up: subtask.given_up,
            child_run_id: subtask.child_run.map(|child_run| child_run.0),
            conversation_host: subtask.conversation.map(|conversation| conversation.host.0),
            conversation_used_at: subtask.conversation.map(|conversation| conversation.last_used),
            work: subtask.work.as_ref().map(json),
            draft: subtask.draft.as_ref().map(json),
            instructions: columns(&subtask.instructions),
            job: subtask.job.map(column),
        }
    }

    pub fn into_state(self) -> Result<Subtask> {
        let conversation = self.conversation_host.zip(self.conversation_used_at);
        Ok(Subtask {
            status: self.status.parse()?,
            depends_on: ids(self.depends_on),
            agent: parsed(self.assigned_agent)?,
            locked_out: self.locked_out_agents.iter().map(|name| name.parse()).collect::<Result<_, _>>()?,
            recovery_attempts: self.recovery_attempts as u32,
            turns: self.turns as u32,
            failures_in_a_row: self.failures_in_a_row as u32,
            last_failure: self.last_failure.map(Text::from),
            given_up: self.given_up,
            child_run: self.child_run_id.map(ChildRunId),
            conversation: conversation.map(|(host, last_used)| Conversation { host: HostId(host), last_used }),
            work: self.work.map(from_value).transpose()?,
            draft: self.draft.map(from_value).transpose()?,
            instructions: ids(self.instructions),
            job: self.job.map(id),
        })
    }
}

#[derive(Queryable, Selectable, Serialize)]
#[diesel(table_name = directives)]
pub(crate) struct DirectiveRow {
    run_id: Uuid,
    pub number: i32,
    version: i64,
    verb: Option<String>,
    source: String,
    severity: String,
    status: String,
    sender: String,
    feedback: String,
    evidence: Option<String>,
    round: i32,
    tree_hash: Option<String>,
    named: Vec<i32>,
    target_files: Option<Vec<String>>,
    implicated: Vec<i32>,
}

impl DirectiveRow {
    pub fn new(run: &Run, version: i64, number: DirectiveId, directive: &Directive) -> Self {
        Self {
            run_id: run.id.0,
            number: column(number),
            version,
            verb: shown(&directive.verb),
            source: directive.source.to_string(),
            severity: directive.severity.to_string(),
            status: directive.status.to_string(),
            sender: directive.sender.to_string(),
            feedback: directive.feedback.to_string(),
            evidence: shown(&directive.evidence),
            round: column(directive.round),
            tree_hash: shown(&directive.tree_hash),
            named: columns(&directive.named),
            target_files: directive.target_files.as_ref().map(|hints| hints.iter().map(Text::to_string).collect()),
            implicated: columns(&directive.implicated),
        }
    }

    pub fn into_state(self) -> Result<Directive> {
        Ok(Directive {
            verb: parsed(self.verb)?,
            source: self.source.parse()?,
            severity: self.severity.parse()?,
            status: self.status.parse()?,
            sender: self.sender.into(),
            feedback: self.feedback.into(),
            evidence: self.evidence.map(Text::from),
            round: id(self.round),
            tree_hash: self.tree_hash.map(Text::from),
            named: ids(self.named),
            target_files: self.target_files.map(|hints| hints.into_iter().map(Text::from).collect()),
            implicated: ids(self.implicated),
        })
    }
}

#[derive(Queryable, Selectable, Serialize)]
#[diesel(table_name = rounds)]
pub(crate) struct RoundRow {
    run_id: Uuid,
    pub number: i32,
    version: i64,
    base_commit: String,
    tree_hash: String,
    included: Value,
    results: Value,
    rejected: bool,
    created_at: Time,
}

impl RoundRow {
    pub fn new(run: &Run, version: i64, number: RoundNo, round: &Round) -> Self {
        Self {
            run_id: run.id.0,
            number: column(number),
            version,
            base_commit: round.base.to_string(),
            tree_hash: round.tree.to_string(),
            included: json(&round.included),
            results: json(&round.results),
            rejected: round.rejected,
            created_at: round.created_at,
        }
    }

    pub fn into_state(self) -> Result<Round> {
        Ok(Round {
            base: self.base_commit.parse()?,
            tree: self.tree_hash.parse()?,
            included: from_value(self.included)?,
            results: from_value(self.results)?,
            rejected: self.rejected,
            created_at: self.created_at,
        })
    }
}

#[derive(Queryable, Selectable, Serialize)]
#[diesel(table_name = jobs)]
pub(crate) struct JobRow {
    run_id: Uuid,
    pub number: i32,
    version: i64,
    lane: String,
    subject: String,
    agent: Option<String>,
    max_parallel: Option<i32>,
    resume_on: Option<Uuid>,
    spec: Value,
    status: String,
    attempt: i32,
    losses: i32,
    pause_reason: Option<String>,
    paused_until: Option<Time>,
    paused_seconds: i32,
    cut_short: bool,
    input_tokens: Option<i64>,
    output_tokens: Option<i64>,
    cost_micros: Option<i64>,
}

impl JobRow {
    pub fn new(run: &Run, version: i64, number: JobId, job: &Job) -> Self {
        let (input_tokens, output_tokens, cost_micros) = usage_columns(job.usage);
        Self {
            run_id: run.id.0,
            number: column(number),
            version,
            lane: job.spec.lane().to_string(),
            subject: job.spec.subject(run).to_owned(),
            agent: shown(&job.spec.agent(run)),
            max_parallel: job.spec.limited_agent(run).and_then(|agent| agent.max_parallel?.try_into().ok()),
            resume_on: job.turn().and_then(|turn| turn.resume_on).map(|host| host.0),
            spec: json(&job.spec),
            status: job.status.to_string(),
            attempt: job.attempt as i32,
            losses: job.losses as i32,
            pause_reason: job.pause.as_ref().map(|pause| pause.reason.to_string()),
            paused_until: job.pause.as_ref().map(|pause| pause.until),
            paused_seconds: job.paused_seconds as i32,
            cut_short: job.cut_short,
            input_tokens,
            output_tokens,
            cost_micros,
        }
    }

    pub fn into_state(self) -> Result<Job> {
        Ok(Job {
            spec: Arc::new(from_value(self.spec)?),
            status: self.status.parse()?,
            attempt: self.attempt as u32,
            losses: self.losses as u32,
            pause: self
                .pause_reason
                .zip(self.paused_until)
                .map(|(reason, until)| Pause { reason: reason.into(), until }),
            paused_seconds: self.paused_seconds as u32,
            cut_short: self.cut_short,
            usage: usage(self.input_tokens, self.output_tokens, self.cost_micros),
        })
    }
}

#[derive(Queryable, Selectable, Serialize)]
#[diesel(table_name = events)]
pub(crate) struct EventRow {
    run_id: Uuid,
    sequence: i64,
    #[serde(rename = "type")]
    kind: String,
    payload: Value,
    created_at: Time,
}

impl EventRow {
    pub fn new(event: &Event) -> Self {
        let mut tagged = json(&event.what);
        Self {
            run_id: event.run_id.0,
            sequence: event.sequence as i64,
            kind: tagged["type"].as_str().unwrap_or_default().to_owned(),
            payload: tagged["payload"].take(),
            created_at: event.timestamp,
        }
    }

    pub fn into_state(self) -> Result<Event> {
        let what = from_value(Value::from_iter([("type", Value::String(self.kind)), ("payload", self.payload)]))?;
        Ok(Event { run_id: RunId(self.run_id), sequence: self.sequence as u64, timestamp: self.created_at, what })
    }
}

pub(crate) fn json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("stored types have only string keys")
}

pub(crate) fn column(id: impl RowId) -> i32 {
    id.index().wrapping_add(1) as i32
}

pub(crate) fn id<K: RowId>(column: i32) -> K {
    K::from_index(column as usize - 1)
}

fn columns<K: RowId>(ids: &[K]) -> Vec<i32> {
    ids.iter().copied().map(column).collect()
}

fn ids<K: RowId>(columns: Vec<i32>) -> Vec<K> {
    columns.into_iter().map(id).collect()
}

fn shown(value: &Option<impl ToString>) -> Option<String> {
    value.as_ref().map(ToString::to_string)
}

pub(crate) fn parsed<T: FromStr>(column: Option<String>) -> Result<Option<T>, T::Err> {
    column.map(|text| text.parse()).transpose()
}

fn usage_columns(usage: Usage) -> (Option<i64>, Option<i64>, Option<i64>) {
    (usage.input_tokens.map(|n| n as i64), usage.output_tokens.map(|n| n as i64), usage.cost.map(|cost| cost.0 as i64))
}

fn usage(input: Option<i64>, output: Option<i64>, micros: Option<i64>) -> Usage {
    Usage {
        input_tokens: input.map(|n| n as u64),
        output_tokens: output.map(|n| n as u64),
        cost: micros.map(|n| Cost(n as u64)),
    }
}
