//! Where a turn begins: its earlier work, on what it depends on, in a workspace that is set up.

use std::sync::Arc;

use anyhow::Result;
use git2::Repository;
use reconvene::git::{
    Carried, Checkout, Clash, Contested, Kept, RepoCache, SlotClass, carry, conflict_markers_added, diff, merge_layers,
    stand_in_commit, tree_of,
};
use reconvene::pool::Claim;
use reconvene::run::{Run, Source, Span, TreeId, TurnResult, TurnSpec};
use reconvene::workspace::Workspace;

use super::save::{insured_name, tell_what_is_left_out};
use crate::host::worker::Worker;
use crate::jobs::setup::Opener;
use crate::jobs::workspace::site;

#[derive(Clone)]
pub struct Start {
    /// The tree that the subtask's base was merged onto.
    pub origin: TreeId,
    pub base: TreeId,
    /// The last finished work on that base, or just the base.
    pub finished: TreeId,
    /// The same, with what an unfinished turn has left.
    pub stored: TreeId,
    /// The same, unless a lost attempt has left more on this host.
    pub checkout: Checkout,
    pub clashes: Vec<Clash>,
    pub contested: Vec<Contested>,
    /// The diff from the base of the earlier work to this one.
    pub beneath: Vec<u8>,
}

/// The inner error is how the turn ends without its agent.
pub async fn set_up(
    worker: &Worker,
    claim: &Claim,
    turn: &TurnSpec,
) -> Result<Result<(RepoCache, Start, Workspace), TurnResult>> {
    let (run, spec) = (Arc::clone(&claim.run), turn.clone());
    let has_work_beneath = turn.start.is_some() || !turn.layers.is_empty();
    let cache = if has_work_beneath || run.subtasks[turn.subtask].earlier_work().is_some() {
        worker.objects(&run, turn.root).await?
    } else {
        worker.base_objects(&run, turn.root).await?
    };
    let rescued = if claim.job().losses > 0 { cache.rescued(insured_name(claim, turn)).await? } else { None };
    let rescued = rescued.inspect(|files| tell_what_is_left_out(claim, turn, files)).map(|files| files.tree);
    let start = match cache.with(move |store| find_start(store, &run, &spec, rescued)).await? {
        Ok(start) => start,
        Err(conflicted) => return Ok(Err(conflicted)),
    };
    let variables = [
        ("RECONVENE_SUBTASK", claim.run.definition(turn.subtask).id.to_string()),
        ("RECONVENE_TURN", turn.turn.to_string()),
    ];
    let site = site(worker, claim, &cache, variables).await?;
    let opener = Opener { site: &site, cache: &cache, class: SlotClass::Author, root: turn.root };
    let workspace = opener.open(start.checkout, Kept::Reused).await?;

    let is_sent_by_a_person = turn.consumes.iter().any(|&id| claim.run.directives[id].source() == Source::HumanReview);
    if let Some(fault) = workspace.setup_fault.clone().filter(|_| has_work_beneath && !is_sent_by_a_person) {
        let (inputs, beneath) =
            (opener.changed_inputs(start.base).await?, Checkout { tree: start.base, ..start.checkout });
        if claim.run.gives_way_to_mend_setup(turn, &inputs) {
            let fault =
                if beneath.tree == start.checkout.tree { Some(fault) } else { opener.fault_on(beneath).await? };
            if let Some(fault) = fault {
                return Ok(Err(TurnResult::SetupBroken { fault, inputs }));
            }
        }
    }
    Ok(Ok((cache, start, workspace)))
}

fn find_start(
    store: &Repository,
    run: &Run,
    turn: &TurnSpec,
    rescued: Option<TreeId>,
) -> Result<Result<Start, TurnResult>> {
    let origin = turn.start.map_or_else(|| tree_of(store, turn.root), Ok)?;
    let base = match merge_layers(store, origin, &turn.layers, run)? {
        Ok(base) => base,
        Err(conflicts) => return Ok(Err(TurnResult::Conflicted { conflicts })),
    };
    let subtask = &run.subtasks[turn.subtask];
    let earlier = subtask.earlier_work().unwrap_or(Span { base, tree: base });
    let Carried { tree: stored, mut clashes, mut contested } = carry(store, base, earlier)?;
    let finished = match &subtask.work {
        Some(work) if work.span == earlier => stored,
        Some(work) => {
            let carried = carry(store, base, work.span)?;
            // The conflicts that an unfinished turn was given are still this one's to answer for.
            if earlier.base == base {
                (clashes, contested) = (carried.clashes, carried.contested);
            }
            carried.tree
        }
        None => base,
    };
    if subtask.draft.is_some() && clashes.is_empty() {
        let marked = conflict_markers_added(store, Span { base, tree: stored })?;
        clashes.extend(marked.into_iter().map(|path| Clash { path, what: "it still has conflict markers" }));
    }
    let head = stand_in_commit(store, turn.root, base, "The work that this subtask depends on")?;
    // An earlier base that was rewritten away cannot be compared.
    let moved = Some(Span { base: earlier.base, tree: base }).filter(|span| span.base != span.tree);
    let beneath = moved.and_then(|span| diff(store, span).ok()).unwrap_or_default();
    let checkout = Checkout { tree: rescued.unwrap_or(stored), head };
    Ok(Ok(Start { origin, base, finished, stored, checkout, clashes, contested, beneath }))
}
