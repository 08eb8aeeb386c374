//! The changes on a run's page, and more of their lines as they are asked for.

use std::sync::Arc;

use axum::extract::State as Shared;
use git2::Repository;
use reconvene::git::RepoCache;
use reconvene::run::{RefusalKind, Run, RunId};
use reconvene::wire::DiffQuery;
use serde::Deserialize;

use super::render::{Page, render};
use crate::web::auth::Caller;
use crate::web::diff::changes::{Changes, address};
use crate::web::diff::span::{round, span};
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::state::{State, Web};

/// With the store that holds their files.
pub async fn load(web: Arc<Web>, run: Arc<Run>, query: DiffQuery) -> Answer<(RepoCache, Arc<Changes>)> {
    // The round is named, so that the addresses in the page mean the same when the run has moved on.
    let query = DiffQuery { round: query.round.or(run.state.round), ..query };
    let (round, (cache, span)) = (round(&run, query.round)?, span(&web.worker, &run, &query).await?);
    let comparison = (address(run.id, &query), run.state.created_at);
    let read = move |store: &Repository| Changes::read(store, span, (&run, &round), &query).map(Arc::new);
    let changes = web.changes.get(comparison, async { Ok(cache.with(read).await?) }).await?;
    Ok((cache, changes))
}

#[derive(Deserialize)]
pub struct Place {
    file: usize,
    from: usize,
}

pub async fn more_lines(
    Shared(web): State,
    _: Caller,
    Id(id): Id<RunId>,
    Params(query): Params<DiffQuery>,
    Params(Place { file, from }): Params<Place>,
) -> Page {
    let run = web.run(id).await?;
    let (cache, changes) = load(web, run, query).await?;
    let found = cache.with(move |store| changes.listed.get(file).map(|file| file.lines_from(store, from)).transpose());
    render(&found.await?.ok_or_else(|| RefusalKind::NotFound.because("that diff has no such file"))?)
}
