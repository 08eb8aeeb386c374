//! A formatter that mends the files and then passes has judged another tree than the one that would land.

use std::collections::HashSet;

use anyhow::Result;
use reconvene::git::{RepoCache, Slot, blocking, changed_files, diff, tree_of};
use reconvene::run::{Finding, Ground, RepoPath, Span, TreeId, Verdict};
use reconvene::support::output::Log;
use reconvene::support::text::{Text, list};

use super::base::Base;

/// `slot` is where the gate has just passed on `tree`.
pub async fn unless_it_rewrote_the_work(on_base: &Base<'_>, slot: Slot, tree: TreeId) -> Result<Option<Finding>> {
    let &Base { cache, commit, .. } = on_base;
    let base = cache.with(move |store| tree_of(store, commit)).await?;
    let work = cache.with(move |store| changed_files(store, Span { base, tree })).await?;
    let (rewritten, mut paths) =
        rewrites(cache, slot, tree, work.iter().map(|file| file.path.clone()).collect()).await?;
    let is_on_the_base = work.iter().any(|file| !file.is_new && paths.contains(&file.path));
    if is_on_the_base && let Some((_, slot)) = on_base.run_afresh(&Log::default()).await? {
        let (_, always) = rewrites(cache, slot, base, paths.clone()).await?;
        paths.retain(|path| !always.contains(path));
    }
    if paths.is_empty() {
        return Ok(None);
    }
    let patch = cache.with(move |store| diff(store, Span { base: tree, tree: rewritten })).await?;
    let mut files: Vec<Text> = paths.iter().map(|path| path.to_string().into()).collect();
    files.sort();
    let feedback = format!(
        "The gate passed only after it had rewritten {}. Its changes are thrown away, so make them yourself, for \
         instance by running its command.\n\n{}",
        list(&files),
        Text::from_bytes(&patch).shortened(48_000)
    );
    let finding = Finding::new(Verdict::RequestChanges, Ground::Answer, feedback.into());
    Ok(Some(Finding { target_files: Some(files), ..finding }))
}

/// `tree` with what the gate has made of these files, and those that it changed.
async fn rewrites(
    cache: &RepoCache,
    slot: Slot,
    tree: TreeId,
    paths: HashSet<RepoPath>,
) -> Result<(TreeId, HashSet<RepoPath>)> {
    let rewritten = blocking(move || slot.with_rewrites_of(&paths)).await?;
    let changed = cache.with(move |store| changed_files(store, Span { base: tree, tree: rewritten })).await?;
    Ok((rewritten, changed.into_iter().map(|file| file.path).collect()))
}
