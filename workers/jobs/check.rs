//! The `gate` role: one check of one tree, in a workspace whose changes are thrown away.

use std::sync::Arc;

use anyhow::{Result, bail};
use reconvene::agent::Scale;
use reconvene::git::{Checkout, Kept, SlotClass, stand_in_commit};
use reconvene::pool::{Claim, Report};
use reconvene::run::{
    Check, CheckReason, Claimed, Failure, FailureReason, Finding, Ground, Outcome, TreeId, Variation, Verdict,
};
use reconvene::workspace::CannotStart;

use super::base::{self, Base};
use super::command_gate::Trial;
use super::experiment::vary;
use super::reviewer;
use super::workspace::{MAY_BE_THE_WORK, gate_variables, site};
use crate::host::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim, check: &Claimed<Check>) -> Result<Report> {
    let report = match &check.reason {
        CheckReason::Experiment(it) if *it == Variation::BASE => base::experiment(worker, claim, check).await,
        CheckReason::Experiment(variation) => experiment(worker, claim, check, variation).await,
        CheckReason::Round | CheckReason::Delivery => run_on(worker, claim, check, check.tree).await,
    };
    match report {
        _ if claim.stop.is_cancelled() && claim.agent().is_err() => Ok(handed_back()),
        Err(error) if error.is::<CannotStart>() => Ok(Failure::new(FailureReason::SetupFailed, &error).into()),
        report => report,
    }
}

fn handed_back() -> Report {
    Outcome::HandedBack { draft: None }.into()
}

async fn experiment(worker: &Worker, claim: &Claim, check: &Claimed<Check>, variation: &Variation) -> Result<Report> {
    let (run, round, wanted) = (Arc::clone(&claim.run), check.round, variation.clone());
    let cache = worker.objects(&run, check.base).await?;
    let tree = cache.with(move |store| vary(store, &run, &run.rounds[round], &wanted)).await?;
    if *variation == Variation::Restored && tree == check.tree {
        // There was nothing to put back, so the gate's own result stands.
        let finding = Finding::new(Verdict::Pass, Ground::Answer, Default::default());
        return Ok(Outcome::Checked(check.clone(), finding).into());
    }
    // Cargo takes every core by itself, and a second workspace would first have to build all that the warm one has.
    let builds_rust = claim.run.config.workspace.keep.iter().any(|folder| folder.as_str() == "target");
    if builds_rust && is_only_a_pointer(check) {
        let turn = worker.turns.slot(claim.run.id.0.into_bytes().into());
        let Some(_turn) = claim.stop.run_until_cancelled(turn.lock()).await else { return Ok(handed_back()) };
        return run_on(worker, claim, check, tree).await;
    }
    run_on(worker, claim, check, tree).await
}

/// It only points at an author. Any other run of a command can be why the work passes.
fn is_only_a_pointer(check: &Check) -> bool {
    matches!(check.reason, CheckReason::Experiment(Variation::Only(_) | Variation::Narrowed(_)))
}

async fn run_on(worker: &Worker, claim: &Claim, check: &Claimed<Check>, tree: TreeId) -> Result<Report> {
    let (gate, base) = (claim.run.gate(check.gate), check.base);
    let scale = Scale::of(gate.kind);
    let (class, kept) = match scale {
        Some(_) => (SlotClass::Reviewer, Kept::Reused),
        None if is_only_a_pointer(check) => (SlotClass::Gate, Kept::Reused),
        None => (SlotClass::Gate, Kept::Emptied),
    };
    let set_up = async {
        let cache = worker.objects(&claim.run, base).await?;
        let head = cache.with(move |store| stand_in_commit(store, base, tree, "The work under review")).await?;
        let site = site(worker, claim, &cache, gate_variables(gate, check.round)).await?;
        let workspace = site.open(&cache, class, Checkout { tree, head }, kept).await?;
        if let Some(fault) = &workspace.setup_fault {
            bail!("{fault}\n{MAY_BE_THE_WORK}");
        }
        Ok((cache, site, workspace))
    };
    match (set_up.await, scale) {
        _ if claim.stop.is_cancelled() => Ok(handed_back()),
        (Err(error), _) => Ok(Failure::new(FailureReason::SetupFailed, &error).into()),
        (Ok((cache, _, workspace)), Some(scale)) => {
            reviewer::run(worker, claim, (&cache, workspace), (check, tree), scale).await
        }
        (Ok((cache, site, workspace)), None) => {
            let base = Base { worker, claim, site: &site, cache: &cache, gate, commit: base };
            Ok(Trial { base, check, tree }.run(workspace).await?.map_or_else(handed_back, Report::from))
        }
    }
}
