//! `events`, stored in the shape in which they are published.

use anyhow::{Context, Result};
use diesel::prelude::*;
use serde_json::{Value, from_value};
use uuid::Uuid;

use crate::run::{Event, RunId, Time};
use crate::store::columns::json;
use crate::store::tables::events;

#[derive(Insertable, Queryable, Selectable)]
#[diesel(table_name = events)]
pub(crate) struct EventRow {
    run_id: Uuid,
    sequence: i64,
    kind: String,
    payload: Value,
    created_at: Time,
}

impl EventRow {
    pub fn new(event: &Event) -> Self {
        let mut tagged = json(&event.kind);
        Self {
            run_id: event.run_id.0,
            sequence: event.sequence as i64,
            kind: tagged["type"].as_str().unwrap_or_default().to_owned(),
            payload: tagged["payload"].take(),
            created_at: event.timestamp,
        }
    }

    pub fn place(&self) -> (RunId, u64) {
        (RunId(self.run_id), self.sequence as u64)
    }

    pub fn into_state(self) -> Result<Event> {
        let (run_id, sequence) = self.place();
        let kind = from_value(Value::from_iter([("type", Value::String(self.kind)), ("payload", self.payload)]));
        let kind = kind.with_context(|| format!("event {sequence} of the run {run_id} cannot be read"))?;
        Ok(Event { run_id, sequence, timestamp: self.created_at, kind })
    }
}
