//! Leases and offers. None of this is a run's state, so none of it takes the run's guard.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::{IntervalDsl, now};
use diesel::expression::{SqlLiteral, UncheckedBind};
use diesel::pg::data_types::PgInterval;
use diesel::prelude::*;
use diesel::sql_types::{self as sql, Untyped};
use diesel_async::RunQueryDsl;
use uuid::Uuid;

use super::holds::behind_another_delivery;
use crate::keyword::keywords;
use crate::run::view::Waiting;
use crate::run::*;
use crate::store::connection::prepared::prepared;
use crate::store::runs::rows::{column, id, parsed};
use crate::store::tables::*;
use crate::store::{Patience, Store};
use crate::wire::JobMessage;

keywords! {
    /// Why a worker that was offered a job left it queued.
    pub enum Hold {
        AgentBusy = "agent_busy",
        /// Deliveries to one target take turns. Side by side, each would keep moving the target under the others.
        DeliveryAhead = "delivery_ahead",
        RepoNotAllowed = "repo_not_allowed",
    }
}

/// What a heartbeat learns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pulse {
    Current,
    CutShort,
    /// The job was cancelled, or handed to another worker.
    Superseded,
}

/// The jobs that should each have a message in one queue.
pub struct Backlog {
    pub lane: Lane,
    pub host: Option<HostId>,
    pub jobs: i64,
}

#[derive(QueryableByName)]
#[diesel(table_name = jobs)]
struct BacklogRow {
    lane: String,
    resume_on: Option<Uuid>,
    #[diesel(sql_type = sql::BigInt)]
    total: i64,
}

#[derive(QueryableByName)]
#[diesel(table_name = jobs)]
struct OfferRow {
    run_id: Uuid,
    number: i32,
    lane: String,
    subject: String,
    agent: Option<String>,
    resume_on: Option<Uuid>,
}

const ON_OFFER: &str = "status = 'queued' AND (held IS NULL OR held = 'repo_not_allowed') \
                        AND (paused_until IS NULL OR seen_at >= paused_until)";

/// The condition of the index `resting_jobs`. Both columns are set only while a job is queued.
const RESTING: &str = "(held IS NOT NULL OR paused_until IS NOT NULL)";

/// Marks the jobs that `choice` selects as offered. Rows that a rival holds are skipped: it is dealing with them.
fn offer(choice: &str) -> String {
    format!(
        "UPDATE jobs SET seen_at = now(), held = CASE WHEN held = 'repo_not_allowed' THEN held END \
         WHERE ctid = ANY (ARRAY(SELECT ctid FROM jobs WHERE {choice} FOR UPDATE SKIP LOCKED)) \
         RETURNING run_id, number, lane, subject, agent, resume_on"
    )
}

fn messages(rows: Vec<OfferRow>) -> Result<Vec<JobMessage>> {
    let message = |row: OfferRow| {
        Ok(JobMessage {
            run_id: RunId(row.run_id),
            job: id(row.number),
            lane: row.lane.parse()?,
            subject: row.subject,
            agent: parsed(row.agent)?,
            resume_on: row.resume_on.map(HostId),
        })
    };
    rows.into_iter().map(message).collect()
}

/// By the database's clock, which is the one that all workers share.
pub(crate) fn ago(duration: Duration) -> Ago {
    diesel::dsl::sql::<sql::Timestamptz>("now() - ").bind::<sql::Interval, _>(interval(duration))
}

type Ago = UncheckedBind<SqlLiteral<sql::Timestamptz>, diesel::dsl::AsExprOf<PgInterval, sql::Interval>>;

fn interval(duration: Duration) -> PgInterval {
    (duration.as_micros() as i64).microseconds()
}

impl Store {
    /// Renews the attempt's lease, if it is still the current one.
    pub async fn heartbeat(&self, run: RunId, attempt: Attempt) -> Result<Pulse> {
        let current = jobs::status.eq(JobStatus::Running.as_str()).and(jobs::attempt.eq(attempt.number as i32));
        let renew =
            diesel::update(jobs::table.find((run.0, column(attempt.job))).filter(current)).set(jobs::seen_at.eq(now));
        let mut connection = self.connection_with(Patience::BRIEF).await?;
        Ok(match renew.returning(jobs::cut_short).get_result(&mut connection).await.optional()? {
            Some(false) => Pulse::Current,
            Some(true) => Pulse::CutShort,
            None => Pulse::Superseded,
        })
    }

    pub async fn expired_leases(&self, lease: Duration) -> Result<Vec<(RunId, Attempt)>> {
        let expired = diesel::dsl::sql::<sql::Bool>("status = 'running'").and(jobs::seen_at.lt(ago(lease)));
        let query = jobs::table.filter(expired).select((jobs::run_id, jobs::number, jobs::attempt));
        let rows: Vec<(Uuid, i32, i32)> = query.load(&mut self.connection().await?).await?;
        Ok(rows
            .into_iter()
            .map(|(run, job, number)| (RunId(run), Attempt { job: id(job), number: number as u32 }))
            .collect())
    }

    pub async fn host_is_alive(&self, host: HostId) -> Result<()> {
        let insert = diesel::insert_into(hosts::table).values(hosts::id.eq(host.0));
        insert
            .on_conflict(hosts::id)
            .do_update()
            .set(hosts::seen_at.eq(now))
            .execute(&mut self.connection_with(Patience::BRIEF).await?)
            .await?;
        Ok(())
    }

    /// The queued turns whose conversation is on a host that has been silent for a lease.
    pub async fn stranded_jobs(&self, lease: Duration) -> Result<Vec<JobMessage>> {
        let query = diesel::sql_query(
            "SELECT run_id, number, lane, subject, agent, resume_on FROM jobs WHERE status = 'queued' \
             AND resume_on IS NOT NULL AND NOT EXISTS (SELECT FROM hosts WHERE id = resume_on AND seen_at > now() - $1)",
        );
        messages(query.bind::<sql::Interval, _>(interval(lease)).load(&mut self.connection().await?).await?)
    }

    /// The first job on offer of the run whose id follows `after`, starting over from the lowest id after the highest.
    pub async fn next_runs_job(&self, lane: Lane, after: RunId) -> Result<Option<JobMessage>> {
        let first = |range| {
            format!(
                "(SELECT run_id, number, lane, subject, agent, resume_on FROM jobs WHERE status = 'queued' \
                 AND lane = $1 AND run_id {range} $2::uuid AND held IS NULL AND paused_until IS NULL AND resume_on IS NULL \
                 ORDER BY run_id, number LIMIT 1)"
            )
        };
        let query = prepared::<Untyped>(
            format!("{} UNION ALL {} LIMIT 1", first(">"), first("<=")),
            [lane.to_string(), after.to_string()],
        );
        Ok(messages(query.load(&mut self.connection().await?).await?)?.pop())
    }

    pub async fn hold(&self, run: RunId, job: JobId, hold: Hold) -> Result<()> {
        let queued = jobs::table.find((run.0, column(job))).filter(jobs::status.eq(JobStatus::Queued.as_str()));
        diesel::update(queued).set(jobs::held.eq(hold.as_str())).execute(&mut self.connection().await?).await?;
        Ok(())
    }

    /// The jobs whose pause is over, the deliveries whose turn has come, and as many jobs of a busy agent as now fit.
    pub async fn offer_rested_jobs(&self) -> Result<Vec<JobMessage>> {
        let is_behind = behind_another_delivery("jobs.run_id");
        let choice = format!(
            "{RESTING} AND (paused_until <= now() AND seen_at < paused_until \
            OR held = 'delivery_ahead' AND NOT {is_behind} OR (run_id, number) IN (\
            SELECT run_id, number FROM (\
                SELECT *, row_number() OVER (PARTITION BY agent ORDER BY seen_at, number) AS place \
                FROM jobs WHERE {RESTING} AND held = 'agent_busy') AS waiting \
            WHERE place + (SELECT count(*) FROM jobs WHERE status = 'running' AND agent = waiting.agent) <= max_parallel))"
        );
        messages(prepared::<Untyped>(offer(&choice), []).load(&mut self.connection().await?).await?)
    }

    /// For each queue that has had a job on offer for longer than `age`.
    pub async fn backlogs(&self, age: Duration) -> Result<Vec<Backlog>> {
        let query = diesel::sql_query(format!(
            "SELECT lane, resume_on, count(*) AS total FROM jobs WHERE {ON_OFFER} \
             GROUP BY lane, resume_on HAVING min(seen_at) < now() - $1"
        ));
        let rows: Vec<BacklogRow> =
            query.bind::<sql::Interval, _>(interval(age)).load(&mut self.connection().await?).await?;
        rows.into_iter()
            .map(|row| Ok(Backlog { lane: row.lane.parse()?, host: row.resume_on.map(HostId), jobs: row.total }))
            .collect()
    }

    /// The `count` longest-offered jobs of a queue that is short of messages.
    pub async fn offer_again(&self, backlog: &Backlog, age: Duration, count: i64) -> Result<Vec<JobMessage>> {
        let choice = format!(
            "{ON_OFFER} AND lane = $1 AND resume_on IS NOT DISTINCT FROM $2 AND seen_at < now() - $3 ORDER BY seen_at LIMIT $4"
        );
        let query = diesel::sql_query(offer(&choice))
            .bind::<sql::Text, _>(backlog.lane.as_str())
            .bind::<sql::Nullable<sql::Uuid>, _>(backlog.host.map(|host| host.0))
            .bind::<sql::Interval, _>(interval(age))
            .bind::<sql::BigInt, _>(count);
        messages(query.load(&mut self.connection().await?).await?)
    }

    /// Why a job of this run is not being taken, if one has been left for a while.
    pub async fn waiting(&self, run: RunId) -> Result<Option<Waiting>> {
        let left = jobs::held.is_not_null().or(jobs::seen_at.lt(ago(Duration::from_secs(3))));
        let queued =
            jobs::table.filter(jobs::run_id.eq(run.0).and(jobs::status.eq(JobStatus::Queued.as_str())).and(left));
        let queued = queued.filter(jobs::lane.ne(Lane::Preview.as_str()));
        let query = queued.order(jobs::held).select((jobs::lane, jobs::agent, jobs::held));
        let row: Option<(String, Option<String>, Option<String>)> =
            query.first(&mut self.connection().await?).await.optional()?;
        let Some((lane, agent, held)) = row else { return Ok(None) };
        let reason = match parsed(held)? {
            Some(Hold::AgentBusy) => {
                format!("{} is running as many jobs as its max_parallel allows", agent.unwrap_or_default())
            }
            Some(Hold::DeliveryAhead) => "another run is being delivered to the same target".to_owned(),
            Some(Hold::RepoNotAllowed) => "no worker serves this repository; start one with --allow-repo".to_owned(),
            None => format!("no worker with a free slot has taken a job from reconvene.jobs.{lane}"),
        };
        Ok(Some(Waiting { reason: reason.into(), until: None }))
    }
}
