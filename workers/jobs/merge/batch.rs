//! What the run at the head of a merge queue does for those behind it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use git2::Repository;
use reconvene::git::{carry, contains, earlier_delivery, pack_spans, tree_of};
use reconvene::run::{BatchNews, CommitId, Input, MOST_IN_A_BATCH, Member, MergeResult, Run, RunId, Span, TreeId};

use super::{Delivery, Merged};

impl Delivery<'_> {
    /// If the work was carried, and so must be gated anyway, those that wait are carried on top of it.
    pub(super) async fn with_followers(&self, merged: Merged) -> Result<Merged> {
        let (MergeResult::Carried { tip, tree, by_the_queue, .. }, true) = (&merged.0, self.claim.run.may_lead())
        else {
            return Ok(merged);
        };
        let (tip, tree, by_the_queue, lead) = (*tip, *tree, *by_the_queue, &self.claim.run);
        let queue = self.worker.pool.store.merge_queue(lead.id).await?;
        let mut followers: Vec<Member> = Vec::new();
        for id in queue.into_iter().skip_while(|&id| id != lead.id).skip(1).take(MOST_IN_A_BATCH - 1) {
            let onto = followers.last().map_or(tree, |member| member.tree);
            // One that cannot go with these, for whatever cause, keeps its place before those behind it.
            let Ok(run) = self.load(id).await else { break };
            let Some(member) = run.as_a_follower_of(lead) else { break };
            match self.cache.with(move |store| on_top(store, &run, tip, onto)).await {
                Ok(tree) => followers.extend(tree.map(|tree| Member { tree, ..member })),
                Err(_) => break,
            }
        }
        if followers.is_empty() {
            return Ok(merged);
        }
        let trees: Vec<_> = followers.iter().map(|member| member.tree).chain([tree]).collect();
        let pack = move |store: &Repository| {
            let base = tree_of(store, tip)?;
            pack_spans(store, tip, &Vec::from_iter(trees.into_iter().map(|tree| Span { base, tree })), &[])
        };
        Ok((MergeResult::Carried { tip, tree, by_the_queue, followers }, self.cache.with(pack).await?))
    }

    /// With its work in this worker's store.
    async fn load(&self, id: RunId) -> Result<Arc<Run>> {
        let run = self.worker.pool.store.read(id, Run::clone).await?.context("a run of the batch is gone")?;
        let base = run.state.approval().context("a run has left the batch")?.base;
        self.worker.remains(&run, base).await?;
        Ok(Arc::new(run))
    }

    /// Each that has passed, with the last of its own commits.
    pub(super) async fn commit_followers(&self, mut parent: CommitId) -> Result<Vec<(Member, CommitId)>> {
        let mut committed = Vec::new();
        for member in self.approval.batch().into_iter().flat_map(|batch| batch.landing()) {
            let run = self.load(member.run).await?;
            let round = run.state.round.context("a run has left the batch")?;
            parent = self.commits_of(&run, round, (parent, member.tree)).await?;
            committed.push((member.clone(), parent));
        }
        Ok(committed)
    }

    /// Each has its commit on record before the push, which also shows that its approval still stands.
    pub(super) async fn prepare_followers(&self, followers: &[(Member, CommitId)]) -> Result<()> {
        let lead = self.claim.run.id;
        let told = followers.iter().map(|(member, commit)| self.tell(member, BatchNews::Candidate(lead, *commit)));
        ensure!(futures::future::try_join_all(told).await?.into_iter().all(|it| it), "a run has left the batch");
        for (member, _) in followers {
            self.remote.push_large(self.approval.base, member.tree).await?;
        }
        Ok(())
    }

    /// This only saves time. A run that does not hear it finds the same out when its turn comes.
    pub(super) async fn tell_followers(&self, followers: &[(Member, CommitId)]) -> Result<()> {
        if let Some(suspect) = self.approval.batch().and_then(|batch| batch.suspect()) {
            self.tell(suspect, BatchNews::Suspected(suspect.tree)).await?;
        }
        let told = followers.iter().map(|(member, commit)| self.tell(member, BatchNews::Landed(*commit)));
        futures::future::try_join_all(told).await.map(drop)
    }

    async fn tell(&self, member: &Member, news: BatchNews) -> Result<bool> {
        self.worker.pool.tell(member.run, Input::Batch { approved_at: member.approved_at, news }).await
    }
}

/// None if it conflicts, or the target has had it. Its own turn then deals with that.
fn on_top(store: &Repository, run: &Run, tip: CommitId, onto: TreeId) -> Result<Option<TreeId>> {
    let (approval, round) = run.state.approval().zip(run.round()).context("it has no approval")?;
    if approval.candidates.iter().any(|&it| contains(store, tip, it))
        || earlier_delivery(store, run, round, tip)?.is_some()
    {
        return Ok(None);
    }
    let carried = carry(store, onto, Span { base: tree_of(store, round.base)?, tree: round.tree })?;
    Ok(carried.clashes.is_empty().then_some(carried.tree))
}
