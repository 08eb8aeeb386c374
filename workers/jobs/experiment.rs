//! The tree that an experiment runs its gate on.

use std::collections::HashSet;

use anyhow::{Result, anyhow};
use git2::Repository;
use reconvene::git::{merge_layers, put_back, tree_of};
use reconvene::run::{Round, Run, Span, TreeId, Variation};

/// The result stays in this worker's cache: any other worker can build it again.
pub fn vary(store: &Repository, run: &Run, round: &Round, variation: &Variation) -> Result<TreeId> {
    let base = tree_of(store, round.base)?;
    match variation {
        Variation::Again => Ok(round.tree),
        Variation::Narrowed(subtasks) if *subtasks == round.changed() => Ok(round.tree),
        Variation::Only(subtasks) | Variation::Narrowed(subtasks) => {
            let wanted: HashSet<_> = subtasks.iter().collect();
            let layers: Vec<_> = round.layers().filter(|layer| wanted.contains(&layer.subtask)).collect();
            merge_layers(store, base, &layers, run)?.map_err(|_| anyhow!("these subtasks do not merge by themselves"))
        }
        Variation::Restored => put_back(store, Span { base, tree: round.tree }, &run.protected_changes(round)),
    }
}
