//! Saving a turn's files, however it has ended.

use std::sync::Arc;

use anyhow::Result;
use git2::Repository;
use reconvene::git::{
    CommitRules, RepoCache, Slot, Snapshot, blocking, changed_files, conflict_markers_added, discarded, pack_spans,
    undone,
};
use reconvene::pool::Claim;
use reconvene::run::{Discarded, Failure, FailureReason, Notice, NoticeKind, Run, Saved, Source, Span, TurnSpec};
use reconvene::support::text::{Text, list};

use super::start::Start;
use crate::host::worker::Worker;

/// Each costs a comparison in every later turn of the subtask and of its dependents.
const MOST_REQUESTED: usize = 16;

/// The workspace's files as the agent left them.
pub struct Left {
    pub saved: Saved,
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
) -> Result<Left> {
    let rules = rules(worker, claim);
    let snapshot = blocking(move || Ok(slot.commit(&rules, is_finished))).await?;
    tell_what_is_left_out(claim, turn, &snapshot);
    let Snapshot { tree, failure, .. } = snapshot;

    let (run, start, spec) = (Arc::clone(&claim.run), start.clone(), turn.clone());
    let describe = move |store: &Repository| {
        let span = Span { base: start.base, tree };
        let marked = conflict_markers_added(store, span)?;
        let unresolved = (!marked.is_empty()).then(|| {
            Failure::new(FailureReason::ConflictMarkers, format!("conflict markers are left in {}", list(marked)))
        });
        let mut saved = Saved::new(span, changed_files(store, span)?);
        let mut spans = vec![Span { base: start.origin, tree: start.base }, span];
        if is_finished {
            saved = with_what_is_lost(store, &run, &spec, &start, saved)?;
            spans.extend(saved.requested.last().filter(|it| it.tree == tree).map(|it| Span { tree: it.base, ..span }));
        }
        Ok(Left { saved, fault: failure.or(unresolved), pack: pack_spans(store, spec.root, &spans, &spec.layers)? })
    };
    let mut left = cache.with(describe).await?;

    let author = &claim.run.definition(turn.subtask).id;
    for loss in left.saved.discarded.extract_if(.., |loss| loss.is_in_a_lock_file()) {
        let detail =
            Discarded { lines: Vec::new(), ..loss.clone() }.describe(author) + ". Check that it is up to date.";
        claim.notices.add(Notice::new(NoticeKind::WorkDiscarded, loss.path.as_str(), detail));
    }
    Ok(left)
}

/// Adds what the work has dropped of a conflict, and what it has put back of a person's change.
fn with_what_is_lost(store: &Repository, run: &Run, turn: &TurnSpec, start: &Start, saved: Saved) -> Result<Saved> {
    let (earlier, revision) =
        (run.subtasks[turn.subtask].work.as_deref(), Span { base: start.finished, tree: saved.span.tree });
    let by_people: Vec<_> =
        turn.consumes.iter().map(|&id| &run.directives[id]).filter(|it| it.source() == Source::HumanReview).collect();
    let mut requested = earlier.map(|work| work.requested.clone()).unwrap_or_default();

    let has_any = run.directives.values().any(|directive| directive.source() == Source::HumanReview);
    let below = if has_any { run.dependencies_of(turn.subtask) } else { Default::default() };
    let of_others =
        below.into_iter().filter_map(|number| run.subtasks[number].work.as_ref()).flat_map(|work| &work.requested);
    let guarded: Vec<_> = requested.iter().chain(of_others).copied().collect();
    let was_asked_for = by_people.iter().any(|it| it.question.is_none());
    let undone = undone(store, revision, &guarded, earlier.map_or(&[], |work| &work.undone), !was_asked_for)?;

    if earlier.is_some() && revision.base != revision.tree && was_asked_for {
        requested.drain(..requested.len().saturating_sub(MOST_REQUESTED - 1));
        requested.push(revision);
    }
    Ok(Saved { discarded: discarded(store, saved.span, &start.contested, earlier)?, requested, undone, ..saved })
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
