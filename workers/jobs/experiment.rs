//! An experiment: an ordinary run of a gate, on a variation of its round's tree.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use git2::Repository;
use reconvene::git::{merge_layers, put_back, tree_of};
use reconvene::pool::{Claim, Report};
use reconvene::run::*;

use super::gate;
use crate::host::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim, of: &GateSpec, variation: &Variation) -> Result<Report> {
    let (run, number, wanted) = (Arc::clone(&claim.run), of.round, variation.clone());
    let cache = worker.objects(&run, of.base).await?;
    let tree = cache.with(move |store| vary(store, &run, &run.rounds[number], &wanted)).await?;
    if *variation == Variation::Restored && tree == of.tree {
        // There was nothing to put back, and this tree has passed.
        let finding = Finding {
            verdict: Verdict::Pass,
            feedback: Default::default(),
            target_files: None,
            ground: Ground::Answer,
        };
        return Ok(Outcome::Gated { finding }.into());
    }
    gate::run(worker, claim, &GateSpec { tree, ..*of }).await
}

/// The result stays in this worker's cache: any other worker can build it again.
fn vary(store: &Repository, run: &Run, round: &Round, variation: &Variation) -> Result<Oid> {
    let base = tree_of(store, round.base)?;
    match variation {
        Variation::Again => Ok(round.tree),
        Variation::Only(subtasks) => {
            let wanted: HashSet<_> = subtasks.iter().collect();
            let layers: Vec<_> = round.layers().filter(|layer| wanted.contains(&layer.subtask)).collect();
            merge_layers(store, base, &layers, run)?.map_err(|_| anyhow!("these subtasks do not merge by themselves"))
        }
        Variation::Restored => put_back(store, Span { base, tree: round.tree }, &run.protected_changes(round)),
    }
}
