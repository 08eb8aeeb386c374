//! The `assemble` role: the ready subtasks, merged onto the base with no checkout.

use std::sync::Arc;

use anyhow::Result;
use reconvene::git::{merge_layers, pack_spans, tree_of};
use reconvene::pool::{Claim, Report};
use reconvene::run::{Layer, Oid, Outcome, Span};

use crate::host::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim, base: Oid, layers: &[Layer]) -> Result<Report> {
    let (run, layers) = (Arc::clone(&claim.run), layers.to_vec());
    let cache = worker.objects(&run, base).await?;
    let assemble = move |store: &git2::Repository| {
        let base = tree_of(store, base)?;
        Ok(match merge_layers(store, base, &layers, &run)? {
            Ok(tree) => {
                let pack = pack_spans(store, &[Span { base, tree }], &layers)?;
                Report { pack, ..Outcome::Assembled { tree }.into() }
            }
            Err(conflicts) => Outcome::Conflicted { conflicts }.into(),
        })
    };
    cache.with(assemble).await
}
