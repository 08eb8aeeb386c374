//! The `assemble` role: the ready subtasks, merged onto the base with no checkout.

use std::sync::Arc;

use anyhow::Result;
use reconvene::git::{merge_layers, pack_spans, tree_of};
use reconvene::pool::{Claim, Report};
use reconvene::run::{AssembleSpec, Claimed, Outcome, Span};

use crate::host::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim, assembly: &Claimed<AssembleSpec>) -> Result<Report> {
    let (run, assembly) = (Arc::clone(&claim.run), assembly.clone());
    let cache = worker.objects(&run, assembly.base).await?;
    let assemble = move |store: &git2::Repository| {
        let base = tree_of(store, assembly.base)?;
        let merged = merge_layers(store, base, &assembly.layers, &run)?;
        let pack = match merged {
            Ok(tree) => pack_spans(store, assembly.base, &[Span { base, tree }], &assembly.layers)?,
            Err(_) => Vec::new(),
        };
        Ok(Report { pack, ..Outcome::Assembled(assembly, merged).into() })
    };
    cache.with(assemble).await
}
