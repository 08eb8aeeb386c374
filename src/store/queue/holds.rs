//! What keeps a queued job from being claimed: its agent's rate limit or `max_parallel`, or an earlier delivery.

use anyhow::Result;
use diesel::prelude::*;
use diesel::sql_types as sql;
use diesel::upsert::excluded;
use diesel_async::{AsyncPgConnection, RunQueryDsl};

use crate::plan::{Agent, AgentName};
use crate::run::{JobId, Pause, Run, RunId, Time};
use crate::store::connection::prepared::prepared;
use crate::store::tables::{agent_pauses, jobs};

pub(crate) fn behind_another_delivery(run: &str) -> String {
    format!(
        "EXISTS (SELECT FROM runs this JOIN runs other USING (repo, target) WHERE this.id = {run} \
         AND other.landing_since IS NOT NULL AND (other.landing_since, other.id) < (this.landing_since, this.id))"
    )
}

pub(crate) fn rate_limits(condition: &str) -> String {
    format!("FROM agent_pauses WHERE {condition} AND until > now()")
}

pub(crate) async fn has_delivery_ahead(connection: &mut AsyncPgConnection, run: RunId) -> Result<bool> {
    let query = format!("SELECT {}", behind_another_delivery("$1::uuid"));
    Ok(prepared::<sql::Bool>(query, [run.to_string()]).get_result(connection).await?)
}

/// The rate limit that this agent is waiting out, in whichever run it was met.
pub(crate) async fn agent_pause(connection: &mut AsyncPgConnection, agent: &AgentName) -> Result<Option<Pause>> {
    let query = format!("SELECT reason, until {}", rate_limits("agent = $1"));
    let query = prepared::<(sql::Text, sql::Timestamptz)>(query, [agent.to_string()]);
    let row: Option<(String, Time)> = query.get_result(connection).await.optional()?;
    Ok(row.map(|(reason, until)| Pause { reason: reason.into(), until }))
}

/// For a claim that is written but not committed. Rivals queue up on the lock, so each counts itself and those before it.
pub(crate) async fn agent_has_room(connection: &mut AsyncPgConnection, agent: &Agent) -> Result<bool> {
    let (name, limit) = (agent.name.as_str(), agent.max_parallel.unwrap_or(u32::MAX));
    diesel::sql_query("SELECT pg_advisory_xact_lock(1, hashtext($1))")
        .bind::<sql::Text, _>(name)
        .execute(connection)
        .await?;
    let running = jobs::table.filter(diesel::dsl::sql::<sql::Bool>("status = 'running'").and(jobs::agent.eq(name)));
    Ok(running.count().get_result::<i64>(connection).await? <= i64::from(limit))
}

pub(crate) async fn pause_agent(
    connection: &mut AsyncPgConnection,
    run: &Run,
    job: JobId,
    pause: &Pause,
) -> Result<()> {
    use agent_pauses::{agent, reason, until};
    let Some(name) = run.jobs[job].spec.agent(run) else { return Ok(()) };
    let row = (agent.eq(name.as_str()), reason.eq(&*pause.reason), until.eq(pause.until));
    let upsert = diesel::insert_into(agent_pauses::table).values(row).on_conflict(agent).do_update();
    let newer = upsert.set((reason.eq(excluded(reason)), until.eq(excluded(until))));
    diesel::query_dsl::methods::FilterDsl::filter(newer, until.lt(excluded(until))).execute(connection).await?;
    Ok(())
}
