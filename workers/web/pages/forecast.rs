//! What a request for changes would do. The core itself says, on a copy of the run that is then dropped.

use askama::Template;
use axum::Json;
use axum::extract::State as Shared;
use axum::extract::rejection::JsonRejection;
use reconvene::narrate;
use reconvene::plan::SubtaskId;
use reconvene::run::{EventKind, Input, RefusalKind, Review, Run, RunId, step};

use super::render::{Page, render};
use crate::web::auth::Caller;
use crate::web::extract::Id;
use crate::web::state::State;

#[derive(Default, Template)]
#[template(path = "run/forecast.html")]
struct Forecast {
    sent_back: Vec<SubtaskId>,
    rebuilt: Vec<SubtaskId>,
    untouched: usize,
    reasons: Vec<String>,
    is_redrafted: bool,
}

pub async fn show(
    Shared(web): State,
    Caller(caller): Caller,
    Id(id): Id<RunId>,
    review: Result<Json<Review>, JsonRejection>,
) -> Page {
    let Json(review) = review.map_err(|error| RefusalKind::Invalid.because(error.body_text()))?;
    let (mut run, now) = (Run::clone(&*web.run(id).await?), chrono::Utc::now());
    let mut events =
        step(&mut run, &Input::Review { review: review.try_into()?, sender: caller.sender() }, now)?.events;
    for job in run.open_jobs() {
        events.extend(step(&mut run, &Input::Decide { job }, now)?.events);
    }

    let mut forecast = Forecast { is_redrafted: run.awaits_its_plan(), ..Forecast::default() };
    for event in events {
        match event.kind {
            EventKind::ChangesRequested {
                implicated_subtask_ids,
                dependent_subtask_ids,
                redispatch_subtask_ids,
                ..
            } => {
                (forecast.sent_back, forecast.rebuilt) = (implicated_subtask_ids, dependent_subtask_ids);
                forecast.untouched = run.live_subtasks().count() - redispatch_subtask_ids.len();
            }
            EventKind::ScopeFallback { .. } | EventKind::Decision(_) => {
                forecast.reasons.push(narrate::event(&event.kind).1)
            }
            _ => {}
        }
    }
    render(&forecast)
}
