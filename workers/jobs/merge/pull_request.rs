//! Opening a pull request, or adding to it. Each step first looks whether an earlier attempt has taken it.

use anyhow::Result;
use git2::Repository;
use reconvene::forge::{ForgeError, Project, RequestState};
use reconvene::git::{contains, revision_commit, tree_of};
use reconvene::plan::RepoAddress;
use reconvene::pool::{Claim, Report};
use reconvene::run::{
    Approval, Claimed, CommitId, MergeResult, Outcome, Pause, PullRequest, RequestNews, Round, Run, Sighting,
};
use reconvene::support::text::Text;

use super::pull_request_text::{answer, answer_mark, description};
use super::{Delivery, Merged, carry_onto, ensure_nothing_unfiltered, report};
use crate::host::worker::Worker;

/// While the forge is away, the job waits.
pub async fn run(worker: &Worker, claim: &Claim, approval: &Claimed<Approval>) -> Result<Report> {
    let (project, remote) = worker.forge.project(&claim.run.repo).await?;
    let error = match propose(worker, claim, approval, (&project, remote)).await {
        Ok(merged) => return Ok(report(approval, merged)),
        Err(error) => error,
    };
    // Git's failure does not say whether that is its cause.
    let probed =
        if error.is::<ForgeError>() { None } else { project.find(&claim.run.id.integration_branch()).await.err() };
    let Some(ForgeError::Unavailable { reason, until }) = error.downcast_ref().or(probed.as_ref()) else {
        return Err(error);
    };
    let until = until.unwrap_or_else(|| chrono::Utc::now() + worker.settings.forge_poll());
    Ok(Outcome::RateLimited { pause: Pause { reason: reason.clone(), until }, draft: None }.into())
}

async fn propose(
    worker: &Worker,
    claim: &Claim,
    approval: &Approval,
    (project, remote): (&Project<'_>, RepoAddress),
) -> Result<Merged> {
    let (mut delivery, tip) = Delivery::start(worker, claim, approval, Some(remote)).await?;
    match claim.run.state.pull_request.as_deref() {
        Some(request) => delivery.add_to(project, request, tip).await,
        None => delivery.open(project, tip).await,
    }
}

impl Delivery<'_> {
    async fn open(&mut self, project: &Project<'_>, tip: CommitId) -> Result<Merged> {
        let (run, branch) = (&self.claim.run, self.claim.run.id.integration_branch());
        let found = project.find(&branch).await?;
        if let Some(merged) = self.without_a_push(tip).await? {
            return Ok(merged);
        }
        let head = match self.pushed_before(self.remote.fetch_branch(&branch).await.ok()).await? {
            Some(head) => head,
            None => self.push_branch().await?,
        };
        let request = match found {
            Some(request) => request,
            None => {
                project
                    .open(&branch, self.target.as_str(), &run.submission.goal.headline(200), &self.description())
                    .await?
            }
        };
        Ok((MergeResult::Proposed { number: request.number, url: request.url, head, replies: Vec::new() }, Vec::new()))
    }

    async fn add_to(&mut self, project: &Project<'_>, request: &PullRequest, tip: CommitId) -> Result<Merged> {
        let overtaken = |news| Ok((MergeResult::Overtaken(news), Vec::new()));
        match project.request(request.number).await?.state {
            RequestState::Merged { commit } => return overtaken(RequestNews::Merged(commit)),
            RequestState::Closed => return overtaken(RequestNews::Closed),
            RequestState::Open => {}
        }
        let found = self.remote.fetch_branch(&self.claim.run.id.integration_branch()).await?;
        let head = match self.pushed_before(Some(found)).await? {
            Some(head) => head,
            None if found != request.head => {
                let branch = Some(self.cache.branch_move(request, found, tip).await?);
                return overtaken(RequestNews::Open(Sighting { branch, ..Sighting::default() }));
            }
            None if let Some(carried) = self.onto_the_branchs_base(request.base).await? => return Ok(carried),
            None => self.push_revision(request).await?,
        };
        project.describe(request.number, &self.description()).await?;
        let replies = self.answer_threads(project, request, head).await?;
        Ok((MergeResult::Proposed { number: request.number, url: request.url.clone(), head, replies }, Vec::new()))
    }

    /// The commit with which an earlier attempt put the approved tree on the branch.
    async fn pushed_before(&self, head: Option<CommitId>) -> Result<Option<CommitId>> {
        let Approval { tree, candidates, .. } = self.approval.clone();
        let is_there = move |store: &Repository, it| {
            head.is_some_and(|head| contains(store, head, it)) && tree_of(store, it).ok() == Some(tree)
        };
        self.cache.with(move |store| Ok(candidates.into_iter().rfind(|&it| is_there(store, it)))).await
    }

    /// If people have brought the branch up to date, the approved tree as it is would undo that.
    async fn onto_the_branchs_base(&self, theirs: CommitId) -> Result<Option<Merged>> {
        let ours = self.approval.base;
        let is_newer = move |store: &Repository| theirs != ours && contains(store, theirs, ours);
        self.in_store(move |store, _, round| is_newer(store).then(|| carry_onto(store, round, theirs)).transpose())
            .await
    }

    async fn push_revision(&mut self, request: &PullRequest) -> Result<CommitId> {
        let (known, approval) = (request.clone(), self.approval.clone());
        let (cache, committer) = (self.cache.clone(), self.committer.clone());
        let commit = move |store: &Repository, run: &Run, _: &Round| {
            ensure_nothing_unfiltered(&cache, store, run, approval.round, (known.head, approval.tree))?;
            revision_commit(store, run, &known, &approval, &committer)
        };
        let commit = self.in_store(commit).await?;
        if commit != request.head {
            self.prepare_push(commit).await?;
            self.remote.push(&self.claim.run.id.integration_branch(), commit, None).await?;
        }
        Ok(commit)
    }

    /// Gives the answers' ids. One that was posted, and whose id was then lost, is known by its mark.
    async fn answer_threads(&self, project: &Project<'_>, request: &PullRequest, head: CommitId) -> Result<Vec<Text>> {
        if request.unanswered.is_empty() {
            return Ok(Vec::new());
        }
        let (run, comments, mut replies) = (&self.claim.run, project.comments(request.number).await?, Vec::new());
        for open in &request.unanswered {
            let mark = answer_mark(run, open);
            if let Some(posted) = comments.iter().find(|comment| comment.body.contains(&mark)) {
                replies.push(posted.id.0.clone());
            } else if let Some(asked) = comments.iter().find(|comment| comment.id.0 == open.comment) {
                let words = answer(run, (request.approval.round, self.approval.round), open, head);
                replies.push(project.reply(request.number, asked, &words).await?.0);
            }
        }
        Ok(replies)
    }

    fn description(&self) -> String {
        description(&self.claim.run, &self.approval, self.worker.web_url.as_deref())
    }
}
