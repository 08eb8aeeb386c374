//! The scribe's lessons.

use axum::Json;
use axum::extract::State as Shared;
use axum::http::StatusCode;
use reconvene::run::RefusalKind;
use reconvene::wire::{NoteList, NoteQuery, Scope};

use super::State;
use super::auth::Caller;
use super::error::Answer;
use super::extract::{Id, Params};

pub async fn list(Shared(web): State, _: Caller, Params(query): Params<NoteQuery>) -> Answer<Json<NoteList>> {
    Ok(Json(NoteList { notes: web.store().notes(query.repo.as_deref(), query.limit.or(200) as i64).await? }))
}

pub async fn delete(Shared(web): State, caller: Caller, Id(id): Id<i64>) -> Answer<StatusCode> {
    caller.require(Scope::Review)?;
    let unknown = || RefusalKind::NotFound.because(format!("there is no note {id}")).into();
    web.store().delete_note(id).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(unknown)
}
