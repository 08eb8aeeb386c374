//! A gate that is a command. Its exit status is its verdict, but for two cases in which the base has a say.

use std::collections::HashSet;

use anyhow::Result;
use reconvene::git::{Checkout, Kept, RepoCache, Slot, SlotClass, blocking, changed_files, diff, tree_of};
use reconvene::plan::Gate;
use reconvene::run::{
    Check, CheckReason, Claimed, Failure, FailureReason, Finding, Ground, Outcome, RepoPath, Span, TreeId, Verdict,
};
use reconvene::support::text::{Text, list};
use reconvene::workspace::{GateRun, Site, Workspace};

use super::workspace::ensure_intact;

pub struct Trial<'a> {
    pub site: &'a Site<'a>,
    pub cache: &'a RepoCache,
    pub gate: &'a Gate,
    pub check: &'a Claimed<Check>,
    pub tree: TreeId,
}

impl Trial<'_> {
    /// None if it was stopped.
    pub async fn run(&self, workspace: Workspace) -> Result<Option<Outcome>> {
        let Some((run, slot)) = self.run_in(workspace).await? else { return Ok(None) };
        let finding = if run.has_passed() {
            self.unless_it_rewrote_the_work(slot).await?.unwrap_or(run.finding)
        } else {
            drop(slot);
            if self.lacks_a_host_on_the_base_too(&run).await? {
                let cause = "it fails on the base too, where it is also refused a host";
                let error = format!("{}\n{}", run.tried.explain(cause), run.finding.feedback.shortened(1_000));
                return Ok(Some(Outcome::Failed { failure: Failure::new(FailureReason::SetupFailed, error) }));
            }
            run.finding
        };
        Ok(Some(Outcome::Checked(self.check.clone(), finding)))
    }

    async fn run_in(&self, Workspace { slot, place, .. }: Workspace) -> Result<Option<(GateRun, Slot)>> {
        let run = self.site.run_gate(self.gate, place).await;
        ensure_intact(&slot)?;
        Ok(run?.map(|run| (run, slot)))
    }

    async fn base_tree(&self) -> Result<TreeId> {
        let base = self.check.base;
        self.cache.with(move |store| tree_of(store, base)).await
    }

    /// None if it was stopped, or the base cannot be set up.
    async fn run_on_the_base(&self) -> Result<Option<(GateRun, Slot)>> {
        self.site.log.write(b"\n[The same gate on the base, to compare:]\n");
        let checkout = Checkout { tree: self.base_tree().await?, head: self.check.base };
        let workspace = self.site.open(self.cache, SlotClass::Gate, checkout, Kept::Emptied).await?;
        if workspace.setup_fault.is_some() { Ok(None) } else { self.run_in(workspace).await }
    }

    /// No author can mend that.
    async fn lacks_a_host_on_the_base_too(&self, run: &GateRun) -> Result<bool> {
        if run.tried.refused.is_empty() || matches!(self.check.reason, CheckReason::Experiment(_)) {
            return Ok(false);
        }
        let fails_alike =
            |(base, _): (GateRun, Slot)| !base.has_passed() && base.tried.shares_a_refusal_with(&run.tried);
        Ok(self.tree == self.base_tree().await? || self.run_on_the_base().await?.is_some_and(fails_alike))
    }

    /// A formatter that mends the files and then passes has judged another tree than the one that would land.
    async fn unless_it_rewrote_the_work(&self, slot: Slot) -> Result<Option<Finding>> {
        let (base, tree) = (self.base_tree().await?, self.tree);
        let work = self.cache.with(move |store| changed_files(store, Span { base, tree })).await?;
        let (rewritten, mut paths) =
            self.rewrites(slot, tree, work.iter().map(|file| file.path.clone()).collect()).await?;
        let is_on_the_base = work.iter().any(|file| !file.is_new && paths.contains(&file.path));
        if is_on_the_base && let Some((_, slot)) = self.run_on_the_base().await? {
            let (_, always) = self.rewrites(slot, base, paths.clone()).await?;
            paths.retain(|path| !always.contains(path));
        }
        if paths.is_empty() {
            return Ok(None);
        }
        let patch = self.cache.with(move |store| diff(store, Span { base: tree, tree: rewritten })).await?;
        let mut files: Vec<Text> = paths.iter().map(|path| path.to_string().into()).collect();
        files.sort();
        let feedback = format!(
            "The gate passed only after it had rewritten {}. Its changes are thrown away, so make them yourself, for \
             instance by running its command.\n\n{}",
            list(&files),
            Text::from_bytes(&patch).shortened(48_000)
        );
        Ok(Some(Finding {
            verdict: Verdict::RequestChanges,
            feedback: feedback.into(),
            target_files: Some(files),
            ground: Ground::Answer,
        }))
    }

    /// `tree` with what the gate has made of these files, and those that it changed.
    async fn rewrites(
        &self,
        slot: Slot,
        tree: TreeId,
        paths: HashSet<RepoPath>,
    ) -> Result<(TreeId, HashSet<RepoPath>)> {
        let rewritten = blocking(move || slot.with_rewrites_of(&paths)).await?;
        let changed = self.cache.with(move |store| changed_files(store, Span { base: tree, tree: rewritten })).await?;
        Ok((rewritten, changed.into_iter().map(|file| file.path).collect()))
    }
}
