//! How much is waiting, for metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use diesel::dsl::{count_star, min};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::run::{JobStatus, Lane, RunStatus, Time};
use crate::store::handle::Store;
use crate::store::tables::{jobs, runs};

pub struct Depths {
    /// How many jobs wait in each lane, and for how long the oldest has.
    pub queued: BTreeMap<Lane, (i64, Duration)>,
    pub open_cards: i64,
}

impl Store {
    pub async fn depths(&self) -> Result<Depths> {
        let mut connection = self.connection().await?;
        let waiting = jobs::table.filter(jobs::status.eq(JobStatus::Queued.as_str()));
        let by_lane = waiting.group_by(jobs::lane).select((jobs::lane, count_star(), min(jobs::created_at)));
        let rows: Vec<(String, i64, Option<Time>)> = by_lane.load(&mut connection).await?;
        let age = |since: Option<Time>| {
            since.and_then(|since| (chrono::Utc::now() - since).to_std().ok()).unwrap_or_default()
        };
        let queued = rows.into_iter().map(|(lane, jobs, since)| Ok((lane.parse()?, (jobs, age(since)))));
        let cards = runs::table.filter(runs::status.eq(RunStatus::AwaitingReview.as_str())).count();
        Ok(Depths { queued: queued.collect::<Result<_>>()?, open_cards: cards.get_result(&mut connection).await? })
    }
}
