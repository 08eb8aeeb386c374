//! A round's work: as a patch to read, and as a bundle to fetch.

use axum::extract::State as Shared;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use reconvene::git::{self, pack_commits, round_commits};
use reconvene::run::RunId;
use reconvene::wire::{DiffQuery, RoundQuery};

use crate::web::auth::Caller;
use crate::web::diff::span::{round, span};
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::state::State;

pub async fn diff(
    Shared(web): State,
    _: Caller,
    Id(id): Id<RunId>,
    Params(query): Params<DiffQuery>,
) -> Answer<impl IntoResponse> {
    let (cache, span) = span(&web.worker, &*web.run(id).await?, &query).await?;
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], cache.with(move |store| git::diff(store, span)).await?))
}

/// The commits that an approval would deliver, in git's bundle format.
pub async fn bundle(
    Shared(web): State,
    _: Caller,
    Id(id): Id<RunId>,
    Params(query): Params<RoundQuery>,
) -> Answer<impl IntoResponse> {
    let run = web.run(id).await?;
    let round = round(&run, query.round)?;
    let cache = web.worker.objects(&run, round.base).await?;
    let bundle = cache.with(move |store| {
        let (base, tip) = (round.base, round_commits(store, &run, &round, round.base, round.tree)?);
        let header = format!("# v2 git bundle\n-{base}\n{tip} refs/heads/{}\n\n", id.integration_branch());
        Ok([header.into_bytes(), pack_commits(store, base, tip)?].concat())
    });
    Ok(([(CONTENT_TYPE, "application/octet-stream")], bundle.await?))
}
