//! The `merge` role: the only one that writes to the user's repository.

mod batch;
mod branch;
mod command;
mod pull_request;
mod pull_request_text;

use std::sync::Arc;

use anyhow::{Result, ensure};
use git2::Repository;
use reconvene::git::{
    Carried, Committer, RepoCache, carry, contains, earlier_delivery, is_a_delivery, pack_spans, round_commits, tree_of,
};
use reconvene::plan::{Branch, Deliver, RepoAddress};
use reconvene::pool::{Claim, Report};
use reconvene::run::{
    Approval, Claimed, CommitId, Input, MergeResult, Notice, NoticeKind, Outcome, Round, RoundNo, Run, Span, TreeId,
};

use crate::host::worker::{Worker, target};

/// With the pack of a carried tree.
type Merged = (MergeResult, Vec<u8>);

struct Delivery<'a> {
    worker: &'a Worker,
    claim: &'a Claim,
    cache: RepoCache,
    /// The same store, for what is fetched and pushed. A pull request from a local clone goes to its remote.
    remote: RepoCache,
    target: &'a Branch,
    committer: Committer,
    /// With the candidates that this job has recorded too.
    approval: Approval,
}

pub async fn run(worker: &Worker, claim: &Claim, approval: &Claimed<Approval>) -> Result<Report> {
    if approval.deliver == Deliver::PullRequest {
        return pull_request::run(worker, claim, approval).await;
    }
    let (mut delivery, tip) = Delivery::start(worker, claim, approval, None).await?;
    let merged = match delivery.without_a_push(tip).await? {
        Some(merged) => merged,
        None if approval.deliver == Deliver::Merge => delivery.land(tip).await?,
        None => (delivery.as_a_branch(tip).await?, Vec::new()),
    };
    Ok(report(approval, delivery.with_followers(merged).await?))
}

fn report(approval: &Claimed<Approval>, (result, pack): Merged) -> Report {
    Report { pack, ..Outcome::Merge(approval.clone(), result).into() }
}

fn delivered(commit: CommitId) -> Merged {
    (MergeResult::Delivered { commit, pull_request_url: None }, Vec::new())
}

impl<'a> Delivery<'a> {
    /// With the target's tip.
    async fn start(
        worker: &'a Worker,
        claim: &'a Claim,
        approval: &Approval,
        through: Option<RepoAddress>,
    ) -> Result<(Self, CommitId)> {
        let (target, (cache, _)) = (target(&claim.run)?, worker.remains(&claim.run, approval.base).await?);
        let remote = through.map_or_else(|| cache.clone(), |address| cache.through(address));
        let (tip, committer) = tokio::try_join!(remote.fetch_branch(target.as_str()), cache.committer())?;
        Ok((Self { worker, claim, cache, remote, target, committer, approval: approval.clone() }, tip))
    }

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
            let may_stay = deliver != Deliver::Merge && contains(store, tip, base);
            if may_stay { Ok(None) } else { carry_onto(store, round, tip).map(Some) }
        };
        self.in_store(look).await
    }

    /// The target is looked at again after a refusal, which may be a rival's commit or a lost answer.
    async fn land(&mut self, tip: CommitId) -> Result<Merged> {
        let commit = self.commits().await?;
        let followers = self.commit_followers(commit).await?;
        let last = followers.last().map_or(commit, |&(_, commit)| commit);
        if last != tip {
            self.prepare_push(commit).await?;
            self.prepare_followers(&followers).await?;
            if let Err(refusal) = self.remote.fast_forward(self.target, tip, last).await {
                return self
                    .without_a_push(self.remote.fetch_branch(self.target.as_str()).await?)
                    .await?
                    .ok_or(refusal);
            }
            self.tell_followers(&followers).await?;
        }
        Ok(delivered(commit))
    }

    async fn commits(&self) -> Result<CommitId> {
        let Approval { round, base, tree, .. } = self.approval;
        self.commits_of(&self.claim.run, round, (base, tree)).await
    }

    async fn commits_of(&self, run: &Arc<Run>, round: RoundNo, (parent, tree): (CommitId, TreeId)) -> Result<CommitId> {
        let (run, cache, committer) = (Arc::clone(run), self.cache.clone(), self.committer.clone());
        let commit = move |store: &Repository| {
            ensure_nothing_unfiltered(&cache, store, &run, round, (parent, tree))?;
            round_commits(store, &run, &run.rounds[round], (parent, tree), &committer)
        };
        self.cache.with(commit).await
    }

    /// The commit is on record, and its LFS contents on the server, before it is pushed.
    async fn prepare_push(&mut self, commit: CommitId) -> Result<()> {
        let candidate = Input::Candidate { attempt: self.claim.attempt, commit };
        ensure!(
            self.worker.pool.tell(self.claim.run.id, candidate).await?,
            "another worker has taken the delivery over"
        );
        self.approval.candidates.push(commit);
        self.remote.push_large(self.approval.base, self.approval.tree).await
    }

    async fn in_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Repository, &Run, &Round) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (run, round) = (Arc::clone(&self.claim.run), self.approval.round);
        self.cache.with(move |store| work(store, &run, &run.rounds[round])).await
    }
}

/// A sibling or the target may have added the rule since the file was written.
fn ensure_nothing_unfiltered(
    cache: &RepoCache,
    store: &Repository,
    run: &Run,
    round: RoundNo,
    (parent, tree): (CommitId, TreeId),
) -> Result<()> {
    let change = Span { base: tree_of(store, parent)?, tree };
    cache.ensure_nothing_unfiltered(store, change, &run.rounds[round], &run.config.workspace.plain_filters())
}

fn carry_onto(store: &Repository, round: &Round, tip: CommitId) -> Result<Merged> {
    let (onto, approved) = (tree_of(store, tip)?, Span { base: tree_of(store, round.base)?, tree: round.tree });
    let Carried { tree, clashes, .. } = carry(store, onto, approved)?;
    if !clashes.is_empty() {
        let paths = clashes.into_iter().map(|clash| clash.path).collect();
        return Ok((MergeResult::Conflicted { tip, paths }, Vec::new()));
    }
    let carried = MergeResult::Carried { tip, tree, by_the_queue: is_a_delivery(store, tip), followers: Vec::new() };
    Ok((carried, pack_spans(store, tip, &[Span { base: onto, tree }], &[])?))
}
