//! The `merge` role: the only one that writes to the user's repository.

mod pull_request;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use git2::Repository;
use reconvene::git::{
    Carried, Committer, LocalRepo, RepoCache, blocking, carry, contains, earlier_delivery, is_untouched, pack_spans,
    round_commits, tree_of,
};
use reconvene::plan::{Branch, Deliver};
use reconvene::pool::{Claim, Report};
use reconvene::run::{Approval, Claimed, CommitId, Input, MergeResult, Notice, NoticeKind, Outcome, Round, Run, Span};
use reconvene::support::text::list;

use self::pull_request::open_pull_request;
use crate::host::worker::{Worker, target};

/// With the pack of a carried tree.
type Merged = (MergeResult, Vec<u8>);

struct Delivery<'a> {
    worker: &'a Worker,
    claim: &'a Claim,
    cache: RepoCache,
    target: &'a Branch,
    committer: Committer,
    /// With the candidates that this job has recorded too.
    approval: Approval,
}

pub async fn run(worker: &Worker, claim: &Claim, approval: &Claimed<Approval>) -> Result<Report> {
    let (target, (cache, _)) = (target(&claim.run)?, worker.remains(&claim.run, approval.base).await?);
    let (tip, committer) = tokio::try_join!(cache.fetch_branch(target.as_str()), cache.committer())?;
    let mut delivery = Delivery { worker, claim, cache, target, committer, approval: Approval::clone(approval) };
    let (result, pack) = match delivery.without_a_push(tip).await? {
        Some(merged) => merged,
        None if approval.deliver == Deliver::Merge => delivery.land(tip).await?,
        None => (delivery.as_a_branch(tip).await?, Vec::new()),
    };
    Ok(Report { pack, ..Outcome::Merge(approval.clone(), result).into() })
}

fn delivered(commit: CommitId) -> Merged {
    (MergeResult::Delivered { commit, pull_request_url: None }, Vec::new())
}

impl Delivery<'_> {
    /// What follows from the target's `tip` alone: the work is there already, or it must first be carried there.
    async fn without_a_push(&self, tip: CommitId) -> Result<Option<Merged>> {
        let (Approval { base, deliver, candidates, .. }, notices) = (self.approval.clone(), self.claim.notices.clone());
        if tip == base {
            return Ok(None);
        }
        let look = move |store: &Repository, run: &Run, round: &Round| {
            if let Some(&landed) = candidates.iter().find(|&&candidate| contains(store, tip, candidate)) {
                return Ok(Some(delivered(landed)));
            }
            // Postgres may have been restored to a time before the candidate was recorded.
            if let Some(commit) = earlier_delivery(store, run, round, tip)? {
                let detail = format!("The target got this work with {}, so nothing was pushed.", commit.short());
                notices.add(Notice::new(NoticeKind::AlreadyDelivered, commit.short(), detail));
                return Ok(Some(delivered(commit)));
            }
            // A branch brings its base along, which must not be a commit that was taken off the target.
            let may_stay = deliver == Deliver::Branch && contains(store, tip, base);
            if may_stay { Ok(None) } else { carry_onto(store, round, tip).map(Some) }
        };
        self.in_store(look).await
    }

    /// The target is looked at again after a refusal, which may be a rival's commit or a lost answer.
    async fn land(&mut self, tip: CommitId) -> Result<Merged> {
        let commit = self.commits().await?;
        if commit == tip {
            return Ok(delivered(tip));
        }
        self.prepare_push(commit).await?;
        let Err(refusal) = self.cache.fast_forward(self.target, tip, commit).await else {
            return Ok(delivered(commit));
        };
        self.without_a_push(self.cache.fetch_branch(self.target.as_str()).await?).await?.ok_or(refusal)
    }

    /// The branch may hold an earlier round, which is replaced. What a person has committed to it never is.
    async fn as_a_branch(&mut self, tip: CommitId) -> Result<MergeResult> {
        let branch = self.claim.run.id.integration_branch();
        let old = self.cache.fetch_branch(&branch).await.ok();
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
                self.cache.push(&branch, commit, None).await.with_context(cure)?;
            }
            _ => self.cache.push(&branch, commit, old).await?,
        }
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

    /// It is Reconvene's own, or a person's that they have pushed to the run.
    async fn has_nothing_new(&self, commit: CommitId) -> Result<bool> {
        let (run, tree) = (&self.claim.run, self.cache.with(move |store| tree_of(store, commit)).await?);
        Ok(run.rounds.values().any(|round| round.tree == tree)
            || is_untouched(&self.cache.store(), &commit.to_string(), run.id).await?)
    }

    async fn commits(&self) -> Result<CommitId> {
        let (Approval { base, tree, .. }, committer) = (self.approval.clone(), self.committer.clone());
        let cache = self.cache.clone();
        let commit = move |store: &Repository, run: &Run, round: &Round| {
            // A sibling or the target may have added the rule since the file was written.
            let change = Span { base: tree_of(store, base)?, tree };
            cache.ensure_nothing_unfiltered(store, change, round, &run.config.workspace.plain_filters())?;
            round_commits(store, run, round, (base, tree), &committer)
        };
        self.in_store(commit).await
    }

    /// The commit is on record, and its LFS contents on the server, before it is pushed.
    async fn prepare_push(&mut self, commit: CommitId) -> Result<()> {
        let candidate = Input::Candidate { attempt: self.claim.attempt, commit };
        ensure!(
            self.worker.pool.tell(self.claim.run.id, candidate).await?,
            "another worker has taken the delivery over"
        );
        self.approval.candidates.push(commit);
        self.cache.push_large(self.approval.base, self.approval.tree).await
    }

    async fn in_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Repository, &Run, &Round) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (run, round) = (Arc::clone(&self.claim.run), self.approval.round);
        self.cache.with(move |store| work(store, &run, &run.rounds[round])).await
    }
}

fn carry_onto(store: &Repository, round: &Round, tip: CommitId) -> Result<Merged> {
    let (onto, approved) = (tree_of(store, tip)?, Span { base: tree_of(store, round.base)?, tree: round.tree });
    let Carried { tree, clashes, .. } = carry(store, onto, approved)?;
    if !clashes.is_empty() {
        let paths = clashes.into_iter().map(|clash| clash.path).collect();
        return Ok((MergeResult::Conflicted { tip, paths }, Vec::new()));
    }
    Ok((MergeResult::Carried { tip, tree }, pack_spans(store, tip, &[Span { base: onto, tree }], &[])?))
}
