//! The `gate` role: one check of one tree, in a workspace whose changes are thrown away.

use std::sync::Arc;

use anyhow::{Result, bail};
use reconvene::agent::Scale;
use reconvene::git::{Checkout, Kept, SlotClass, stand_in_commit};
use reconvene::pool::{Claim, Report};
use reconvene::run::{
    Check, CheckReason, Claimed, Failure, FailureReason, Finding, Ground, Outcome, TreeId, Variation, Verdict,
};

use super::experiment::vary;
use super::workspace::{MAY_BE_THE_WORK, site};
use super::{command_gate, reviewer};
use crate::host::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim, check: &Claimed<Check>) -> Result<Report> {
    let CheckReason::Experiment(variation) = &check.reason else {
        return run_on(worker, claim, check, check.tree).await;
    };
    let (run, round, wanted) = (Arc::clone(&claim.run), check.round, variation.clone());
    let cache = worker.objects(&run, check.base).await?;
    let tree = cache.with(move |store| vary(store, &run, &run.rounds[round], &wanted)).await?;
    if *variation == Variation::Restored && tree == check.tree {
        // There was nothing to put back, and this tree has passed.
        let finding = Finding {
            verdict: Verdict::Pass,
            feedback: Default::default(),
            target_files: None,
            ground: Ground::Answer,
        };
        return Ok(Outcome::Checked(check.clone(), finding).into());
    }
    run_on(worker, claim, check, tree).await
}

async fn run_on(worker: &Worker, claim: &Claim, check: &Claimed<Check>, tree: TreeId) -> Result<Report> {
    let (gate, base) = (claim.run.gate(check.gate), check.base);
    let scale = Scale::of(gate.kind);
    let (class, kept) = match (scale, &check.reason) {
        (Some(_), _) => (SlotClass::Reviewer, Kept::Reused),
        // It only points at an author. Any other run of a command can be why the work passes.
        (None, CheckReason::Experiment(Variation::Only(_))) => (SlotClass::Gate, Kept::Reused),
        (None, _) => (SlotClass::Gate, Kept::Emptied),
    };
    let variables = [("RECONVENE_GATE", gate.name.to_string()), ("RECONVENE_ROUND", check.round.to_string())];
    let set_up = async {
        let cache = worker.objects(&claim.run, base).await?;
        let head = cache.with(move |store| stand_in_commit(store, base, tree, "The work under review")).await?;
        let site = site(worker, claim, &cache, variables).await?;
        let workspace = site.open(&cache, class, Checkout { tree, head }, kept).await?;
        if let Some(fault) = &workspace.setup_fault {
            bail!("{fault}\n{MAY_BE_THE_WORK}");
        }
        Ok((cache, site, workspace))
    };
    match (set_up.await, scale) {
        _ if claim.stop.is_cancelled() => Ok(Outcome::HandedBack { draft: None }.into()),
        (Err(error), _) => Ok(Failure::new(FailureReason::SetupFailed, &error).into()),
        (Ok((cache, _, workspace)), Some(scale)) => {
            reviewer::run(worker, claim, (&cache, workspace), (check, tree), scale).await
        }
        (Ok((cache, site, workspace)), None) => {
            let trial = command_gate::Trial { site: &site, cache: &cache, gate, check, tree };
            let outcome = trial.run(workspace).await?.filter(|_| !claim.stop.is_cancelled());
            Ok(outcome.unwrap_or(Outcome::HandedBack { draft: None }).into())
        }
    }
}
