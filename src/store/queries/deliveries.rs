//! A target's merge queue, and the pull requests that are followed.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::now;
use diesel::prelude::*;
use diesel::sql_types::{Bool, Timestamptz};
use diesel_async::RunQueryDsl;
use uuid::Uuid;

use crate::plan::RepoId;
use crate::run::view::Waiting;
use crate::run::{RunId, Time};
use crate::store::columns::{ago, interval};
use crate::store::handle::Store;
use crate::store::tables::{forge_polls, runs};

/// A run that has an open pull request.
pub struct Followed {
    pub repo: RepoId,
    pub run: RunId,
    /// Of the run.
    pub version: i64,
}

impl Store {
    /// The runs that are landing on the same target as this one, in order. Empty if it is not landing.
    pub async fn merge_queue(&self, run: RunId) -> Result<Vec<RunId>> {
        let mut connection = self.connection().await?;
        let landing = runs::table.filter(runs::landing_since.is_not_null());
        let own = landing.filter(runs::id.eq(run.0)).select((runs::repo, runs::git_dir, runs::target));
        let own: Option<(String, Option<String>, Option<String>)> = own.first(&mut connection).await.optional()?;
        let Some((repo, git_dir, target)) = own else { return Ok(Vec::new()) };
        let same = landing.filter(runs::target.eq(target)).filter(runs::repo.eq(repo).or(runs::git_dir.eq(git_dir)));
        let ids: Vec<Uuid> = same.order((runs::landing_since, runs::id)).select(runs::id).load(&mut connection).await?;
        Ok(ids.into_iter().map(RunId).collect())
    }

    /// Sorted by repository.
    pub async fn followed_runs(&self) -> Result<Vec<Followed>> {
        // In the words of its index, which a bound value would keep a prepared statement from using.
        let is_followed = diesel::dsl::sql::<Bool>("pull_request_url IS NOT NULL AND stage <> 'done'");
        let query = runs::table.filter(is_followed).order(runs::repo).select((runs::repo, runs::id, runs::version));
        let rows: Vec<(String, Uuid, i64)> = query.load(&mut self.connection().await?).await?;
        let followed = |(repo, id, version)| Followed { repo: RepoId::from_shown(repo), run: RunId(id), version };
        Ok(rows.into_iter().map(followed).collect())
    }

    /// True for one caller in each period.
    pub async fn take_poll(&self, repo: &RepoId, period: Duration) -> Result<bool> {
        let next = || forge_polls::due_at.eq(now.into_sql::<Timestamptz>() + interval(period));
        let insert = diesel::insert_into(forge_polls::table).values((forge_polls::repo.eq(repo.as_str()), next()));
        let upsert = insert.on_conflict(forge_polls::repo).do_update().set(next());
        let when_due = diesel::query_dsl::methods::FilterDsl::filter(upsert, forge_polls::due_at.le(now));
        Ok(when_due.execute(&mut self.connection().await?).await? == 1)
    }

    pub async fn end_poll(&self, repo: &RepoId, trouble: Option<&Waiting>) -> Result<()> {
        let (reason, until) = (trouble.map(|it| &*it.reason), trouble.and_then(|it| it.until));
        let row = (forge_polls::trouble.eq(reason), forge_polls::trouble_until.eq(until));
        diesel::update(forge_polls::table.find(repo.as_str())).set(row).execute(&mut self.connection().await?).await?;
        Ok(())
    }

    /// Why nothing is being heard of this repository's pull requests, if that is so.
    pub(crate) async fn poll_trouble(&self, repo: &str) -> Result<Option<Waiting>> {
        let is_overdue = forge_polls::due_at.lt(ago(Duration::from_secs(600)));
        let query =
            forge_polls::table.find(repo).select((forge_polls::trouble, forge_polls::trouble_until, is_overdue));
        let row: Option<(Option<String>, Option<Time>, bool)> =
            query.first(&mut self.connection().await?).await.optional()?;
        Ok(match row {
            Some((.., true)) => Some(Waiting {
                reason: "no worker with the merge role and --forge follows this repository".into(),
                until: None,
            }),
            Some((Some(reason), until, _)) => Some(Waiting { reason: reason.into(), until }),
            _ => None,
        })
    }
}
