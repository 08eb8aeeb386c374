//! Reading runs and their events.

use axum::Json;
use axum::extract::State as Shared;
use reconvene::plan::RepoId;
use reconvene::run::view::RunView;
use reconvene::run::{Refusal, RefusalKind, RunId};
use reconvene::store::RunFilter;
use reconvene::wire::{EventPage, EventQuery, RunPage, RunQuery};
use uuid::Uuid;

use crate::web::auth::Caller;
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::state::State;

pub async fn show(Shared(web): State, _: Caller, Id(id): Id<RunId>) -> Answer<Json<RunView>> {
    web.view(id).await.map(Json)
}

pub async fn list(
    Shared(web): State,
    _: Caller,
    Params(query): Params<RunQuery>,
    Params(pairs): Params<Vec<(String, String)>>,
) -> Answer<Json<RunPage>> {
    let label = |(_, label): &(String, String)| {
        let (key, value) =
            label.split_once('=').ok_or_else(|| RefusalKind::Invalid.because("label: write KEY=VALUE"))?;
        Ok((key.into(), value.into()))
    };
    let filter = RunFilter {
        status: query.status,
        repo: query.repo.map(|repo| RepoId::from_shown(&*repo)),
        labels: pairs.iter().filter(|(name, _)| name == "label").map(label).collect::<Answer<_>>()?,
        ids: query.id_prefix.as_deref().map(ids_starting_with).transpose()?,
        words: Vec::new(),
        after: query.after,
    };
    let limit = query.limit.or(50);
    let mut runs = web.store().list(&filter, limit as i64 + 1).await?;
    let next = (runs.len() > limit).then(|| runs[limit - 1].id);
    runs.truncate(limit);
    runs.iter_mut().for_each(|run| web.link(run));
    Ok(Json(RunPage { runs, next }))
}

fn ids_starting_with(prefix: &str) -> Answer<(Uuid, Uuid)> {
    let digits = prefix.replace('-', "");
    let bounds = Uuid::try_parse(&format!("{digits:0<32}")).ok().zip(Uuid::try_parse(&format!("{digits:f<32}")).ok());
    Ok(bounds.ok_or_else(|| RefusalKind::Invalid.because("id_prefix: that is not the start of a run's id"))?)
}

pub async fn events(
    Shared(web): State,
    _: Caller,
    Id(id): Id<RunId>,
    Params(query): Params<EventQuery>,
) -> Answer<Json<EventPage>> {
    let limit = query.limit.or(1_000);
    let mut events = web.store().events(id, query.after.unwrap_or(0), limit as i64 + 1).await?;
    if events.is_empty() {
        web.store().status(id).await?.ok_or_else(|| Refusal::unknown_run(id))?;
    }
    let next = (events.len() > limit).then(|| events[limit - 1].sequence);
    events.truncate(limit);
    Ok(Json(EventPage { events, next }))
}
