//! Runs, signals, steers and decisions that come over HTTP. They take the same queues as those that are published.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State as Shared;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use reconvene::broker::Outgoing;
use reconvene::run::{Refusal, RefusalKind, RunId};
use reconvene::support::limits;
use reconvene::wire::{Reply, Request, RequestKind};
use uuid::Uuid;

use crate::web::auth::Caller;
use crate::web::error::Answer;
use crate::web::extract::Id;
use crate::web::state::{State, Web};

const PATIENCE: Duration = Duration::from_secs(2);

pub async fn run(Shared(web): State, caller: Caller, body: Body) -> Answer<Response> {
    respond(&web, &caller, RequestKind::Run, None, body).await
}

pub async fn signal(Shared(web): State, caller: Caller, Id(run): Id<RunId>, body: Body) -> Answer<Response> {
    respond(&web, &caller, RequestKind::Signal, Some(run), body).await
}

pub async fn steer(Shared(web): State, caller: Caller, Id(run): Id<RunId>, body: Body) -> Answer<Response> {
    respond(&web, &caller, RequestKind::Steer, Some(run), body).await
}

pub async fn review(Shared(web): State, caller: Caller, Id(run): Id<RunId>, body: Body) -> Answer<Response> {
    respond(&web, &caller, RequestKind::Review, Some(run), body).await
}

async fn respond(web: &Web, caller: &Caller, kind: RequestKind, run: Option<RunId>, body: Body) -> Answer<Response> {
    caller.require(kind.scope())?;
    let body = axum::body::to_bytes(body, limits::MESSAGE_BYTES).await;
    let body = body.map_err(|_| RefusalKind::TooLarge.because("the body is over the limit of 4 MiB"))?;
    Ok(match (web.submit(caller, kind, run, &body).await?, kind) {
        (Reply::Refused(refusal), _) => return Err(refusal.into()),
        (deferred @ Reply::Deferred { .. }, _) => (StatusCode::ACCEPTED, Json(deferred)).into_response(),
        (Reply::Applied { run_id, .. }, RequestKind::Run) => {
            (StatusCode::CREATED, Json(web.view(run_id).await?)).into_response()
        }
        (Reply::Applied { run_id, .. }, RequestKind::Review) => Json(web.view(run_id).await?).into_response(),
        (Reply::Applied { directive, .. }, _) => (StatusCode::CREATED, Json(directive)).into_response(),
    })
}

impl Web {
    /// Stores the request, so that it is applied whatever happens next, and waits a little for its answer.
    pub(crate) async fn submit(
        &self,
        caller: &Caller,
        kind: RequestKind,
        run: Option<RunId>,
        body: &[u8],
    ) -> Answer<Reply> {
        let (store, request) = (self.store(), Request::read(kind, body, run, &caller.0.sender())?);
        if let Some(run) = run {
            store.status(run).await?.ok_or_else(|| Refusal::unknown_run(run))?;
        }
        let id = request.id.as_ref().map_or_else(|| Uuid::new_v4().to_string(), ToString::to_string);
        let receipt = request.receipt(id.as_bytes());
        let run_id = store.accept_request(&receipt, body).await?;

        let mut wake = self.wakes.on_reply(&receipt.key);
        let message = Outgoing::stored_request(kind, &receipt.key, self.wakes.reply_queue());
        let pool = Arc::clone(&self.worker.pool);
        // If this is lost, the sweeper finds the stored request.
        tokio::spawn(async move { pool.publisher.deliver(message).await });
        if tokio::time::timeout(PATIENCE, wake.next()).await.is_ok()
            && let Some(reply) = store.answer_to(&receipt.key).await?
        {
            return Ok(reply);
        }
        Ok(store.defer_request(&receipt.key).await?.unwrap_or(Reply::Deferred { run_id }))
    }
}
