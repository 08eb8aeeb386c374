//! The `turn` role: one agent process on one subtask, and the saving of its work.

use std::sync::Arc;

use anyhow::{Result, bail};
use git2::Repository;
use reconvene::agent::prompt::{BENEATH_FILE, Situation};
use reconvene::agent::{AgentCall, Ending, Reply, Session};
use reconvene::git::{
    Carried, Checkout, Clash, CommitRules, Kept, RepoCache, Slot, SlotClass, blocking, carry, changed_files,
    conflict_markers_added, diff, merge_layers, pack_spans, stand_in_commit, tree_of,
};
use reconvene::plan::Agent;
use reconvene::pool::{Claim, Report};
use reconvene::run::{
    Claimed, Conflict, Failure, FailureReason, FileChange, HostId, Outcome, RepoPath, Run, Source, Span, TreeId,
    TurnResult, TurnSpec,
};
use reconvene::support::text::list;
use reconvene::workspace::Workspace;

use super::workspace::{Briefing, MAY_BE_THE_WORK, ensure_intact, site};
use crate::host::worker::Worker;

/// Where a turn begins.
struct Start {
    /// The tree that the subtask's base was merged onto.
    origin: TreeId,
    base: TreeId,
    /// The earlier work on that base, or just the base.
    checkout: Checkout,
    clashes: Vec<Clash>,
    /// The diff from the base of the earlier work to this one.
    beneath: Vec<u8>,
}

/// The workspace's files as the agent left them.
struct Saved {
    span: Span,
    files: Vec<FileChange>,
    marked: Vec<RepoPath>,
    pack: Vec<u8>,
}

pub async fn run(worker: &Worker, claim: &Claim, turn: &Claimed<TurnSpec>) -> Result<Report> {
    let agent = claim.agent()?;
    let ended = |result| Outcome::Turn(turn.clone(), result);
    let Some(session) = session(worker, claim, turn, agent)? else {
        return Ok(ended(TurnResult::Unresumable { detail: "the conversation is no longer on its host".into() }).into());
    };
    let (cache, start, mut workspace) = match set_up(worker, claim, turn).await {
        Ok(Ok(ready)) => ready,
        Ok(Err(conflicts)) => return Ok(ended(TurnResult::Conflicted { conflicts }).into()),
        Err(_) if claim.stop.is_cancelled() => return Ok(stopped(claim, turn, None, None).into()),
        Err(error) => return Ok(Failure::new(FailureReason::SetupFailed, &error).into()),
    };
    let briefing = Briefing::in_place(worker, claim, &mut workspace.place).await?;
    if !start.beneath.is_empty() {
        std::fs::write(briefing.folder.path().join(BENEATH_FILE), &start.beneath)?;
    }
    let situation = Situation {
        clashes: &start.clashes,
        setup_fault: workspace.setup_fault.as_ref(),
        beneath: &start.beneath,
        outputs: &briefing.add_gate_outputs(worker, &claim.run).await?,
    };
    let prompt = briefing.to(agent, claim).author(turn, &situation);
    let call = AgentCall::new(agent, &worker.sandbox, workspace.place, &session, &claim.log, &claim.stop);
    let Reply { ending, usage, summary, suspected_limit } =
        call.ask(&prompt, turn.resume_on.is_some(), &mut |_| {}).await;
    ensure_intact(&workspace.slot)?;

    let report = |outcome, pack| Ok(Report { outcome, usage, pack, notes: Vec::new() });
    let failed = |failure| report(Outcome::Failed { failure }, Vec::new());
    let (is_stopped, limit) = match ending {
        Ending::Failed(failure) => return failed(failure),
        Ending::Unresumable(detail) => return report(ended(TurnResult::Unresumable { detail }), Vec::new()),
        Ending::Finished => (false, None),
        Ending::Stopped => (true, None),
        Ending::RateLimited(limit) => (false, Some(limit)),
    };
    let Saved { span, files, marked, pack } = match save(worker, claim, &cache, workspace.slot, &start, turn).await? {
        Ok(saved) => saved,
        Err(_) if is_stopped => return report(stopped(claim, turn, None, Some(worker.host)), Vec::new()),
        Err(failure) => return failed(failure),
    };
    let draft = Some(span).filter(|span| span.tree != start.checkout.tree);
    if is_stopped {
        report(stopped(claim, turn, draft, Some(worker.host)), pack)
    } else if let Some(limit) = limit.or(suspected_limit.filter(|_| draft.is_none())) {
        report(Outcome::RateLimited { pause: limit.pause(claim.job(), &agent.name), draft }, pack)
    } else if marked.is_empty() {
        report(ended(TurnResult::Worked { span, files, summary, host: worker.host }), pack)
    } else {
        failed(Failure::new(FailureReason::ConflictMarkers, format!("conflict markers are left in {}", list(marked))))
    }
}

fn stopped(claim: &Claim, turn: &Claimed<TurnSpec>, draft: Option<Span>, host: Option<HostId>) -> Outcome {
    if claim.redirected.is_cancelled() {
        Outcome::Turn(turn.clone(), TurnResult::CutShort { draft, host })
    } else {
        Outcome::HandedBack { draft }
    }
}

fn session(worker: &Worker, claim: &Claim, turn: &TurnSpec, agent: &Agent) -> Result<Option<Session>> {
    let steering = &claim.run.config.steering;
    let retention = steering.session_retention.0;
    Ok(match turn.resume_on {
        Some(_) => Session::resume(&worker.home, turn.child_run, retention),
        None if steering.keep_sessions && agent.can_resume() => {
            Some(Session::lasting(&worker.home, turn.child_run, retention)?)
        }
        None => Some(Session::passing(&worker.home, turn.child_run.0)?),
    })
}

async fn set_up(
    worker: &Worker,
    claim: &Claim,
    turn: &TurnSpec,
) -> Result<Result<(RepoCache, Start, Workspace), Vec<Conflict>>> {
    let (run, spec) = (Arc::clone(&claim.run), turn.clone());
    let is_on_agents_work =
        turn.start.is_some() || !turn.layers.is_empty() || run.subtasks[turn.subtask].earlier_work().is_some();
    let cache = if is_on_agents_work {
        worker.objects(&run, turn.root).await?
    } else {
        worker.base_objects(&run, turn.root).await?
    };
    let start = match cache.with(move |store| find_start(store, &run, &spec)).await? {
        Ok(start) => start,
        Err(conflicts) => return Ok(Err(conflicts)),
    };
    let variables = [
        ("RECONVENE_SUBTASK", claim.run.definition(turn.subtask).id.to_string()),
        ("RECONVENE_TURN", turn.turn.to_string()),
    ];
    let workspace = site(worker, claim, &cache, variables)
        .await?
        .open(&cache, SlotClass::Author, start.checkout, Kept::Reused)
        .await?;
    // An agent may have broken a manifest, and then only an agent can mend it. Whether it has is for a person to say.
    let is_sent_by_a_person = turn.consumes.iter().any(|&id| claim.run.directives[id].source() == Source::HumanReview);
    match &workspace.setup_fault {
        Some(fault) if !is_on_agents_work || claim.stop.is_cancelled() => bail!("{fault}"),
        Some(fault) if !is_sent_by_a_person => bail!("{fault}\n{MAY_BE_THE_WORK}"),
        _ => Ok(Ok((cache, start, workspace))),
    }
}

fn find_start(store: &Repository, run: &Run, turn: &TurnSpec) -> Result<Result<Start, Vec<Conflict>>> {
    let origin = turn.start.map_or_else(|| tree_of(store, turn.root), Ok)?;
    let base = match merge_layers(store, origin, &turn.layers, run)? {
        Ok(base) => base,
        Err(conflicts) => return Ok(Err(conflicts)),
    };
    let earlier = run.subtasks[turn.subtask].earlier_work().unwrap_or(Span { base, tree: base });
    let Carried { tree, clashes } = carry(store, base, earlier)?;
    let head = stand_in_commit(store, turn.root, base, "The work that this subtask depends on")?;
    let beneath = if earlier.base == base { Vec::new() } else { diff(store, Span { base: earlier.base, tree: base })? };
    Ok(Ok(Start { origin, base, checkout: Checkout { tree, head }, clashes, beneath }))
}

async fn save(
    worker: &Worker,
    claim: &Claim,
    cache: &RepoCache,
    slot: Slot,
    &Start { origin, base, .. }: &Start,
    turn: &TurnSpec,
) -> Result<Result<Saved, Failure>> {
    let rules = CommitRules {
        stale_lock: worker.settings.stale_lock(),
        max_new_bytes: worker.settings.max_turn_bytes(),
        never: claim.run.config.workspace.copy.clone(),
        confined: worker.sandbox.confines(),
    };
    let tree = match blocking(move || Ok(slot.commit(&rules))).await? {
        Ok(tree) => tree,
        Err(failure) => return Ok(Err(failure)),
    };
    let (span, layers) = (Span { base, tree }, turn.layers.clone());
    let describe = move |store: &Repository| {
        let pack = pack_spans(store, &[Span { base: origin, tree: base }, span], &layers)?;
        Ok(Ok(Saved { span, files: changed_files(store, span)?, marked: conflict_markers_added(store, span)?, pack }))
    };
    cache.with(describe).await
}
