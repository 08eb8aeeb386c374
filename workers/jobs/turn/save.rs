//! Saving a turn's files, however it has ended.

use anyhow::Result;
use git2::Repository;
use reconvene::git::{
    CommitRules, RepoCache, Slot, Snapshot, blocking, changed_files, conflict_markers_added, discarded, pack_spans,
};
use reconvene::pool::Claim;
use reconvene::run::{Discarded, Failure, FailureReason, FileChange, Notice, NoticeKind, Span, TurnSpec};
use reconvene::support::text::{Text, list};

use super::start::Start;
use crate::host::worker::Worker;

/// The workspace's files as the agent left them.
pub struct Saved {
    pub span: Span,
    pub files: Vec<FileChange>,
    pub discarded: Vec<Discarded>,
    /// Why they cannot be assembled, even if the agent has finished.
    pub fault: Option<Failure>,
    pub pack: Vec<u8>,
}

fn rules(worker: &Worker, claim: &Claim) -> CommitRules {
    CommitRules {
        stale_lock: worker.settings.stale_lock(),
        max_new_bytes: worker.settings.max_turn_bytes(),
        never: claim.run.config.workspace.copy.clone(),
        plain_filters: claim.run.config.workspace.plain_filters(),
        confined: worker.sandbox.confines(),
    }
}

/// The same for each attempt at this job, until one stores files.
pub fn insured_name(claim: &Claim, turn: &TurnSpec) -> String {
    let (run, job) = (&claim.run, claim.attempt.job);
    let earlier = run.subtasks[turn.subtask].earlier_work().map(|span| span.tree.to_string()).unwrap_or_default();
    format!("{}-{}-{job}-{earlier}", run.id, run.state.created_at.timestamp_millis())
}

pub fn insure(worker: &Worker, claim: &Claim, turn: &TurnSpec, slot: &Slot) -> Result<()> {
    slot.insure(insured_name(claim, turn), rules(worker, claim))
}

pub async fn save(
    worker: &Worker,
    claim: &Claim,
    (cache, slot): (&RepoCache, Slot),
    start: &Start,
    turn: &TurnSpec,
    is_finished: bool,
) -> Result<Saved> {
    let (rules, &Start { origin, base, .. }) = (rules(worker, claim), start);
    let snapshot = blocking(move || Ok(slot.commit(&rules, is_finished))).await?;
    tell_what_is_left_out(claim, turn, &snapshot);
    let Snapshot { tree, failure, .. } = snapshot;

    let (span, root, layers, contested) =
        (Span { base, tree }, turn.root, turn.layers.clone(), start.contested.clone());
    let earlier = claim.run.subtasks[turn.subtask].work.clone();
    let describe = move |store: &Repository| {
        let marked = conflict_markers_added(store, span)?;
        let unresolved = (!marked.is_empty()).then(|| {
            Failure::new(FailureReason::ConflictMarkers, format!("conflict markers are left in {}", list(marked)))
        });
        Ok(Saved {
            span,
            files: changed_files(store, span)?,
            discarded: if is_finished { discarded(store, span, &contested, earlier.as_deref())? } else { Vec::new() },
            fault: failure.or(unresolved),
            pack: pack_spans(store, root, &[Span { base: origin, tree: base }, span], &layers)?,
        })
    };
    let mut saved = cache.with(describe).await?;

    let author = &claim.run.definition(turn.subtask).id;
    for loss in saved.discarded.extract_if(.., |loss| loss.is_in_a_lock_file()) {
        let detail =
            Discarded { lines: Vec::new(), ..loss.clone() }.describe(author) + ". Check that it is up to date.";
        claim.notices.add(Notice::new(NoticeKind::WorkDiscarded, loss.path.as_str(), detail));
    }
    Ok(saved)
}

pub fn tell_what_is_left_out(claim: &Claim, turn: &TurnSpec, Snapshot { failure, left_out, has_stash, .. }: &Snapshot) {
    let author = &claim.run.definition(turn.subtask).id;
    if !left_out.is_empty() {
        let paths = Text::from(list(left_out)).headline(600);
        let usually =
            "Ignored files count only after `git add -f`, and those of `setup`, `copy` or a submodule never do";
        let why = failure.as_ref().map(|failure| format!("The cause: {}", failure.evidence.error.headline(600)));
        let detail =
            format!("`{author}` wrote files that are not in its work: {paths}. {}.", why.as_deref().unwrap_or(usually));
        claim.notices.add(Notice::new(NoticeKind::FilesLeftOut, paths, detail));
    }
    if *has_stash {
        let detail =
            format!("`{author}` left a git stash in turn {}. What is only there is not in its work.", turn.turn);
        claim.notices.add(Notice::new(NoticeKind::FilesLeftOut, format!("the stash of {author}"), detail));
    }
}
