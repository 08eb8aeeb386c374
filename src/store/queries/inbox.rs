//! Runs in the order in which a reviewer wants them.

use std::collections::BTreeMap;

use anyhow::Result;
use diesel::prelude::*;
use diesel::sql_types as sql;
use diesel_async::RunQueryDsl;
use serde_json::{Value, from_value};
use uuid::Uuid;

use crate::keyword::keywords;
use crate::run::{Head, RunId, RunStatus};
use crate::store::runs::rows::HeadRow;
use crate::store::tables::runs;
use crate::store::{Edition, RunFilter, Store};
use crate::text::Text;

keywords! {
    pub enum Shelf {
        /// At a card. The card that has been open longest comes first; on the other shelves, the newest run.
        Waiting = "waiting",
        Running = "running",
        Ended = "ended",
    }
}

pub struct InboxEntry {
    pub id: RunId,
    pub edition: Edition,
    /// Only its start.
    pub goal: Text,
    pub repo: String,
    pub labels: BTreeMap<Text, Text>,
    pub head: Head,
}

impl Store {
    /// How many of the shelf's runs match, and one page of them.
    pub async fn shelf(
        &self,
        shelf: Shelf,
        filter: &RunFilter,
        skip: i64,
        limit: i64,
    ) -> Result<(i64, Vec<InboxEntry>)> {
        let statuses = RunStatus::ALL.iter().filter(|status| match shelf {
            Shelf::Waiting => **status == RunStatus::AwaitingReview,
            Shelf::Running => **status == RunStatus::InProgress,
            Shelf::Ended => status.has_ended(),
        });
        let statuses: Vec<_> = statuses.map(|status| status.as_str()).collect();
        let matching = || filter.query().filter(runs::status.eq_any(&statuses));
        let ordered = match shelf {
            Shelf::Waiting => matching().order((runs::card_opened_at, runs::id)),
            Shelf::Running | Shelf::Ended => matching().order((runs::created_at.desc(), runs::id.desc())),
        };
        let goal = diesel::dsl::sql::<sql::Text>("left(goal, 500)");
        let page =
            ordered.offset(skip).limit(limit).select((runs::id, goal, runs::repo, runs::labels, HeadRow::as_select()));

        let mut connection = self.connection().await?;
        let total = matching().count().get_result(&mut connection).await?;
        if skip >= total || limit == 0 {
            return Ok((total, Vec::new()));
        }
        let rows: Vec<(Uuid, String, String, Value, HeadRow)> = page.load(&mut connection).await?;
        let entry = |(id, goal, repo, labels, head): (Uuid, String, String, Value, HeadRow)| {
            let (version, head) = (head.version, head.into_state()?);
            Ok(InboxEntry {
                id: RunId(id),
                edition: Edition(RunId(id), head.created_at, version),
                goal: goal.into(),
                repo,
                labels: from_value(labels)?,
                head,
            })
        };
        Ok((total, rows.into_iter().map(entry).collect::<Result<_>>()?))
    }
}
