//! Who is still alive. None of this is a run's state, so none of it takes the run's guard.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::{exists, not, now};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use uuid::Uuid;

use super::holds::Hold;
use crate::run::{Attempt, HostId, JobId, JobStatus, RunId};
use crate::store::columns::{ago, column, id};
use crate::store::connection::pool::Timeout;
use crate::store::handle::Store;
use crate::store::tables::{hosts, jobs};

/// What renewing a lease learns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heartbeat {
    Current,
    CutShort,
    /// The job was cancelled, or handed to another worker.
    Superseded,
}

impl Store {
    /// Renews the attempt's lease, if it is still the current one.
    pub async fn heartbeat(&self, run: RunId, attempt: Attempt) -> Result<Heartbeat> {
        let current = jobs::table
            .find((run.0, column(attempt.job)))
            .filter(jobs::status.eq(JobStatus::Running.as_str()).and(jobs::attempt.eq(attempt.number.cast_signed())));
        let renew = diesel::update(current).set(jobs::seen_at.eq(now)).returning(jobs::cut_short);
        Ok(match renew.get_result(&mut self.database.connection(Timeout::BRIEF).await?).await.optional()? {
            Some(false) => Heartbeat::Current,
            Some(true) => Heartbeat::CutShort,
            None => Heartbeat::Superseded,
        })
    }

    pub async fn expired_leases(&self, lease: Duration) -> Result<Vec<(RunId, Attempt)>> {
        let expired = jobs::table
            .filter(jobs::status.eq(JobStatus::Running.as_str()).and(jobs::held.is_null()))
            .filter(jobs::seen_at.lt(ago(lease)))
            .select((jobs::run_id, jobs::number, jobs::attempt));
        let rows: Vec<(Uuid, i32, i32)> = expired.load(&mut self.connection().await?).await?;
        let attempt = |(run, job, number): (_, _, i32)| (RunId(run), Attempt { job: id(job), number: number as u32 });
        Ok(rows.into_iter().map(attempt).collect())
    }

    pub async fn host_is_alive(&self, host: HostId) -> Result<()> {
        let insert = diesel::insert_into(hosts::table).values(hosts::id.eq(host.0));
        let upsert = insert.on_conflict(hosts::id).do_update().set(hosts::seen_at.eq(now));
        upsert.execute(&mut self.database.connection(Timeout::BRIEF).await?).await?;
        Ok(())
    }

    /// The queued turns whose conversation is on a host that has been silent for a lease.
    pub async fn stranded_jobs(&self, lease: Duration) -> Result<Vec<(RunId, JobId)>> {
        let alive = hosts::table.filter(hosts::seen_at.gt(ago(lease))).filter(jobs::resume_on.eq(hosts::id.nullable()));
        let stranded = jobs::table
            .filter(jobs::status.eq(JobStatus::Queued.as_str()))
            .filter(jobs::held.is_distinct_from(Hold::Unreadable.as_str()))
            .filter(jobs::resume_on.is_not_null().and(not(exists(alive))))
            .select((jobs::run_id, jobs::number));
        let rows: Vec<(Uuid, i32)> = stranded.load(&mut self.connection().await?).await?;
        Ok(rows.into_iter().map(|(run, job)| (RunId(run), id(job))).collect())
    }
}
