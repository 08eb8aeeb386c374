//! What agents and gates printed. An attempt keeps its first chunks and its latest ones.

use anyhow::Result;
use diesel::prelude::*;
use diesel::sql_types as sql;
use diesel_async::RunQueryDsl;

use crate::run::{Attempt, JobId, RunId};
use crate::store::columns::{column, id};
use crate::store::handle::Store;
use crate::store::tables::logs;
use crate::support::text::Text;
use crate::wire::LogChunk;

const FIRST_CHUNKS_KEPT: i32 = 64;
const LATEST_CHUNKS_KEPT: i32 = 448;

impl Store {
    pub async fn append_log(&self, run: RunId, attempt: Attempt, chunk: i32, text: &Text) -> Result<()> {
        let mut connection = self.connection().await?;
        // Under the lock a run's ids commit in order, so a reader's `id > cursor` skips nothing.
        diesel::sql_query(
            "WITH turn AS MATERIALIZED (SELECT pg_advisory_xact_lock(2, hashtext($1::text))) \
             INSERT INTO logs (run_id, job, attempt, chunk, text) SELECT $1, $2, $3, $4, $5 FROM turn",
        )
        .bind::<sql::Uuid, _>(run.0)
        .bind::<sql::Integer, _>(column(attempt.job))
        .bind::<sql::Integer, _>(attempt.number as i32)
        .bind::<sql::Integer, _>(chunk)
        .bind::<sql::Text, _>(&**text)
        .execute(&mut connection)
        .await?;

        if chunk > FIRST_CHUNKS_KEPT + LATEST_CHUNKS_KEPT {
            let of_attempt = logs::run_id
                .eq(run.0)
                .and(logs::job.eq(column(attempt.job)))
                .and(logs::attempt.eq(attempt.number as i32));
            let chunks = |from: i32, to: i32| logs::table.filter(of_attempt.and(logs::chunk.between(from, to)));
            diesel::delete(chunks(FIRST_CHUNKS_KEPT + 1, chunk - LATEST_CHUNKS_KEPT)).execute(&mut connection).await?;
            let notice = logs::text.eq("\n[... the middle of this log was not kept ...]\n");
            diesel::update(chunks(FIRST_CHUNKS_KEPT, FIRST_CHUNKS_KEPT)).set(notice).execute(&mut connection).await?;
        }
        Ok(())
    }

    /// The chunks after the id `after`, of these jobs or of all. `describe` gives a job's subject and label.
    pub async fn logs(
        &self,
        run: RunId,
        jobs: Option<&[JobId]>,
        (after, limit): (i64, i64),
        describe: impl Fn(JobId) -> Option<(String, String)>,
    ) -> Result<Vec<LogChunk>> {
        let mut query = logs::table.filter(logs::run_id.eq(run.0).and(logs::id.gt(after))).into_boxed();
        if let Some(jobs) = jobs {
            query = query.filter(logs::job.eq_any(jobs.iter().copied().map(column).collect::<Vec<_>>()));
        }
        let query = query.order(logs::id).limit(limit).select((logs::id, logs::job, logs::attempt, logs::text));
        let rows: Vec<(i64, i32, i32, String)> = query.load(&mut self.connection().await?).await?;
        let chunk = |(chunk, job, attempt, text): (i64, i32, i32, String)| {
            let (subject, label) = describe(id(job))?;
            Some(LogChunk { id: chunk, job: id(job), attempt: attempt as u32, subject, label, text: text.into() })
        };
        Ok(rows.into_iter().map_while(chunk).collect())
    }
}
