//! A run's events as they happen. They are read from Postgres, in order, so a client that resumes misses none.

use std::time::Duration;

use axum::extract::State as Shared;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use reconvene::run::{RefusalKind, RunId};
use reconvene::wire::EventQuery;

use super::State;
use super::auth::Caller;
use super::error::{Answer, unknown_run};
use super::extract::{Id, Params};

/// Only an outage of the broker makes a stream wait this long.
const LOOK_ANYWAY: Duration = Duration::from_secs(5);
const BATCH: i64 = 500;

pub async fn events(
    Shared(web): State,
    _: Caller,
    Id(id): Id<RunId>,
    Params(query): Params<EventQuery>,
    headers: HeaderMap,
) -> Answer<Response> {
    let resumed = headers.get("last-event-id").map(|last| last.to_str().ok().and_then(|last| last.trim().parse().ok()));
    let resumed =
        resumed.map(|last| last.ok_or_else(|| RefusalKind::Invalid.because("Last-Event-ID: give a sequence")));
    let after: u64 = resumed.transpose()?.or(query.after).unwrap_or(0);
    let status = web.store().status(id).await?.ok_or_else(|| unknown_run(id))?;
    if status.has_ended() && web.store().events(id, after, 1).await?.is_empty() {
        // This is how a browser is told not to connect again.
        return Ok(StatusCode::NO_CONTENT.into_response());
    }

    let batches =
        stream::try_unfold((web.wakes.on_events(id), web, Some(after)), move |(mut wake, web, after)| async move {
            let Some(after) = after else { return anyhow::Ok(None) };
            loop {
                let events = web.store().events(id, after, BATCH).await?;
                if let Some(last) = events.last() {
                    let next = (!last.what.ends_the_run()).then_some(last.sequence);
                    return Ok(Some((events, (wake, web, next))));
                }
                let _ = tokio::time::timeout(LOOK_ANYWAY, wake.next()).await;
            }
        });
    let frame = |event: reconvene::run::Event| Ok(Event::default().id(event.sequence.to_string()).json_data(event)?);
    let frames = batches
        .map_ok(move |events| stream::iter(events).map(frame))
        .try_flatten()
        .map(|frame: anyhow::Result<Event>| frame);
    Ok(Sse::new(frames).keep_alive(KeepAlive::default()).into_response())
}
