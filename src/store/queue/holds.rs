//! What keeps a queued job from being claimed: its agent's rate limit or `max_parallel`, or an earlier delivery.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::{exists, now};
use diesel::prelude::*;
use diesel::upsert::excluded;
use diesel_async::{AsyncPgConnection, RunQueryDsl, SimpleAsyncConnection};

use crate::plan::{Agent, AgentName};
use crate::run::view::Waiting;
use crate::run::{Input, JobId, JobStatus, Lane, Pause, Run, RunId, Time};
use crate::store::columns::{ago, column, parsed};
use crate::store::tables::{agent_pauses, jobs, waiting_deliveries};
use crate::support::keyword::keywords;

keywords! {
    /// Why a worker that was offered a job left it queued.
    pub enum Hold {
        AgentBusy = "agent_busy",
        /// Deliveries to one target take turns. Side by side, each would keep moving the target under the others.
        DeliveryAhead = "delivery_ahead",
        RepoNotAllowed = "repo_not_allowed",
        /// Its run cannot be read. This one is put on running jobs too.
        Unreadable = "unreadable",
    }
}

pub(crate) enum Obstacle {
    Held(Hold),
    Paused(Pause),
}

/// Counting an agent's jobs takes a lock, and a transaction that takes both must take the run's first.
pub(crate) fn needs_locked_run(run: &Run, inputs: &[Input]) -> bool {
    // A copy that does not know a job yet cannot claim it either.
    let is_limited = |job: &JobId| run.jobs.get(*job).is_some_and(|job| job.spec.limited_agent(run).is_some());
    inputs.iter().any(|input| matches!(input, Input::Claim { job } if is_limited(job)))
}

/// Why the job cannot be claimed now. `claimed` are the run's jobs that this transaction has claimed and not written.
pub(crate) async fn obstacle(
    connection: &mut AsyncPgConnection,
    run: &Run,
    job: JobId,
    claimed: &[JobId],
) -> Result<Option<Obstacle>> {
    let Some(spec) = run.claimable(job, chrono::Utc::now()).map(|job| &job.spec) else { return Ok(None) };
    if let Some(agent) = spec.agent(run)
        && let Some(pause) = agent_pause(connection, agent).await?
    {
        return Ok(Some(Obstacle::Paused(pause)));
    }
    if let Some(agent) = spec.limited_agent(run) {
        let unwritten = claimed.iter().filter(|&&job| run.jobs[job].spec.agent(run) == Some(&agent.name)).count();
        if !agent_has_room(connection, agent, unwritten).await? {
            return Ok(Some(Obstacle::Held(Hold::AgentBusy)));
        }
    }
    let is_behind = diesel::select(exists(waiting_deliveries::table.find(run.id.0)));
    let is_behind = spec.lane() == Lane::Merge && is_behind.get_result(connection).await?;
    Ok(is_behind.then_some(Obstacle::Held(Hold::DeliveryAhead)))
}

/// The rate limit that this agent is waiting out, in whichever run it was met.
async fn agent_pause(connection: &mut AsyncPgConnection, agent: &AgentName) -> Result<Option<Pause>> {
    let current = agent_pauses::table.find(agent.as_str()).filter(agent_pauses::until.gt(now));
    let row: Option<(String, Time)> =
        current.select((agent_pauses::reason, agent_pauses::until)).first(connection).await.optional()?;
    Ok(row.map(|(reason, until)| Pause { reason: reason.into(), until }))
}

/// Rivals queue up on the lock until each has committed, so each counts those before it.
async fn agent_has_room(connection: &mut AsyncPgConnection, agent: &Agent, unwritten: usize) -> Result<bool> {
    connection.batch_execute("SELECT pg_advisory_xact_lock(1, 0)").await?;
    let is_running = jobs::status.eq(JobStatus::Running.as_str()).and(jobs::held.is_null());
    let running: i64 =
        jobs::table.filter(is_running.and(jobs::agent.eq(agent.name.as_str()))).count().get_result(connection).await?;
    Ok(agent.max_parallel.is_none_or(|limit| running + (unwritten as i64) < limit.into()))
}

/// A pause that ends later stays.
pub(crate) async fn pause_agent(connection: &mut AsyncPgConnection, name: &AgentName, pause: &Pause) -> Result<()> {
    use agent_pauses::{agent, reason, until};
    let row = (agent.eq(name.as_str()), reason.eq(&*pause.reason), until.eq(pause.until));
    let upsert = diesel::insert_into(agent_pauses::table).values(row).on_conflict(agent).do_update();
    let newer = upsert.set((reason.eq(excluded(reason)), until.eq(excluded(until))));
    diesel::query_dsl::methods::FilterDsl::filter(newer, until.lt(excluded(until))).execute(connection).await?;
    Ok(())
}

pub(crate) async fn hold(connection: &mut AsyncPgConnection, run: RunId, job: JobId, hold: Hold) -> Result<()> {
    let queued = jobs::table.find((run.0, column(job))).filter(jobs::status.eq(JobStatus::Queued.as_str()));
    diesel::update(queued).set(jobs::held.eq(hold.as_str())).execute(connection).await?;
    Ok(())
}

/// Why a job of this run is not being taken, if one has been left for a while.
pub(crate) async fn waiting(connection: &mut AsyncPgConnection, run: RunId) -> Result<Option<Waiting>> {
    let query = jobs::table
        .filter(jobs::run_id.eq(run.0).and(jobs::status.eq(JobStatus::Queued.as_str())))
        .filter(jobs::held.is_not_null().or(jobs::seen_at.lt(ago(Duration::from_secs(3)))))
        .filter(jobs::lane.ne(Lane::Preview.as_str()))
        .order(jobs::held)
        .select((jobs::lane, jobs::agent, jobs::held));
    let row: Option<(String, Option<String>, Option<String>)> = query.first(connection).await.optional()?;
    let Some((lane, agent, held)) = row else { return Ok(None) };
    let reason = match parsed(held)? {
        Some(Hold::AgentBusy) => {
            format!("{} is running as many jobs as its max_parallel allows", agent.unwrap_or_default())
        }
        Some(Hold::DeliveryAhead) => "another run is being delivered to the same target".to_owned(),
        Some(Hold::RepoNotAllowed) => "no worker serves this repository; start one with --allow-repo".to_owned(),
        Some(Hold::Unreadable) => "a worker could not read this run".to_owned(),
        None => format!("no worker with a free slot has taken a job from reconvene.jobs.{lane}"),
    };
    Ok(Some(Waiting { reason: reason.into(), until: None }))
}
