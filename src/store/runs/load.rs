//! Reading a run: all of it, or only what has changed since a known version.

use std::sync::Arc;

use anyhow::{Context, Result};
use diesel::prelude::*;
use diesel_async::{AsyncPgConnection, RunQueryDsl};
use futures::future::{try_join, try_join4};
use serde_json::{Value, from_value};

use super::cache::Loaded;
use super::rows::directive::DirectiveRow;
use super::rows::job::JobRow;
use super::rows::plan::PlanRow;
use super::rows::round::RoundRow;
use super::rows::run::RunRow;
use super::rows::subtask::SubtaskRow;
use super::unreadable;
use crate::run::{Run, RunId};
use crate::store::columns::id;
use crate::store::handle::Store;
use crate::store::tables::{configs, directives, jobs, plans, rounds, runs, subtasks};

impl Store {
    /// Looks at the run as it is stored now.
    pub async fn read<T>(&self, id: RunId, look: impl FnOnce(&Run) -> T) -> Result<Option<T>> {
        let slot = self.runs.slot(id);
        let mut copy = slot.state.lock().await;
        let mut connection = self.connection().await?;
        let Some(loaded) = Box::pin(current(&mut connection, id, copy.take())).await? else { return Ok(None) };
        unreadable::set_aside(&mut connection, &loaded.run).await?;
        let seen = look(&loaded.run);
        *copy = loaded.if_worth_keeping();
        Ok(Some(seen))
    }

    /// For what a later write checks anyway. It looks in Postgres only if this process's copy has nothing to show.
    pub async fn find<T>(&self, id: RunId, look: impl Fn(&Run) -> Option<T>) -> Result<Option<T>> {
        let found = self.runs.slot(id).state.lock().await.as_ref().and_then(|loaded| look(&loaded.run));
        if found.is_some() { Ok(found) } else { Ok(self.read(id, look).await?.flatten()) }
    }

    /// Lets the runs that were unreadable, and have been mended, go on.
    pub async fn take_back_mended_runs(&self) -> Result<()> {
        let set_aside = unreadable::runs_set_aside(&mut *self.connection().await?).await?;
        for id in set_aside {
            if self.read(id, |run| run.state.unreadable_cause().is_none()).await? == Some(true) {
                unreadable::take_back(&mut *self.connection().await?, id).await?;
            }
        }
        Ok(())
    }
}

/// The run as it is stored now. None if there is no such run.
async fn current(connection: &mut AsyncPgConnection, id: RunId, known: Option<Loaded>) -> Result<Option<Loaded>> {
    if let Some(version) = known.as_ref().map(|known| known.version) {
        let stored = runs::table.find(id.0).select(runs::version).first::<i64>(connection).await.optional()?;
        if stored == Some(version) {
            return Ok(known);
        }
    }
    // One snapshot, or a rival's commit between two of the queries would give the core a state that never was.
    let mut snapshot = connection.build_transaction().repeatable_read().read_only();
    let row = runs::table.find(id.0).select(RunRow::as_select());
    snapshot
        .run(async move |connection| {
            let row = row.first(connection).await.optional()?;
            catch_up(connection, id, row, known).await
        })
        .await
}

/// The same, inside a transaction, for the rest of which no rival can write the run.
pub(super) async fn locked(
    connection: &mut AsyncPgConnection,
    id: RunId,
    known: Option<Loaded>,
) -> Result<Option<Loaded>> {
    let row = runs::table.find(id.0).select(RunRow::as_select()).for_no_key_update();
    let row = row.get_result(connection).await.optional()?;
    catch_up(connection, id, row, known).await
}

async fn catch_up(
    connection: &mut AsyncPgConnection,
    id: RunId,
    row: Option<RunRow>,
    known: Option<Loaded>,
) -> Result<Option<Loaded>> {
    let Some(row) = row else { return Ok(None) };
    let version = row.version;
    if known.as_ref().is_some_and(|known| known.version == version) {
        return Ok(known);
    }
    // A version that has gone backwards means a restored database, and nothing known holds any more.
    let known = known.filter(|known| known.version <= version && known.run.state.base.is_some());
    let run = match with_newer_rows(connection, id, row, known).await {
        Ok(run) => run,
        Err(error) if error.downcast_ref().is_some_and(is_postgres_failing) => return Err(error),
        Err(error) => unreadable::load_partial(connection, id, &error).await?,
    };
    Ok(Some(Loaded { run, version }))
}

fn is_postgres_failing(error: &diesel::result::Error) -> bool {
    !matches!(error, diesel::result::Error::DeserializationError(_))
}

async fn with_newer_rows(
    connection: &AsyncPgConnection,
    run_id: RunId,
    row: RunRow,
    known: Option<Loaded>,
) -> Result<Run> {
    let Loaded { mut run, version: since } = match known {
        Some(known) => known,
        None => Loaded { run: blank(connection, run_id).await?, version: 0 },
    };
    macro_rules! newer {
        ($table:ident, $row:ident) => {
            $table::table
                .filter($table::run_id.eq(run_id.0).and($table::version.gt(since)))
                .order($table::number)
                .select($row::as_select())
                .load::<$row>(&mut &*connection)
        };
    }
    let (subtasks, directives, rounds, jobs) = try_join4(
        newer!(subtasks, SubtaskRow),
        newer!(directives, DirectiveRow),
        newer!(rounds, RoundRow),
        newer!(jobs, JobRow),
    )
    .await?;
    macro_rules! take_in {
        ($($rows:ident),+) => {$(
            for row in $rows {
                let number = row.number;
                let state = row.into_state().with_context(|| format!("row {number} of {}", stringify!($rows)))?;
                run.$rows.load(id(number), state);
            }
        )+};
    }
    take_in!(subtasks, directives, rounds, jobs);
    run.state = row.into_state().context("its row of runs")?;
    Ok(run)
}

async fn blank(mut connection: &AsyncPgConnection, id: RunId) -> Result<Run> {
    let plan = plans::table.find(id.0).select(PlanRow::as_select()).load::<PlanRow>(&mut connection);
    let config = configs::table.find(id.0).select(configs::config).load::<Value>(&mut connection);
    let (mut plan, mut config) = try_join(plan, config).await?;
    let mut run = plan.pop().context("it has no row of plans")?.into_run().context("its row of plans")?;
    run.config = Arc::new(config.pop().map(from_value).transpose().context("its row of configs")?.unwrap_or_default());
    Ok(run)
}
