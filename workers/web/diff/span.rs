//! Which two trees a request for a diff means.

use reconvene::git::{self, RepoCache, tree_of};
use reconvene::run::{RefusalKind, Round, RoundNo, Run, Span};
use reconvene::wire::DiffQuery;

use crate::host::worker::Worker;
use crate::web::error::Answer;

pub fn round(run: &Run, number: Option<RoundNo>) -> Answer<Round> {
    let number =
        number.or(run.state.round).ok_or_else(|| RefusalKind::NoRound.because("nothing has been assembled yet"))?;
    let round = run
        .rounds
        .get(number)
        .ok_or_else(|| RefusalKind::NoRound.because(format!("this run has no round {number}")))?;
    Ok(round.clone())
}

/// The two trees that the query compares, and the store that holds them.
pub async fn span(worker: &Worker, run: &Run, query: &DiffQuery) -> Answer<(RepoCache, Span)> {
    let shown = round(run, query.round)?;
    let earlier = query.since_round.map(|number| round(run, Some(number))).transpose()?;
    let work = query.subtask.as_ref().map(|id| {
        let work = shown.included.iter().find(|(subtask, _)| run.definition(*subtask).id.as_str() == &**id);
        work.map(|(_, work)| work.span)
            .ok_or_else(|| RefusalKind::NotFound.because(format!("that round has no subtask `{id}`")))
    });
    let (work, cache) = (work.transpose()?, worker.remains(run, shown.base).await?.0);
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
