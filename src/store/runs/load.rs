//! Reading a run: all of it, or only what has changed since a known version.

use std::sync::Arc;

use anyhow::Result;
use diesel::prelude::*;
use diesel_async::{AsyncPgConnection, RunQueryDsl};
use serde_json::{Value, from_value};

use super::cache::Loaded;
use super::rows::*;
use crate::run::{Run, RunId};
use crate::store::tables::*;

/// The run as it is stored now. None if there is no such run.
pub(crate) async fn current(
    connection: &mut AsyncPgConnection,
    id: RunId,
    known: Option<Loaded>,
) -> Result<Option<Loaded>> {
    if let Some(version) = known.as_ref().map(|known| known.version) {
        let stored = runs::table.find(id.0).select(runs::version).first::<i64>(connection).await.optional()?;
        if stored == Some(version) {
            return Ok(known);
        }
    }
    // One snapshot, or a rival's commit between two of the queries would give the core a state that never was.
    let mut snapshot = connection.build_transaction().repeatable_read().read_only();
    let head = runs::table.find(id.0).select(HeadRow::as_select());
    snapshot
        .run(async move |connection| {
            let head = head.first(connection).await.optional()?;
            catch_up(connection, id, head, known).await
        })
        .await
}

/// The same, inside a transaction, for the rest of which no rival can write the run.
pub(crate) async fn locked(
    connection: &mut AsyncPgConnection,
    id: RunId,
    known: Option<Loaded>,
) -> Result<Option<Loaded>> {
    let head = runs::table.find(id.0).select(HeadRow::as_select()).for_no_key_update();
    let head = head.get_result(connection).await.optional()?;
    catch_up(connection, id, head, known).await
}

async fn catch_up(
    connection: &AsyncPgConnection,
    run_id: RunId,
    head: Option<HeadRow>,
    known: Option<Loaded>,
) -> Result<Option<Loaded>> {
    let Some(head) = head else { return Ok(None) };
    if known.as_ref().is_some_and(|known| known.version == head.version) {
        return Ok(known);
    }
    // A version that has gone backwards means a restored database, and nothing known holds any more.
    let known = known.filter(|known| known.version <= head.version && known.run.head.base.is_some());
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
    let (subtasks, directives, rounds, jobs) = futures::future::try_join4(
        newer!(subtasks, SubtaskRow),
        newer!(directives, DirectiveRow),
        newer!(rounds, RoundRow),
        newer!(jobs, JobRow),
    )
    .await?;
    macro_rules! take_in {
        ($($rows:ident),+) => {$(
            for row in $rows {
                run.$rows.load(id(row.number), row.into_state()?);
            }
        )+};
    }
    take_in!(subtasks, directives, rounds, jobs);
    let version = head.version;
    run.head = head.into_state()?;
    Ok(Some(Loaded { run, version }))
}

async fn blank(connection: &AsyncPgConnection, id: RunId) -> Result<Run> {
    let plan = plans::table.find(id.0).select((plans::repo, plans::plan)).first::<(String, Value)>(&mut &*connection);
    let config = configs::table.find(id.0).select(configs::config).load::<Value>(&mut &*connection);
    let ((repo, plan), mut config) = futures::future::try_join(plan, config).await?;
    let mut run = Run::blank(id, repo.parse()?, from_value(plan)?);
    run.config = Arc::new(config.pop().map(from_value).transpose()?.unwrap_or_default());
    Ok(run)
}
