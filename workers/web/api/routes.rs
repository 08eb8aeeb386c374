//! The API's addresses. `schema/openapi.json` describes them.

use std::sync::Arc;

use axum::Router;
use axum::routing::{delete, get, post};

use super::{changes, health, logs, notes, preview, requests, runs, stream};
use crate::web::auth;
use crate::web::state::Web;

/// Every worker that listens has these.
pub fn health() -> Router<Arc<Web>> {
    Router::new()
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(health::metrics))
}

pub fn routes() -> Router<Arc<Web>> {
    Router::new()
        .route("/api/runs", get(runs::list).post(requests::run))
        .route("/api/runs/{id}", get(runs::show))
        .route("/api/runs/{id}/events", get(runs::events))
        .route("/api/runs/{id}/stream", get(stream::events))
        .route("/api/runs/{id}/logs", get(logs::list))
        .route("/api/runs/{id}/diff", get(changes::diff))
        .route("/api/runs/{id}/bundle", get(changes::bundle))
        .route("/api/runs/{id}/signals", post(requests::signal))
        .route("/api/runs/{id}/steer", post(requests::steer))
        .route("/api/runs/{id}/assembly/review", post(requests::review))
        .route("/api/runs/{id}/preview", post(preview::start).delete(preview::stop))
        .route("/api/sign-in", post(auth::sign_in).delete(auth::sign_out))
        .route("/api/sign-in/link", post(auth::make_link))
        .route("/api/notes", get(notes::list))
        .route("/api/notes/{id}", delete(notes::delete))
}
