//! The events that are committed, and that the broker has not confirmed.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::not;
use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt};
use diesel_async::RunQueryDsl;
use uuid::Uuid;

use crate::run::{Event, RunId};
use crate::store::columns::ago;
use crate::store::handle::Store;
use crate::store::runs::rows::event::EventRow;
use crate::store::tables::events;

impl Store {
    /// Those that were committed at least `age` ago. One that cannot be read is given up, or it would hold up the rest.
    pub async fn unpublished_events(&self, age: Duration, limit: i64) -> Result<Vec<Event>> {
        let overdue = events::table.filter(not(events::published).and(events::created_at.lt(ago(age))));
        let query = overdue.order((events::created_at, events::sequence)).limit(limit).select(EventRow::as_select());
        let rows: Vec<EventRow> = query.load(&mut self.connection().await?).await?;
        let mut readable = Vec::new();
        for row in rows {
            let place = row.place();
            match row.into_state() {
                Ok(event) => readable.push(event),
                Err(error) => {
                    tracing::error!(run = %place.0, "an event is not published: {error:#}");
                    self.mark_published(&[place]).await?;
                }
            }
        }
        Ok(readable)
    }

    pub async fn mark_published(&self, events: &[(RunId, u64)]) -> Result<()> {
        let (runs, sequences): (Vec<Uuid>, Vec<i64>) =
            events.iter().map(|&(run, sequence)| (run.0, sequence.cast_signed())).unzip();
        diesel::sql_query(
            "UPDATE events SET published = true FROM unnest($1, $2) AS confirmed (run, number) \
             WHERE (run_id, sequence) = (run, number) AND NOT published",
        )
        .bind::<Array<diesel::sql_types::Uuid>, _>(runs)
        .bind::<Array<BigInt>, _>(sequences)
        .execute(&mut self.connection().await?)
        .await?;
        Ok(())
    }
}
