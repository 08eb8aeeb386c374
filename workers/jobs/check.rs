//! The `gate` role: one check of one tree, in a workspace whose changes are thrown away.

use std::sync::Arc;

use anyhow::Result;
use reconvene::agent::Scale;
use reconvene::git::{Checkout, Kept, SlotClass, stand_in_commit};
use reconvene::pool::{Claim, Report};
use reconvene::run::{
    Check, CheckReason, Claimed, Failure, FailureReason, Finding, Ground, Outcome, RepoPath, TreeId, Variation, Verdict,
};
use reconvene::support::text::Text;
use reconvene::workspace::CannotStart;

use super::base::{self, Base};
use super::command_gate::Trial;
use super::experiment::vary;
use super::reviewer;
use super::setup::Opener;
use super::workspace::{gate_variables, site};
use crate::host::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim, check: &Claimed<Check>) -> Result<Report> {
    let report = match &check.reason {
        CheckReason::Experiment(it) if *it == Variation::BASE => base::experiment(worker, claim, check).await,
        CheckReason::Experiment(variation) => experiment(worker, claim, check, variation).await,
        CheckReason::Round | CheckReason::Delivery | CheckReason::BatchSearch => {
            run_on(worker, claim, check, check.tree).await
        }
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
    check.reason.is_narrowed() || matches!(check.reason, CheckReason::Experiment(Variation::Only(_)))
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
        let opener = Opener { site: &site, cache: &cache, class, root: base };
        let workspace = opener.open(Checkout { tree, head }, kept).await?;
        let broken = match &workspace.setup_fault {
            Some(fault) => Some(broken_setup(fault, &opener.changed_inputs(tree).await?)),
            None => None,
        };
        anyhow::Ok((cache, site, workspace, broken))
    };
    match (set_up.await, scale) {
        _ if claim.stop.is_cancelled() => Ok(handed_back()),
        (Err(error), _) => Ok(Failure::new(FailureReason::SetupFailed, &error).into()),
        // A reviewer can still read the work. It stands in for a command gate only where none would send that back.
        (Ok((cache, _, workspace, broken)), Some(scale)) => {
            let mut report = reviewer::run(worker, claim, (&cache, workspace), (check, tree), scale).await?;
            if let (Outcome::Checked(_, finding), Some(broken)) = (&mut report.outcome, broken)
                && finding.verdict < Verdict::RequestChanges
                && claim.run.gates().all(|(_, gate)| gate.command.is_none() || gate.advisory)
            {
                *finding = broken;
            }
            Ok(report)
        }
        (Ok((.., Some(broken))), None) => Ok(Outcome::Checked(check.clone(), broken).into()),
        (Ok((cache, site, workspace, None)), None) => {
            let base = Base { worker, claim, site: &site, cache: &cache, gate, commit: base };
            Ok(Trial { base, check, tree }.run(workspace).await?.map_or_else(handed_back, Report::from))
        }
    }
}

fn broken_setup(fault: &Text, inputs: &[RepoPath]) -> Finding {
    let feedback = format!("Setup passes on the base, but with this work {fault}");
    let hints = inputs.iter().map(|path| path.as_str().into());
    Finding {
        target_files: (!inputs.is_empty()).then(|| hints.collect()),
        ..Finding::new(Verdict::RequestChanges, Ground::Answer, feedback.into())
    }
}
