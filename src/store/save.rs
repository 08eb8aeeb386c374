//! The statements of one step's transaction.

use anyhow::Result;
use diesel::dsl::now;
use diesel::prelude::*;
use diesel::upsert::excluded;
use diesel_async::{AsyncPgConnection, RunQueryDsl};

use super::rows::*;
use super::tables::*;
use crate::run::{Event, PlanStatus, Run};

/// Postgres takes at most 65,535 parameters in a statement.
const ROWS_PER_STATEMENT: usize = 1_000;

/// False if a run with this id exists: a rival, or an earlier copy of the message, got there first.
pub(super) async fn insert_run(connection: &mut AsyncPgConnection, run: &Run) -> Result<bool> {
    let plan = &run.plan;
    let about = (
        runs::id.eq(run.id.0),
        runs::goal.eq(plan.goal.shortened(2_000).to_string()),
        runs::repo.eq(run.repo.to_string()),
        runs::labels.eq(json(&plan.labels)),
    );
    let insert = diesel::insert_into(runs::table).values((about, HeadRow::new(&run.head, 1))).on_conflict_do_nothing();
    if insert.execute(connection).await? == 0 {
        return Ok(false);
    }
    let frozen = (plans::run_id.eq(run.id.0), plans::repo.eq(run.repo.as_str()), plans::plan.eq(json(plan)));
    diesel::insert_into(plans::table).values(frozen).execute(connection).await?;
    Ok(true)
}

/// The conditional UPDATE that makes every transition single-writer, escalation and the budget reset among them.
///
/// A rival that read the same version waits for this row's lock, then finds the version changed and updates nothing.
pub(super) async fn update_run_if_unchanged(
    connection: &mut AsyncPgConnection,
    run: &Run,
    version: i64,
    expected: PlanStatus,
) -> Result<bool> {
    let unchanged =
        runs::table.find(run.id.0).filter(runs::version.eq(version).and(runs::plan_status.eq(expected.as_str())));
    let changes = (HeadRow::new(&run.head, version + 1), runs::updated_at.eq(now));
    Ok(diesel::update(unchanged).set(changes).execute(connection).await? == 1)
}

pub(super) async fn freeze_config(connection: &mut AsyncPgConnection, run: &Run) -> Result<()> {
    diesel::update(plans::table.find(run.id.0)).set(plans::config.eq(json(&run.config))).execute(connection).await?;
    Ok(())
}

pub(super) async fn insert_pack(
    connection: &mut AsyncPgConnection,
    run: &Run,
    version: i64,
    pack: &[u8],
) -> Result<()> {
    let row = (packs::run_id.eq(run.id.0), packs::version.eq(version), packs::data.eq(pack));
    diesel::insert_into(packs::table).values(row).execute(connection).await?;
    Ok(())
}

/// Writes the rows that the step changed, and its events, in one pipeline.
pub(super) async fn write_changes(
    connection: &AsyncPgConnection,
    run: &Run,
    version: i64,
    new: &[Event],
) -> Result<()> {
    macro_rules! upsert {
        ($table:ident, $row:ident, [$($mutable:ident),+]) => {
            async {
                let rows: Vec<_> = run.$table.changed().map(|(id, row)| $row::new(run, version, id, row)).collect();
                for rows in rows.chunks(ROWS_PER_STATEMENT) {
                    diesel::insert_into($table::table)
                        .values(rows)
                        .on_conflict(($table::run_id, $table::number))
                        .do_update()
                        .set(($table::version.eq(version), $($table::$mutable.eq(excluded($table::$mutable))),+))
                        .execute(&mut &*connection)
                        .await?;
                }
                QueryResult::Ok(())
            }
        };
    }
    let events = async {
        let rows: Vec<_> = new.iter().map(EventRow::new).collect();
        for rows in rows.chunks(ROWS_PER_STATEMENT) {
            diesel::insert_into(events::table).values(rows).execute(&mut &*connection).await?;
        }
        Ok(())
    };
    #[rustfmt::skip]
    futures::future::try_join5(
        upsert!(subtasks, SubtaskRow, [
            status, depends_on, assigned_agent, locked_out_agents, recovery_attempts, turns, failures_in_a_row,
            last_failure, given_up, child_run_id, conversation_host, conversation_used_at, work, draft, instructions, job
        ]),
        upsert!(directives, DirectiveRow, [status, round, implicated]),
        upsert!(rounds, RoundRow, [results, rejected]),
        // `held` and `seen_at` go back to their defaults: a claim starts the lease, and a requeue is a new offer.
        upsert!(jobs, JobRow, [
            status, attempt, losses, pause_reason, paused_until, paused_seconds, cut_short, input_tokens, output_tokens,
            cost_micros, held, seen_at
        ]),
        events,
    )
    .await?;
    Ok(())
}
