//! A person's commit, made the work of its subtask.

use anyhow::{Context, Result};
use git2::Repository;
use reconvene::git::{changed_files, pack_spans};
use reconvene::pool::{Claim, Report};
use reconvene::run::{ApplySpec, Claimed, Outcome, Saved, Span};

use crate::host::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim, commit: &Claimed<ApplySpec>) -> Result<Report> {
    let pushed = claim.run.subtasks[commit.subtask].pushed.as_ref().context("the subtask is no person's commit")?;
    let (cache, commit) = (worker.objects(&claim.run, commit.root).await?, commit.clone());
    let tree = cache.apply(commit.onto, &pushed.patch.bytes()?).await.context("its patch does not apply")?;
    let describe = move |store: &Repository| {
        let span = Span { base: commit.onto, tree };
        let saved = Saved { requested: vec![span], ..Saved::new(span, changed_files(store, span)?) };
        Ok(Report { pack: pack_spans(store, commit.root, &[span], &[])?, ..Outcome::Applied(commit, saved).into() })
    };
    cache.with(describe).await
}
