//! A run's events as they happen. They are read from Postgres, in order, so a client that resumes misses none.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State as Shared;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use reconvene::run::{self, Refusal, RefusalKind, RunId, RunStatus};
use reconvene::wire::EventQuery;

use crate::web::auth::{Bearer, Caller};
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::state::{State, Web};
use crate::web::wakes::Wake;

/// Only an outage of the broker makes a stream wait this long.
const LOOK_ANYWAY: Duration = Duration::from_secs(5);
const BATCH: i64 = 500;

pub async fn events(
    Shared(web): State,
    _: Caller,
    Bearer(secret): Bearer,
    Id(id): Id<RunId>,
    Params(query): Params<EventQuery>,
    headers: HeaderMap,
) -> Answer<Response> {
    let resumed = headers.get("last-event-id").map(|last| last.to_str().ok().and_then(|last| last.trim().parse().ok()));
    let resumed =
        resumed.map(|last| last.ok_or_else(|| RefusalKind::Invalid.because("Last-Event-ID: give a sequence")));
    let after: u64 = resumed.transpose()?.or(query.after).unwrap_or(0);
    let status = web.store().status(id).await?.ok_or_else(|| Refusal::unknown_run(id))?;
    if status.has_ended() && web.store().events(id, after, 1).await?.is_empty() {
        // This is how a browser is told not to connect again.
        return Ok(StatusCode::NO_CONTENT.into_response());
    }

    let reader = Reader { wake: web.wakes.on_events(id), web, secret, run: id, after: Some(after) };
    let batches = stream::try_unfold(reader, Reader::next);
    let frame = |event: run::Event| Ok(Event::default().id(event.sequence.to_string()).json_data(event)?);
    let frames = batches
        .map_ok(move |events| stream::iter(events).map(frame))
        .try_flatten()
        .map(|frame: anyhow::Result<Event>| frame);
    Ok(Sse::new(frames).keep_alive(KeepAlive::default()).into_response().map(gathered))
}

/// Events that are ready together leave together, so that catching up does not take a write and a read for each.
fn gathered(body: Body) -> Body {
    Body::from_stream(body.into_data_stream().try_ready_chunks(BATCH as usize).map_ok(|frames| frames.concat()))
}

struct Reader {
    web: Arc<Web>,
    wake: Wake,
    secret: String,
    run: RunId,
    /// None once the run's last event has been read.
    after: Option<u64>,
}

impl Reader {
    /// A stream can be open for days, so its token is checked again before each batch, and while there is none.
    async fn next(mut self) -> anyhow::Result<Option<(Vec<run::Event>, Self)>> {
        let (Some(after), mut has_ended) = (self.after, false) else { return Ok(None) };
        loop {
            let events = self.web.store().events(self.run, after, BATCH).await?;
            if let Some(last) = events.last() {
                self.after = (!last.kind.ends_the_run()).then_some(last.sequence);
                return Ok(Caller::with(&self.web, &self.secret).await?.map(|_| (events, self)));
            }
            if has_ended {
                return Ok(None);
            }
            // A reader that began past the run's last event would never come upon it.
            if tokio::time::timeout(LOOK_ANYWAY, self.wake.next()).await.is_err() {
                if Caller::with(&self.web, &self.secret).await?.is_none() {
                    return Ok(None);
                }
                has_ended = self.web.store().status(self.run).await?.is_none_or(RunStatus::has_ended);
            }
        }
    }
}
