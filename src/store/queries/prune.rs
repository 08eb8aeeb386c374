//! Deleting runs that ended long ago. Every row of a run goes with it, by cascade.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::{exists, not};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use uuid::Uuid;

use crate::plan::RepoAddress;
use crate::run::Stage;
use crate::store::columns::ago;
use crate::store::handle::Store;
use crate::store::tables::{events, plans, requests, runs};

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
        let unpublished = events::table.filter(events::run_id.eq(runs::id).and(not(events::published)));
        let ended = runs::stage.eq(Stage::Done.as_str()).and(runs::updated_at.lt(ago(age)));
        let old = runs::table.filter(ended).filter(not(exists(unpublished)));
        let old: Vec<(Uuid, i64)> = old.select((runs::id, runs::last_sequence)).load(&mut connection).await?;
        if !dry_run {
            for batch in batches(&old) {
                diesel::delete(runs::table.filter(runs::id.eq_any(batch))).execute(&mut connection).await?;
            }
            let orphaned = not(exists(runs::table.filter(runs::id.eq(requests::run_id))));
            let receipts = requests::answer.is_not_null().and(requests::offered_at.lt(ago(age))).and(orphaned);
            diesel::delete(requests::table.filter(receipts)).execute(&mut connection).await?;
        }
        Ok(old.len())
    }

    /// The repositories of the runs that have not ended.
    pub async fn open_repos(&self) -> Result<Vec<RepoAddress>> {
        let open = runs::table.filter(runs::stage.ne(Stage::Done.as_str())).select(runs::id);
        let query = plans::table.filter(plans::run_id.eq_any(open)).select(plans::repo).distinct();
        let addresses: Vec<String> = query.load(&mut self.connection().await?).await?;
        Ok(addresses.iter().filter_map(|address| address.parse().ok()).collect())
    }
}
