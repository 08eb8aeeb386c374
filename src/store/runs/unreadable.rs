//! A run whose stored JSON cannot be read. It says so and can be stopped, and it holds up no other run.

use anyhow::Result;
use diesel::prelude::*;
use diesel_async::{AsyncPgConnection, RunQueryDsl};
use uuid::Uuid;

use super::rows::directive::DirectiveRow;
use super::rows::run::{NewRunRow, RunRow};
use super::rows::subtask::SubtaskRow;
use crate::plan::Plan;
use crate::run::{JobStatus, Run, RunId, SenderKind, SubtaskStatus, Time};
use crate::store::columns::id;
use crate::store::queue::holds::Hold;
use crate::store::tables::{directives, jobs, runs, subtasks};

/// What the plain columns say of the run. It has no configuration, work, rounds or jobs.
pub(super) async fn load_partial(
    connection: &mut AsyncPgConnection,
    run_id: RunId,
    cause: &anyhow::Error,
) -> Result<Run> {
    let own = runs::table.find(run_id.0).select((NewRunRow::as_select(), RunRow::as_select()));
    let (about, row): (NewRunRow, RunRow) = own.first(connection).await?;
    let subtasks = subtasks::table.filter(subtasks::run_id.eq(run_id.0)).order(subtasks::number);
    let subtasks = subtasks.select(SubtaskRow::as_select()).load(connection).await?;
    let directives = directives::table.filter(directives::run_id.eq(run_id.0)).order(directives::number);
    let directives = directives.select(DirectiveRow::as_select()).load(connection).await?;

    let plan = Plan { goal: about.goal.as_str().into(), labels: about.labels(), ..Plan::default() };
    let mut run = Run::new(run_id, about.repo.parse()?, plan, SenderKind::Unknown.named(""));
    run.state = row.into_remains(cause)?;
    for row in subtasks {
        run.subtasks.load(id(row.number), row.without_json().into_state()?);
    }
    for row in directives {
        run.directives.load(id(row.number), row.into_state()?);
    }
    Ok(run)
}

#[diesel::dsl::auto_type(no_type_alias)]
fn open_jobs(run: RunId) -> _ {
    let (run, done): (Uuid, &'static str) = (run.0, JobStatus::Done.as_str());
    jobs::table.filter(jobs::run_id.eq(run).and(jobs::status.ne(done)))
}

/// If the run is unreadable, takes its jobs out of the queues, and gives up its place in the order of deliveries.
pub(super) async fn set_aside(connection: &mut AsyncPgConnection, run: &Run) -> Result<()> {
    let Some(cause) = run.state.unreadable_cause() else { return Ok(()) };
    let unmarked = open_jobs(run.id).filter(jobs::held.is_distinct_from(Hold::Unreadable.as_str()));
    if diesel::update(unmarked).set(jobs::held.eq(Hold::Unreadable.as_str())).execute(connection).await? > 0 {
        tracing::error!(run = %run.id, "the run cannot be read, and is set aside: {cause}");
        let never = runs::landing_since.eq(None::<Time>);
        diesel::update(runs::table.find(run.id.0)).set(never).execute(connection).await?;
    }
    Ok(())
}

pub(super) async fn runs_set_aside(connection: &mut AsyncPgConnection) -> Result<Vec<RunId>> {
    let query = jobs::table.filter(jobs::held.eq(Hold::Unreadable.as_str())).select(jobs::run_id).distinct();
    Ok(query.load(connection).await?.into_iter().map(RunId).collect())
}

pub(super) async fn take_back(connection: &mut AsyncPgConnection, run: RunId) -> Result<()> {
    let marked = open_jobs(run).filter(jobs::held.eq(Hold::Unreadable.as_str()));
    diesel::update(marked).set(jobs::held.eq(None::<&str>)).execute(connection).await?;
    Ok(())
}

/// The one step that such a run takes is its stop. This closes the rows that the core did not see.
pub(super) async fn close_rows(connection: &mut AsyncPgConnection, run: RunId, version: i64) -> Result<()> {
    let done = (
        jobs::version.eq(version),
        jobs::status.eq(JobStatus::Done.as_str()),
        jobs::held.eq(None::<&str>),
        jobs::paused_until.eq(None::<Time>),
    );
    diesel::update(open_jobs(run)).set(done).execute(connection).await?;
    let under_way = subtasks::table.filter(subtasks::run_id.eq(run.0).and(subtasks::job.is_not_null()));
    let idle = (
        subtasks::version.eq(version),
        subtasks::status.eq(SubtaskStatus::Pending.as_str()),
        subtasks::job.eq(None::<i32>),
    );
    diesel::update(under_way).set(idle).execute(connection).await?;
    Ok(())
}
