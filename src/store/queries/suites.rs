//! What gates have shown beyond their rounds: results on a base, flaky tests, and whole outputs.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use diesel::dsl::{count_star, now};
use diesel::prelude::*;
use diesel::upsert::excluded;
use diesel_async::RunQueryDsl;

use crate::run::{GateNo, Run, RunId, Time, TreeId};
use crate::store::columns::{ago, column};
use crate::store::handle::Store;
use crate::store::tables::{base_results, flakes, gate_outputs};
use crate::support::text::Text;

/// What a suite does also rests on what no key holds, such as the day's packages.
const BASE_RESULTS_LAST: Duration = Duration::from_secs(6 * 3_600);

impl Store {
    /// The newest under any of the keys, with the time at which they were stored.
    pub async fn base_results(&self, keys: &[Vec<u8>]) -> Result<Option<(Vec<u8>, Time)>> {
        let is_fresh = base_results::created_at.gt(ago(BASE_RESULTS_LAST));
        let found = base_results::table.filter(base_results::key.eq_any(keys).and(is_fresh));
        let query =
            found.order(base_results::created_at.desc()).select((base_results::results, base_results::created_at));
        Ok(query.first(&mut self.connection().await?).await.optional()?)
    }

    pub async fn keep_base_results(&self, key: &[u8], results: &[u8]) -> Result<()> {
        let mut connection = self.connection().await?;
        let expired = base_results::table.filter(base_results::created_at.le(ago(BASE_RESULTS_LAST)));
        diesel::delete(expired).execute(&mut connection).await?;
        diesel::insert_into(base_results::table)
            .values((base_results::key.eq(key), base_results::results.eq(results)))
            .on_conflict(base_results::key)
            .do_update()
            .set((base_results::results.eq(excluded(base_results::results)), base_results::created_at.eq(now)))
            .execute(&mut connection)
            .await?;
        Ok(())
    }

    /// How often each of these tests has flaked in the run's repository, if it has.
    pub async fn flakes(&self, run: &Run, tests: &[&str]) -> Result<HashMap<String, i64>> {
        let known = flakes::table.filter(flakes::repo.eq(run.repo.id().to_string()).and(flakes::test.eq_any(tests)));
        let counts = known.group_by(flakes::test).select((flakes::test, count_star()));
        Ok(counts.load::<(String, i64)>(&mut self.connection().await?).await?.into_iter().collect())
    }

    /// A job that is run again counts once.
    pub async fn count_flakes(&self, run: &Run, tree: TreeId, tests: &[&str]) -> Result<()> {
        let (repo, tree) = (run.repo.id().to_string(), tree.to_string());
        let row = |&test| {
            (flakes::repo.eq(&repo), flakes::test.eq(test), flakes::run_id.eq(run.id.0), flakes::tree_hash.eq(&tree))
        };
        let rows: Vec<_> = tests.iter().map(row).collect();
        let insert = diesel::insert_into(flakes::table).values(rows).on_conflict_do_nothing();
        insert.execute(&mut self.connection().await?).await?;
        Ok(())
    }

    pub async fn gate_output(&self, run: RunId, gate: GateNo, tree: TreeId) -> Result<Option<String>> {
        let query = gate_outputs::table.find((run.0, column(gate), tree.to_string())).select(gate_outputs::output);
        Ok(query.first(&mut self.connection().await?).await.optional()?)
    }

    pub async fn keep_gate_output(&self, run: RunId, gate: GateNo, tree: TreeId, output: &Text) -> Result<()> {
        use gate_outputs as it;
        let key = (it::run_id.eq(run.0), it::gate.eq(column(gate)), it::tree_hash.eq(tree.to_string()));
        diesel::insert_into(it::table)
            .values((key, it::output.eq(&**output)))
            .on_conflict((it::run_id, it::gate, it::tree_hash))
            .do_update()
            .set(it::output.eq(excluded(it::output)))
            .execute(&mut self.connection().await?)
            .await?;
        Ok(())
    }
}
