//! `runs`: where a run stands.

use std::collections::BTreeMap;

use anyhow::Result;
use diesel::prelude::*;
use serde::Deserialize;
use serde_json::{Value, from_value};
use uuid::Uuid;

use crate::run::{Card, Cost, Run, RunState, Time};
use crate::store::columns::{column, id, json, parsed, shown, usage, usage_columns};
use crate::store::tables::runs;
use crate::support::text::Text;

/// The columns that are written once, for lists.
#[derive(Insertable, Queryable, Selectable)]
#[diesel(table_name = runs)]
pub(crate) struct NewRunRow {
    pub id: Uuid,
    pub goal: String,
    pub repo: String,
    labels: Value,
}

impl NewRunRow {
    pub fn new(run: &Run) -> Self {
        let goal = run.plan.goal.shortened(2_000).to_string();
        Self { id: run.id.0, goal, repo: run.repo.to_string(), labels: json(&run.plan.labels) }
    }

    /// None if they cannot be read, so that one run cannot break a list.
    pub fn labels(&self) -> BTreeMap<Text, Text> {
        BTreeMap::deserialize(&self.labels).unwrap_or_default()
    }
}

#[derive(AsChangeset, Insertable, Queryable, Selectable)]
#[diesel(table_name = runs, treat_none_as_null = true, treat_none_as_default_value = false)]
pub(crate) struct RunRow {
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

impl RunRow {
    pub fn new(state: &RunState, version: i64) -> Self {
        let [input_tokens, output_tokens, cost_micros] = usage_columns(state.usage);
        Self {
            version,
            status: state.status().to_string(),
            plan_status: state.plan_status().to_string(),
            stage: state.stage.to_string(),
            target: shown(&state.target),
            base_commit: shown(&state.base),
            round: state.round.map(column),
            steering_iterations: state.steering_iterations as i32,
            human_review_round_trips: state.human_review_round_trips as i32,
            card_reason: state.card.as_ref().map(|card| card.reason.to_string()),
            card_detail: state.card.as_ref().map(|card| card.detail.to_string()),
            card_opened_at: state.card.as_ref().map(|card| card.opened_at),
            halt: state.halt.as_ref().map(json),
            input_tokens,
            output_tokens,
            cost_micros,
            cost_forgiven_micros: state.cost_forgiven.0 as i64,
            delivery: state.delivery.as_ref().map(json),
            landing_since: state.landing_since(),
            merged_commit: shown(&state.merged_commit),
            pull_request_url: shown(&state.pull_request_url),
            preview: state.preview.as_ref().map(json),
            last_sequence: state.last_sequence as i64,
            created_at: state.created_at,
        }
    }

    /// What is left is read whatever has become of the JSON.
    pub fn without_json(self) -> Self {
        Self { halt: None, delivery: None, preview: None, ..self }
    }

    pub fn into_state(self) -> Result<RunState> {
        let detail = Text::from(self.card_detail.unwrap_or_default());
        Ok(RunState {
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
            usage: usage([self.input_tokens, self.output_tokens, self.cost_micros]),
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
