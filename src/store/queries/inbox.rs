//! Runs in the order in which a reviewer wants them.

use std::collections::BTreeMap;

use anyhow::Result;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::runs::{RunFilter, RunVersion};
use crate::run::{RunId, RunState, RunStatus};
use crate::store::handle::Store;
use crate::store::runs::rows::run::{NewRunRow, RunRow};
use crate::store::tables::runs;
use crate::support::keyword::keywords;
use crate::support::text::Text;

keywords! {
    pub enum InboxSection {
        /// At a card. The card that has been open longest comes first; on the other shelves, the newest run.
        Waiting = "waiting",
        Running = "running",
        Ended = "ended",
    }
}

pub struct InboxEntry {
    pub id: RunId,
    pub run_version: RunVersion,
    /// Only its start.
    pub goal: Text,
    pub repo: String,
    pub labels: BTreeMap<Text, Text>,
    pub state: RunState,
}

impl Store {
    /// How many of the section's runs match, and one page of them.
    pub async fn list_inbox(
        &self,
        section: InboxSection,
        filter: &RunFilter,
        skip: i64,
        limit: i64,
    ) -> Result<(i64, Vec<InboxEntry>)> {
        let statuses = RunStatus::ALL.iter().filter(|status| match section {
            InboxSection::Waiting => **status == RunStatus::AwaitingReview,
            InboxSection::Running => matches!(status, RunStatus::InProgress | RunStatus::InPullRequest),
            InboxSection::Ended => status.has_ended(),
        });
        let statuses: Vec<_> = statuses.map(|status| status.as_str()).collect();
        let matching = || filter.query().filter(runs::status.eq_any(&statuses));
        let ordered = match section {
            InboxSection::Waiting => matching().order((runs::card_opened_at, runs::id)),
            InboxSection::Running | InboxSection::Ended => matching().order((runs::created_at.desc(), runs::id.desc())),
        };
        let page = ordered.offset(skip).limit(limit).select((NewRunRow::as_select(), RunRow::as_select()));

        let mut connection = self.connection().await?;
        let total = matching().count().get_result(&mut connection).await?;
        if skip >= total || limit == 0 {
            return Ok((total, Vec::new()));
        }
        let rows = page.load(&mut connection).await?;
        let entry = |(about, row): (NewRunRow, RunRow)| {
            let (id, version, state) = (RunId(about.id), row.version, row.into_state_or_remains()?);
            let (run_version, labels) = (RunVersion(id, state.created_at, version), about.labels());
            Ok(InboxEntry { id, run_version, goal: about.goal.into(), repo: about.repo, labels, state })
        };
        Ok((total, rows.into_iter().map(entry).collect::<Result<_>>()?))
    }
}
