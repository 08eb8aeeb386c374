//! A round's work: as a patch to read, and as a bundle to fetch.

use axum::extract::State as Shared;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use reconvene::git::{self, RepoCache, pack_commits, round_commits, tree_of};
use reconvene::run::{RefusalKind, Round, RoundNo, Run, RunId, Span};
use reconvene::wire::{DiffQuery, RoundQuery};

use crate::web::auth::Caller;
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::{State, Web};

pub fn round(run: &Run, number: Option<RoundNo>) -> Answer<Round> {
    let number =
        number.or(run.state.round).ok_or_else(|| RefusalKind::NoRound.because("nothing has been assembled yet"))?;
    let round = run
        .rounds
        .get(number)
        .ok_or_else(|| RefusalKind::NoRound.because(format!("this run has no round {number}")))?;
    Ok(round.clone())
}

pub async fn diff(
    Shared(web): State,
    _: Caller,
    Id(id): Id<RunId>,
    Params(query): Params<DiffQuery>,
) -> Answer<impl IntoResponse> {
    let (cache, span) = web.span(&*web.run(id).await?, &query).await?;
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], cache.with(move |store| git::diff(store, span)).await?))
}

impl Web {
    /// The two trees that the query compares, and the store that holds them.
    pub(crate) async fn span(&self, run: &Run, query: &DiffQuery) -> Answer<(RepoCache, Span)> {
        let shown = round(run, query.round)?;
        let earlier = query.since_round.map(|number| round(run, Some(number))).transpose()?;
        let work = query.subtask.as_ref().map(|id| {
            let work = shown.included.iter().find(|(subtask, _)| run.planned(*subtask).id.as_str() == &**id);
            work.map(|(_, work)| work.span)
                .ok_or_else(|| RefusalKind::NotFound.because(format!("that round has no subtask `{id}`")))
        });
        let (work, cache) = (work.transpose()?, self.worker.objects(run, shown.base).await?);
        let span = cache.with(move |store| {
            let mut base = tree_of(store, shown.base)?;
            if let Some(earlier) = earlier {
                // On today's base, so that what only came from the target is left out.
                base = git::carry(store, base, Span { base: tree_of(store, earlier.base)?, tree: earlier.tree })?.tree;
            }
            Ok(work.unwrap_or(Span { base, tree: shown.tree }))
        });
        let span = span.await?;
        Ok((cache, span))
    }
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
