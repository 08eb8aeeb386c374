//! Delivery as the run's integration branch.

use anyhow::{Context, Result};
use git2::Repository;
use reconvene::git::{LocalRepo, blocking, contains, is_untouched, tree_of};
use reconvene::run::{Approval, CommitId, MergeResult, Notice, NoticeKind};
use reconvene::support::text::list;

use super::command::open_pull_request;
use super::{Delivery, carry_onto};

impl Delivery<'_> {
    pub(super) async fn as_a_branch(&mut self, tip: CommitId) -> Result<MergeResult> {
        let (branch, commit) = (self.claim.run.id.integration_branch(), self.push_branch().await?);
        let pull_request_url = open_pull_request(self.worker, self.claim, commit).await?;

        let notice = |kind, detail: String| self.claim.notices.add(Notice::new(kind, branch.as_str(), detail));
        if let (MergeResult::Conflicted { paths, .. }, _) =
            self.in_store(move |store, _, round| carry_onto(store, round, tip)).await?
        {
            notice(NoticeKind::BranchConflicts, format!("{branch} conflicts with {} in {}.", self.target, list(paths)));
        }
        let address = self.claim.run.repo.clone();
        let remote =
            move || Ok(LocalRepo::open(&address).filter(|it| it.working_tree().is_some()).and_then(|it| it.remote()));
        if let Some(remote) = blocking(remote).await?.filter(|_| pull_request_url.is_none()) {
            let detail = format!("{branch} is only in your clone. To share it: `git push {remote} {branch}`");
            notice(NoticeKind::BranchNotPushed, detail);
        }
        Ok(MergeResult::Delivered { commit, pull_request_url })
    }

    /// The branch may hold an earlier round, which is replaced. What a person has committed to it never is.
    pub(super) async fn push_branch(&mut self) -> Result<CommitId> {
        let branch = self.claim.run.id.integration_branch();
        let old = self.remote.fetch_branch(&branch).await.ok();
        // A signature differs each time, so the same commits cannot be made again.
        let Approval { base, tree, .. } = self.approval;
        let is_current =
            move |store: &Repository, old| contains(store, old, base) && tree_of(store, old).ok() == Some(tree);
        let commit = match old.filter(|old| self.approval.candidates.contains(old)) {
            Some(old) if self.cache.with(move |store| Ok(is_current(store, old))).await? => old,
            _ => self.commits().await?,
        };
        self.prepare_push(commit).await?;
        match old {
            Some(old) if old == commit => {}
            Some(old) if !self.has_nothing_new(old).await? => {
                let cure = || format!("{branch} has a person's commits; rename it with `git branch -m`, and retry");
                self.remote.push(&branch, commit, None).await.with_context(cure)?;
            }
            _ => self.remote.push(&branch, commit, old).await?,
        }
        Ok(commit)
    }

    /// It is Reconvene's own, or a person's that they have pushed to the run.
    async fn has_nothing_new(&self, commit: CommitId) -> Result<bool> {
        let run = &self.claim.run;
        Ok(run.subtask_of(Some(commit)).is_some()
            || is_untouched(&self.cache.store(), &commit.to_string(), run.id).await?)
    }
}
