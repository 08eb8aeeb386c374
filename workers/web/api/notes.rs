//! The scribe's lessons.

use axum::Json;
use axum::extract::State as Shared;
use axum::http::StatusCode;
use reconvene::plan::RepoId;
use reconvene::run::RefusalKind;
use reconvene::wire::{NoteList, NoteQuery, Scope};

use crate::web::auth::Caller;
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::state::State;

pub async fn list(Shared(web): State, _: Caller, Params(query): Params<NoteQuery>) -> Answer<Json<NoteList>> {
    let limit = query.limit.or(200);
    let repo = query.repo.as_deref().map(RepoId::from_shown);
    let mut notes = web.store().notes(repo.as_ref(), query.after, limit as i64 + 1).await?;
    let next = (notes.len() > limit).then(|| notes[limit - 1].id);
    notes.truncate(limit);
    Ok(Json(NoteList { notes, next }))
}

pub async fn delete(Shared(web): State, caller: Caller, Id(id): Id<i64>) -> Answer<StatusCode> {
    caller.require(Scope::Review)?;
    let unknown = || RefusalKind::NotFound.because(format!("there is no note {id}")).into();
    web.store().delete_note(id).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(unknown)
}
