//! Deleting runs that ended long ago. Every row of a run goes with it, by cascade.

use std::time::Duration;

use anyhow::Result;
use diesel::prelude::*;
use diesel::sql_types as sql;
use diesel_async::RunQueryDsl;
use uuid::Uuid;

use crate::plan::RepoAddress;
use crate::run::Stage;
use crate::store::Store;
use crate::store::queue::jobs::ago;
use crate::store::tables::{plans, requests, runs};

/// No run is older, and Postgres has no times before 4713 BC.
const LONGEST_AGE: Duration = Duration::from_secs(100 * 365 * 24 * 3_600);

/// A connection that stays silent for long is given up, so one statement deletes only runs with about this many events.
const EVENTS_AT_A_TIME: i64 = 20_000;

fn batches(runs: &[(Uuid, i64)]) -> Vec<Vec<Uuid>> {
    let (mut batches, mut room) = (Vec::<Vec<_>>::new(), 0);
    for &(run, events) in runs {
        match batches.last_mut() {
            Some(batch) if events <= room => batch.push(run),
            _ => {
                batches.push(vec![run]);
                room = EVENTS_AT_A_TIME;
            }
        }
        room -= events;
    }
    batches
}

impl Store {
    /// Returns how many runs there were. One stays until the broker has all its events.
    pub async fn prune(&self, age: Duration, dry_run: bool) -> Result<usize> {
        let (mut connection, age) = (self.connection().await?, age.min(LONGEST_AGE));
        let published = "NOT EXISTS (SELECT FROM events WHERE run_id = runs.id AND NOT published)";
        let ended = runs::stage.eq(Stage::Done.as_str()).and(runs::updated_at.lt(ago(age)));
        let old = runs::table.filter(ended).filter(diesel::dsl::sql::<sql::Bool>(published));
        let old: Vec<(Uuid, i64)> = old.select((runs::id, runs::last_sequence)).load(&mut connection).await?;
        if !dry_run {
            for batch in batches(&old) {
                diesel::delete(runs::table.filter(runs::id.eq_any(batch))).execute(&mut connection).await?;
            }
            let orphaned = diesel::dsl::sql::<sql::Bool>("NOT EXISTS (SELECT FROM runs WHERE id = requests.run_id)");
            let receipts = requests::answer.is_not_null().and(requests::offered_at.lt(ago(age))).and(orphaned);
            diesel::delete(requests::table.filter(receipts)).execute(&mut connection).await?;
        }
        Ok(old.len())
    }

    /// The repositories of the runs that have not ended.
    pub async fn open_repos(&self) -> Result<Vec<RepoAddress>> {
        let is_open = diesel::dsl::sql::<sql::Bool>("run_id IN (SELECT id FROM runs WHERE stage <> 'done')");
        let query = plans::table.filter(is_open).select(plans::repo).distinct();
        let addresses: Vec<String> = query.load(&mut self.connection().await?).await?;
        Ok(addresses.into_iter().map(RepoAddress::try_from).collect::<Result<_, _>>()?)
    }
}
