//! A round's work: as a patch to read, and as a bundle to fetch.

use axum::extract::State as Shared;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use reconvene::git::{self, Committer, carry, pack_commits, round_commits, subtask_commits, tree_of};
use reconvene::run::{CommitId, Job, RefusalKind, Round, RoundNo, Run, RunId, Span, SubtaskNo};
use reconvene::wire::{BundleQuery, DiffQuery};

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

/// In git's bundle format: a round's commits, unsigned, or one subtask's files.
pub async fn bundle(
    Shared(web): State,
    _: Caller,
    Id(id): Id<RunId>,
    Params(query): Params<BundleQuery>,
) -> Answer<impl IntoResponse> {
    let run = web.run(id).await?;
    let (root, content) = match &query.subtask {
        Some(subtask) => subtasks_files(&run, subtask, query.round)?,
        None => round(&run, query.round).map(|round| (round.base, Content::Round(round)))?,
    };
    let (cache, new_tip) = web.worker.remains(&run, root).await?;
    let bundle = cache.with(move |store| {
        // If the base was rewritten away the work goes onto the target's tip, with markers where it conflicts.
        let base = new_tip.unwrap_or(root);
        let on_base = |tree| -> anyhow::Result<_> {
            Ok(carry(store, tree_of(store, base)?, Span { base: tree_of(store, root)?, tree })?.tree)
        };
        let (tip, branch) = match content {
            Content::Round(round) => {
                let commit = round_commits(store, &run, &round, (base, on_base(round.tree)?), &Committer::default())?;
                (commit, id.integration_branch())
            }
            Content::Subtask(subtask, work) => {
                let is_unfinished = run.subtasks[subtask].draft == Some(work);
                let work = Span { base: on_base(work.base)?, tree: on_base(work.tree)? };
                let commit = subtask_commits(store, &run, (subtask, is_unfinished), base, work)?;
                (commit, id.subtask_branch(&run.definition(subtask).id))
            }
        };
        let header = format!("# v2 git bundle\n-{base}\n{tip} refs/heads/{branch}\n\n");
        Ok([header.into_bytes(), pack_commits(store, base, tip)?].concat())
    });
    Ok(([(CONTENT_TYPE, "application/octet-stream")], bundle.await?))
}

enum Content {
    Round(Round),
    Subtask(SubtaskNo, Span),
}

/// With the commit that they are built on.
fn subtasks_files(run: &Run, id: &str, number: Option<RoundNo>) -> Answer<(CommitId, Content)> {
    let lacking = |what: &str| RefusalKind::NotFound.because(format!("{what} `{id}`"));
    let subtask = run.subtasks.ids().find(|&it| run.definition(it).id.as_str() == id);
    let subtask = subtask.ok_or_else(|| lacking("this run has no subtask"))?;
    let (root, span) = match (number, run.subtasks[subtask].draft) {
        (Some(_), _) => {
            let work =
                round(run, number)?.included.iter().find(|(it, _)| *it == subtask).map(|(_, it)| (it.root, it.span));
            work.ok_or_else(|| lacking("that round has no subtask"))?
        }
        (None, draft) => {
            let last = run.jobs.values().rev().filter_map(Job::turn).find(|turn| turn.subtask == subtask);
            let finished = run.subtasks[subtask].work.as_ref().map(|work| (work.root, work.span));
            let made_on = run.subtasks[subtask].pushed.as_ref().map(|pushed| run.rounds[pushed.round].base);
            last.map(|turn| turn.root)
                .or(made_on)
                .zip(draft)
                .or(finished)
                .ok_or_else(|| lacking("no files have been saved for"))?
        }
    };
    Ok((root, Content::Subtask(subtask, span)))
}
