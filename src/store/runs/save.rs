//! The rest of a commit's rows, once its guard has held.

use anyhow::Result;
use diesel::prelude::*;
use diesel_async::{AsyncConnectionCore, AsyncPgConnection, RunQueryDsl};
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};

use super::commit::Commit;
use super::rows::directive::DirectiveRow;
use super::rows::event::EventRow;
use super::rows::job::JobRow;
use super::rows::plan::PlanRow;
use super::rows::round::RoundRow;
use super::rows::subtask::SubtaskRow;
use super::step::Attachments;
use super::unreadable;
use crate::store::columns::{column, json};
use crate::store::connection::prepared::prepared;
use crate::store::queries::notes;
use crate::store::queue::holds;
use crate::store::tables::{configs, directives, events, jobs, packs, plans, rounds, subtasks};

/// One statement for each row, since only those can be prepared once. They go out together, in one round trip.
pub(super) async fn rows(connection: &mut AsyncPgConnection, commit: &Commit, attachments: &Attachments) -> Result<()> {
    let (run, version, mut pipeline) = (&commit.run, commit.version + 1, &*connection);
    let mut statements: Vec<BoxFuture<QueryResult<usize>>> = Vec::new();
    macro_rules! insert {
        ($table:ident, $row:expr) => {
            statements.push(diesel::insert_into($table::table).values($row).execute(&mut pipeline).boxed())
        };
    }
    macro_rules! write_changed {
        ($table:ident, $row:ident $(, $also:expr)*) => {
            for (id, state) in run.$table.changed() {
                let row = $row::new(run, version, id, state);
                if run.$table.is_saved(id) {
                    let update = diesel::update($table::table.find((run.id.0, column(id)))).set((row, $($also),*));
                    statements.push(pipeline.execute_returning_count(prepared(update)?).boxed());
                } else {
                    insert!($table, row);
                }
            }
        };
    }

    if commit.version == 0 {
        insert!(plans, PlanRow::new(run));
    }
    if commit.before.base.is_none() && run.state.base.is_some() {
        insert!(configs, (configs::run_id.eq(run.id.0), configs::config.eq(json(&run.config))));
    }
    write_changed!(subtasks, SubtaskRow);
    write_changed!(directives, DirectiveRow);
    write_changed!(rounds, RoundRow);
    // A claim starts the lease, and a requeue is a new offer.
    write_changed!(jobs, JobRow, jobs::held.eq(None::<&str>), jobs::seen_at.eq(diesel::dsl::now));
    for event in &commit.events {
        insert!(events, EventRow::new(event));
    }
    if !attachments.pack.is_empty() {
        insert!(packs, (packs::run_id.eq(run.id.0), packs::version.eq(version), packs::data.eq(&attachments.pack)));
    }
    try_join_all(statements).await?;

    for (agent, pause) in &commit.pauses {
        holds::pause_agent(connection, agent, pause).await?;
    }
    if commit.before.unreadable_cause().is_some() {
        unreadable::close_rows(connection, run.id, version).await?;
    }
    notes::insert(connection, run, &attachments.notes).await
}
