//! Offering queued jobs to the broker. None of this is a run's state, so none of it takes the run's guard.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::{count_star, min};
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Interval, Nullable, Text};
use diesel_async::RunQueryDsl;
use uuid::Uuid;

use super::holds::{self, Hold};
use crate::run::{HostId, JobId, JobStatus, Lane, RunId};
use crate::store::columns::{ago, id, interval, parsed};
use crate::store::handle::Store;
use crate::store::tables::{jobs, jobs_on_offer};
use crate::wire::JobMessage;

/// The jobs that should each have a message in one queue.
pub struct Backlog {
    pub lane: Lane,
    pub host: Option<HostId>,
    pub jobs: i64,
}

#[derive(Queryable, QueryableByName, Selectable)]
#[diesel(table_name = jobs)]
struct OfferRow {
    run_id: Uuid,
    number: i32,
    lane: String,
    subject: String,
    agent: Option<String>,
    resume_on: Option<Uuid>,
}

impl OfferRow {
    fn into_message(self) -> Result<JobMessage> {
        Ok(JobMessage {
            run_id: RunId(self.run_id),
            job: id(self.number),
            lane: self.lane.parse()?,
            subject: self.subject,
            agent: parsed(self.agent)?,
            resume_on: self.resume_on.map(HostId),
        })
    }
}

impl Store {
    /// The first job on offer of the run whose id follows `after`, starting over from the lowest id after the highest.
    pub async fn next_runs_job(&self, lane: Lane, after: RunId) -> Result<Option<JobMessage>> {
        let mut connection = self.connection().await?;
        let in_order = jobs::table
            .filter(jobs::status.eq(JobStatus::Queued.as_str()).and(jobs::lane.eq(lane.as_str())))
            .filter(jobs::held.is_null().and(jobs::paused_until.is_null()).and(jobs::resume_on.is_null()))
            .order((jobs::run_id, jobs::number))
            .select(OfferRow::as_select());
        let row = match in_order.filter(jobs::run_id.gt(after.0)).first(&mut connection).await.optional()? {
            Some(row) => Some(row),
            None => in_order.first(&mut connection).await.optional()?,
        };
        row.map(OfferRow::into_message).transpose()
    }

    pub async fn hold(&self, run: RunId, job: JobId, hold: Hold) -> Result<()> {
        holds::hold(&mut *self.connection().await?, run, job, hold).await
    }

    /// The jobs that were paused or held, and no longer need be.
    pub async fn offer_unblocked_jobs(&self) -> Result<Vec<JobMessage>> {
        let rows = diesel::sql_query(include_str!("offer_unblocked.sql")).load(&mut self.connection().await?).await?;
        rows.into_iter().map(OfferRow::into_message).collect()
    }

    /// For each queue that has had a job on offer for longer than `age`.
    pub async fn backlogs(&self, age: Duration) -> Result<Vec<Backlog>> {
        use jobs_on_offer::{lane, resume_on, seen_at};
        let queues = jobs_on_offer::table.group_by((lane, resume_on)).select((lane, resume_on, count_star()));
        let overdue = queues.having(min(seen_at).lt(ago(age).nullable()));
        let rows: Vec<(String, Option<Uuid>, i64)> = overdue.load(&mut self.connection().await?).await?;
        let backlog = |(name, host, jobs): (String, Option<Uuid>, i64)| {
            Ok(Backlog { lane: name.parse()?, host: host.map(HostId), jobs })
        };
        rows.into_iter().map(backlog).collect()
    }

    /// The `count` longest-offered jobs of a queue that is short of messages.
    pub async fn offer_again(&self, backlog: &Backlog, age: Duration, count: i64) -> Result<Vec<JobMessage>> {
        let query = diesel::sql_query(include_str!("offer_again.sql"))
            .bind::<Text, _>(backlog.lane.as_str())
            .bind::<Nullable<diesel::sql_types::Uuid>, _>(backlog.host.map(|host| host.0))
            .bind::<Interval, _>(interval(age))
            .bind::<BigInt, _>(count);
        query.load(&mut self.connection().await?).await?.into_iter().map(OfferRow::into_message).collect()
    }
}
