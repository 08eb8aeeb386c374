//! Starting and stopping a preview. It decides nothing and costs nothing, so it is applied here, and not kept for a coordinator.

use axum::Json;
use axum::extract::State as Shared;
use reconvene::run::view::RunView;
use reconvene::run::{Input, RunId};
use reconvene::store::{Attachments, NotApplied};
use reconvene::wire::{RoundQuery, Scope};

use crate::web::auth::Caller;
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::state::{State, Web};

pub async fn start(
    Shared(web): State,
    caller: Caller,
    Id(id): Id<RunId>,
    Params(RoundQuery { round }): Params<RoundQuery>,
) -> Answer<Json<RunView>> {
    apply(&web, &caller, id, Input::StartPreview { round }).await
}

pub async fn stop(Shared(web): State, caller: Caller, Id(id): Id<RunId>) -> Answer<Json<RunView>> {
    apply(&web, &caller, id, Input::StopPreview).await
}

async fn apply(web: &Web, caller: &Caller, id: RunId, input: Input) -> Answer<Json<RunView>> {
    caller.require(Scope::Review)?;
    match web.worker.pool.apply(id, &input, &Attachments::default()).await? {
        Err(NotApplied::Refused(refusal)) => Err(refusal.into()),
        _ => web.view(id).await.map(Json),
    }
}
