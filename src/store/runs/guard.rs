//! The conditional statements that make every transition single-writer. Each commit begins with one of them.

use anyhow::Result;
use diesel::prelude::*;
use diesel_async::{AsyncConnectionCore, AsyncPgConnection, RunQueryDsl};

use super::commit::Commit;
use super::rows::run::{NewRunRow, RunRow};
use crate::store::connection::prepared::prepared;
use crate::store::tables::runs;

/// Writes the run's own row, unless a rival has written it since it was read. False if one has.
///
/// A rival that comes while this transaction is open waits for the row, checks these conditions against what was
/// committed, and so matches nothing.
pub(super) async fn update_if_unchanged(connection: &mut AsyncPgConnection, commit: &Commit) -> Result<bool> {
    let Commit { run, version, before, .. } = commit;
    let unchanged = runs::table
        .find(run.id.0)
        // Every transition: nothing at all has been committed since.
        .filter(runs::version.eq(version))
        // Escalation: the run is still `assembling`, `assembly_steering` or `dispatching`, so only one card opens.
        // A decision on the card: the run is still `in_review`, so only one wins.
        .filter(runs::plan_status.eq(before.plan_status().as_str()))
        // The budget reset: nobody else has counted this round trip, so the budget is refilled once.
        .filter(runs::human_review_round_trips.eq(before.human_review_round_trips.cast_signed()));
    let row = (RunRow::new(&run.state, version + 1), runs::updated_at.eq(diesel::dsl::now));
    Ok(connection.execute_returning_count(prepared(diesel::update(unchanged).set(row))?).await? == 1)
}

/// Writes a new run's own row, unless its id is taken. False if it is.
pub(super) async fn insert_if_absent(connection: &mut AsyncPgConnection, commit: &Commit) -> Result<bool> {
    let row = (NewRunRow::new(&commit.run), RunRow::new(&commit.run.state, 1));
    Ok(diesel::insert_into(runs::table).values(row).on_conflict_do_nothing().execute(connection).await? == 1)
}
