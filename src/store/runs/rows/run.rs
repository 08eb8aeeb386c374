//! `runs`: where a run stands.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use diesel::prelude::*;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use crate::run::{Approval, Card, Cost, Delivered, Phase, PlanStatus, Run, RunState, Stage, Time};
use crate::store::columns::{column, id, json, parsed, shown, usage, usage_columns};
use crate::store::runs::json::Stored;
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
        let goal = run.submission.goal.shortened(2_000).to_string();
        Self { id: run.id.0, goal, repo: run.repo.id().to_string(), labels: json(&run.submission.labels) }
    }

    /// None if they cannot be read, so that one run cannot break a list.
    pub fn labels(&self) -> BTreeMap<Text, Text> {
        BTreeMap::deserialize(&self.labels).unwrap_or_default()
    }
}

#[derive(AsChangeset, Clone, Insertable, Queryable, Selectable)]
#[diesel(table_name = runs, treat_none_as_null = true, treat_none_as_default_value = false)]
pub(crate) struct RunRow {
    pub version: i64,
    status: String,
    plan_status: String,
    stage: String,
    target: Option<String>,
    git_dir: Option<String>,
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
    notices: Option<Value>,
    extras: Option<Value>,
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
            stage: state.stage().to_string(),
            target: shown(&state.target),
            git_dir: shown(&state.git_dir),
            base_commit: shown(&state.base),
            round: state.round.map(column),
            steering_iterations: state.steering_iterations as i32,
            human_review_round_trips: state.human_review_round_trips as i32,
            card_reason: state.card().map(|card| card.reason.to_string()),
            card_detail: state.card().map(|card| card.detail.to_string()),
            card_opened_at: state.card().map(|card| card.opened_at),
            halt: state.halt().map(Stored::to_json),
            input_tokens,
            output_tokens,
            cost_micros,
            cost_forgiven_micros: state.cost_forgiven.0 as i64,
            delivery: state.approval().map(Stored::to_json),
            landing_since: state.landing_since(),
            merged_commit: state.delivered().map(|delivered| delivered.commit.to_string()),
            pull_request_url: state.pull_request_url().map(Text::to_string),
            preview: state.preview.as_ref().map(Stored::to_json),
            notices: (!state.notices.is_empty()).then(|| state.notices.to_json()),
            extras: (state.proposal.is_some() || state.pull_request.is_some()).then(
                || serde_json::json!({ "proposal": state.proposal, "pull_request": state.pull_request.to_json() }),
            ),
            last_sequence: state.last_sequence as i64,
            created_at: state.created_at,
        }
    }

    pub fn into_state(mut self) -> Result<RunState> {
        let phase = self.take_phase()?;
        let preview = self.preview.take().map(Stored::from_json).transpose()?;
        let notices = self.notices.take().map(Stored::from_json).transpose()?.unwrap_or_default();
        let mut extras = self.extras.take().unwrap_or_default();
        let mut extra = |key| extras.get_mut(key).map(Value::take).unwrap_or_default();
        let (proposal, pull_request) =
            (serde_json::from_value(extra("proposal"))?, Stored::from_json(extra("pull_request"))?);
        Ok(RunState { preview, notices, pull_request, proposal, ..self.with_phase(phase)? })
    }

    /// What the plain columns say of a run that cannot be read.
    pub fn into_remains(self, cause: &anyhow::Error) -> Result<RunState> {
        let phase = Phase::Unreadable {
            cause: cause.into(),
            stage: self.stage.parse()?,
            plan_status: self.plan_status.parse()?,
        };
        Ok(RunState { round: None, ..self.with_phase(phase)? })
    }

    /// For lists, which one run must not break.
    pub fn into_state_or_remains(self) -> Result<RunState> {
        self.clone().into_state().or_else(|cause| self.into_remains(&cause))
    }

    fn with_phase(self, phase: Phase) -> Result<RunState> {
        Ok(RunState {
            phase,
            target: parsed(self.target)?,
            git_dir: self.git_dir.map(Text::from),
            base: parsed(self.base_commit)?,
            round: self.round.map(id),
            steering_iterations: self.steering_iterations as u32,
            human_review_round_trips: self.human_review_round_trips as u32,
            usage: usage([self.input_tokens, self.output_tokens, self.cost_micros]),
            cost_forgiven: Cost(self.cost_forgiven_micros as u64),
            preview: None,
            notices: Vec::new(),
            proposal: None,
            pull_request: None,
            last_sequence: self.last_sequence as u64,
            created_at: self.created_at,
        })
    }

    fn take_phase(&mut self) -> Result<Phase> {
        Ok(match (self.stage.parse()?, self.plan_status.parse()?) {
            (Stage::Prepare, _) => Phase::Prepare,
            (Stage::Turns, _) => Phase::Turns { halt: self.halt.take().map(Stored::from_json).transpose()? },
            (Stage::Assemble, _) => Phase::Assemble,
            (Stage::Gates, _) => Phase::Gates,
            (Stage::Steering, _) => Phase::Steering,
            (Stage::Review, _) if self.delivery.is_some() => {
                Phase::MergeBlocked(self.take_card()?, self.take_approval()?)
            }
            (Stage::Review, _) => Phase::Review(self.take_card()?),
            (Stage::Merge, _) => Phase::Merge(self.take_approval()?),
            (Stage::PullRequest, _) => Phase::InPullRequest,
            (Stage::Scribe, _) => Phase::Scribe(self.take_delivered()?),
            (Stage::Done, PlanStatus::Complete) => Phase::Completed(self.take_delivered()?),
            (Stage::Done, PlanStatus::Declined) => Phase::Declined,
            (Stage::Done, _) => Phase::Stopped,
        })
    }

    fn take_card(&mut self) -> Result<Card> {
        let (reason, opened_at) =
            parsed(self.card_reason.take())?.zip(self.card_opened_at).context("it has no card")?;
        Ok(Card { reason, detail: self.card_detail.take().unwrap_or_default().into(), opened_at })
    }

    fn take_approval(&mut self) -> Result<Approval> {
        Approval::from_json(self.delivery.take().unwrap_or_default()).context("delivery")
    }

    fn take_delivered(&mut self) -> Result<Delivered> {
        Ok(Delivered {
            approval: self.take_approval()?,
            commit: parsed(self.merged_commit.take())?.context("it has no merged_commit")?,
            pull_request_url: self.pull_request_url.take().map(Text::from),
        })
    }
}
