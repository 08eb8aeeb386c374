//! A run's events, newest first, a stretch at a time.

use askama::Template;
use axum::extract::State as Shared;
use reconvene::narrate;
use reconvene::run::{Event, Refusal, RunId};
use serde::Deserialize;

use super::render::{Page, render};
use super::words::{self, Badge};
use crate::web::auth::Caller;
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::state::{State, Web};

const STRETCH: u64 = 100;

#[derive(Template)]
#[template(path = "run/timeline.html")]
pub struct Timeline {
    run: RunId,
    events: Vec<Event>,
    /// The newest event that is left for later, or 0.
    earlier: u64,
}

impl Timeline {
    /// Stretches start at round numbers, so that a new event seldom moves what a page has loaded below.
    pub async fn up_to(web: &Web, run: RunId, last: u64) -> Answer<Self> {
        let earlier = last.saturating_sub(STRETCH / 2) / STRETCH * STRETCH;
        Ok(Self { run, events: web.store().events(run, earlier, (last - earlier) as i64).await?, earlier })
    }

    pub fn last_words(&self) -> String {
        self.events.last().map(|event| mark(event).words).unwrap_or_default()
    }
}

fn mark(event: &Event) -> Badge {
    Badge::toned(narrate::event(&event.kind))
}

#[derive(Deserialize)]
pub struct Query {
    last: u64,
}

pub async fn earlier(Shared(web): State, _: Caller, Id(run): Id<RunId>, Params(query): Params<Query>) -> Page {
    web.store().status(run).await?.ok_or_else(|| Refusal::unknown_run(run))?;
    render(&Timeline::up_to(&web, run, query.last).await?)
}
