//! `jobs`, less the two columns that `queue` keeps.

use anyhow::Result;
use diesel::prelude::*;
use serde_json::Value;
use uuid::Uuid;

use crate::run::{Job, JobId, Pause, Run, Time};
use crate::store::columns::{column, shown, usage, usage_columns};
use crate::store::runs::json::Stored;
use crate::store::tables::jobs;

#[derive(AsChangeset, Insertable, Queryable, Selectable)]
#[diesel(table_name = jobs, treat_none_as_null = true, treat_none_as_default_value = false)]
#[diesel(primary_key(run_id, number))]
pub(crate) struct JobRow {
    run_id: Uuid,
    pub number: i32,
    version: i64,
    #[diesel(skip_update)]
    lane: String,
    #[diesel(skip_update)]
    subject: String,
    #[diesel(skip_update)]
    agent: Option<String>,
    #[diesel(skip_update)]
    max_parallel: Option<i32>,
    #[diesel(skip_update)]
    resume_on: Option<Uuid>,
    #[diesel(skip_update)]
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
        let [input_tokens, output_tokens, cost_micros] = usage_columns(job.usage);
        Self {
            run_id: run.id.0,
            number: column(number),
            version,
            lane: job.spec.lane().to_string(),
            subject: job.spec.subject(run).to_owned(),
            agent: shown(&job.spec.agent(run)),
            max_parallel: job.spec.limited_agent(run).and_then(|agent| agent.max_parallel?.try_into().ok()),
            resume_on: job.turn().and_then(|turn| turn.resume_on).map(|host| host.0),
            spec: job.spec.to_json(),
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
            spec: Stored::from_json(self.spec)?,
            status: self.status.parse()?,
            attempt: self.attempt as u32,
            losses: self.losses as u32,
            pause: self
                .pause_reason
                .zip(self.paused_until)
                .map(|(reason, until)| Pause { reason: reason.into(), until }),
            paused_seconds: self.paused_seconds as u32,
            cut_short: self.cut_short,
            usage: usage([self.input_tokens, self.output_tokens, self.cost_micros]),
        })
    }
}
