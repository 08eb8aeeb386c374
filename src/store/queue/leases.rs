//! Who is still alive. None of this is a run's state, so none of it takes the run's guard.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::now;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use uuid::Uuid;

use super::holds::Hold;
use crate::run::{Attempt, HostId, JobId, JobStatus, RunId, Time};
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

    /// The running attempts that were last heard of more than `quiet` from now, and when that was. A clock that has
    /// been set back puts it in the future.
    pub async fn quiet_attempts(&self, quiet: Duration) -> Result<Vec<((RunId, Attempt), Time)>> {
        let expired = jobs::table
            .filter(jobs::status.eq(JobStatus::Running.as_str()).and(jobs::held.is_null()))
            .filter(jobs::seen_at.lt(ago(quiet)).or(jobs::seen_at.gt(now)))
            .select((jobs::run_id, jobs::number, jobs::attempt, jobs::seen_at));
        let rows: Vec<(Uuid, i32, i32, Time)> = expired.load(&mut self.connection().await?).await?;
        let attempt = |(run, job, number, seen): (_, _, i32, _)| {
            ((RunId(run), Attempt { job: id(job), number: number as u32 }), seen)
        };
        Ok(rows.into_iter().map(attempt).collect())
    }

    pub async fn host_is_alive(&self, host: HostId) -> Result<()> {
        let insert = diesel::insert_into(hosts::table).values(hosts::id.eq(host.0));
        let upsert = insert.on_conflict(hosts::id).do_update().set(hosts::seen_at.eq(now));
        upsert.execute(&mut self.database.connection(Timeout::BRIEF).await?).await?;
        Ok(())
    }

    /// The same for queued turns, by the host that has their conversation. None if it was never heard of.
    pub async fn turns_on_quiet_hosts(&self, quiet: Duration) -> Result<Vec<((RunId, JobId), Option<Time>)>> {
        let seen_at = hosts::seen_at.nullable();
        let stranded = jobs::table
            .left_join(hosts::table.on(jobs::resume_on.eq(hosts::id.nullable())))
            .filter(jobs::status.eq(JobStatus::Queued.as_str()).and(jobs::resume_on.is_not_null()))
            .filter(jobs::held.is_distinct_from(Hold::Unreadable.as_str()))
            .filter(seen_at.is_null().or(hosts::seen_at.lt(ago(quiet))).or(hosts::seen_at.gt(now)))
            .select((jobs::run_id, jobs::number, seen_at));
        let rows: Vec<(Uuid, i32, Option<Time>)> = stranded.load(&mut self.connection().await?).await?;
        Ok(rows.into_iter().map(|(run, job, seen)| ((RunId(run), id(job)), seen)).collect())
    }
}
