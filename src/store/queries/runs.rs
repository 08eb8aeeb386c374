//! Reading runs, events and packs.

use anyhow::Result;
use diesel::prelude::*;
use diesel::sql_types as sql;
use diesel_async::RunQueryDsl;
use uuid::Uuid;

use crate::plan::RepoId;
use crate::run::view::{RunSummary, RunView};
use crate::run::{Event, Run, RunId, RunStatus, Stage, Time};
use crate::store::columns::{json, parsed};
use crate::store::handle::Store;
use crate::store::queue::holds;
use crate::store::runs::rows::event::EventRow;
use crate::store::runs::rows::run::{NewRunRow, RunRow};
use crate::store::tables::{events, packs, runs};
use crate::support::text::Text;

#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub status: Option<RunStatus>,
    pub repo: Option<RepoId>,
    pub labels: std::collections::BTreeMap<Text, Text>,
    /// The lowest and highest id that start with what was typed.
    pub ids: Option<(Uuid, Uuid)>,
    /// Each is in the goal, the repository or the id, in any letter case.
    pub words: Vec<Text>,
    /// The last run of the page before.
    pub after: Option<RunId>,
}

impl RunFilter {
    pub(crate) fn query(&self) -> runs::BoxedQuery<'_, diesel::pg::Pg> {
        let mut query = runs::table.into_boxed();
        if let Some(status) = self.status {
            query = query.filter(runs::status.eq(status.as_str()));
        }
        if let Some(repo) = &self.repo {
            query = query.filter(runs::repo.eq(repo.as_str()));
        }
        if !self.labels.is_empty() {
            query = query.filter(runs::labels.contains(json(&self.labels)));
        }
        if let Some((lowest, highest)) = self.ids {
            query = query.filter(runs::id.between(lowest, highest));
        }
        if let Some(after) = self.after {
            let older =
                diesel::dsl::sql::<sql::Bool>("(created_at, id) < (SELECT created_at, id FROM runs WHERE id = ");
            query = query.filter(older.bind::<sql::Uuid, _>(after.0).sql(")"));
        }
        for word in &self.words {
            let found = diesel::dsl::sql::<sql::Bool>("strpos(lower(concat_ws(' ', id, repo, goal)), lower(");
            query = query.filter(found.bind::<sql::Text, _>(&**word).sql(")) > 0"));
        }
        query
    }
}

/// One state of one run. The time is part of it, since the id of a run that was pruned can be given again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RunVersion(pub(crate) RunId, pub(crate) Time, pub(crate) i64);

impl Store {
    pub async fn run_version(&self, id: RunId) -> Result<Option<RunVersion>> {
        let query = runs::table.find(id.0).select((runs::created_at, runs::version));
        let row = query.first(&mut self.connection().await?).await.optional()?;
        Ok(row.map(|(created_at, version)| RunVersion(id, created_at, version)))
    }

    pub async fn view(&self, id: RunId) -> Result<Option<RunView>> {
        let Some(mut view) = self.read(id, Run::view).await? else { return Ok(None) };
        if view.waiting.is_none() && view.summary.status == RunStatus::InProgress {
            view.waiting = holds::waiting(&mut *self.connection().await?, id).await?;
        }
        if view.summary.status == RunStatus::InPullRequest {
            view.waiting = view.waiting.or(self.poll_trouble(&view.summary.repo).await?);
        }
        if view.summary.stage == Stage::Merge {
            view.queue_place =
                (1..).zip(self.merge_queue(id).await?).find(|&(_, run)| run == id).map(|(place, _)| place);
        }
        Ok(Some(view))
    }

    pub async fn status(&self, id: RunId) -> Result<Option<RunStatus>> {
        let status =
            runs::table.find(id.0).select(runs::status).first(&mut self.connection().await?).await.optional()?;
        Ok(parsed(status)?)
    }

    /// Newest first.
    pub async fn list(&self, filter: &RunFilter, limit: i64) -> Result<Vec<RunSummary>> {
        let query = filter.query().order((runs::created_at.desc(), runs::id.desc())).limit(limit);
        let rows =
            query.select((NewRunRow::as_select(), RunRow::as_select())).load(&mut self.connection().await?).await?;
        let summary = |(about, row): (NewRunRow, RunRow)| {
            let (labels, state) = (about.labels(), row.into_state_or_remains()?);
            Ok(RunSummary::new(RunId(about.id), about.goal.into(), &RepoId::from_shown(about.repo), labels, &state))
        };
        rows.into_iter().map(summary).collect()
    }

    pub async fn events(&self, run: RunId, after: u64, limit: i64) -> Result<Vec<Event>> {
        let later = events::run_id.eq(run.0).and(events::sequence.gt(i64::try_from(after).unwrap_or(i64::MAX)));
        let query = events::table.filter(later).order(events::sequence).limit(limit).select(EventRow::as_select());
        query.load(&mut self.connection().await?).await?.into_iter().map(EventRow::into_state).collect()
    }

    /// The run's next packs after the version `after`, in order: one, and more while they fit in about 16 MiB.
    pub async fn packs(&self, run: RunId, after: i64) -> Result<Vec<(i64, Vec<u8>)>> {
        let mut connection = self.connection().await?;
        let later = packs::table.filter(packs::run_id.eq(run.0).and(packs::version.gt(after))).order(packs::version);
        let size = diesel::dsl::sql::<sql::Integer>("length(data)");
        let sizes: Vec<(i64, i32)> = later.select((packs::version, size)).limit(256).load(&mut connection).await?;
        let mut room: i64 = 16 << 20;
        let fitting = sizes.iter().take_while(|(_, size)| {
            let had_room = room > 0;
            room -= i64::from(*size);
            had_room
        });
        let Some(&(last, _)) = fitting.last() else { return Ok(Vec::new()) };
        Ok(later.filter(packs::version.le(last)).select((packs::version, packs::data)).load(&mut connection).await?)
    }
}
