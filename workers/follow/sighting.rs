//! One look at an open pull request.

use std::sync::Arc;

use anyhow::{Context, Result};
use git2::Repository;
use reconvene::forge::{Comment, CommentKind, ForgeError, Project};
use reconvene::git::{RepoCache, carry, owner_of, tree_of};
use reconvene::run::{CommitId, FailedCheck, PullRequest, Remark, RepoPath, Run, Sighting, Span, TreeId};
use reconvene::support::text::Text;

use crate::host::worker::Worker;

pub struct Look<'a> {
    pub worker: &'a Worker,
    pub project: &'a Project<'a>,
    /// It fetches from the forge.
    pub cache: &'a RepoCache,
    pub run: Arc<Run>,
    /// The target's.
    pub tip: CommitId,
}

impl Look<'_> {
    /// `listed` is the branch's head as the forge lists it, which may lag behind a push.
    ///
    /// With the forge's refusal to say whether a commenter may write, which keeps nobody else from being heard.
    pub async fn take(&self, listed: CommitId, asks_the_forge: bool) -> Result<(Sighting, Option<ForgeError>)> {
        let request = self.run.state.pull_request.as_deref().context("the run has no pull request")?;
        let is_at_hand = self.cache.with({
            let head = request.head;
            move |store| Ok(tree_of(store, head).is_ok())
        });
        let mut head = request.head;
        if !is_at_hand.await? || listed != head {
            head = self.cache.fetch_branch(&self.run.id.integration_branch()).await?;
            self.worker.remains(&self.run, request.base).await?;
        }
        let mut sighting = Sighting { sequence: self.run.state.last_sequence, ..Sighting::default() };
        let (mut base, mut tree) = (request.base, request.tree);
        if head != request.head {
            let moved = sighting.branch.insert(self.cache.branch_move(request, head, self.tip).await?);
            (base, tree) = (moved.base, moved.tree);
        }
        sighting.conflict = Some((self.tip, self.conflicts(base, tree).await?)).filter(|(_, paths)| !paths.is_empty());
        let mut refusal = None;
        if asks_the_forge {
            (sighting.remarks, refusal) = self.remarks(request).await?;
            sighting.checks = self.checks(head).await?;
        }
        Ok((sighting, refusal))
    }

    async fn conflicts(&self, base: CommitId, tree: TreeId) -> Result<Vec<RepoPath>> {
        let tip = self.tip;
        let merge =
            move |store: &Repository| carry(store, tree_of(store, tip)?, Span { base: tree_of(store, base)?, tree });
        Ok(self.cache.with(merge).await?.clashes.into_iter().map(|clash| clash.path).collect())
    }

    async fn remarks(&self, request: &PullRequest) -> Result<(Vec<Remark>, Option<ForgeError>)> {
        let (mut remarks, mut refusal) = (Vec::new(), None);
        for comment in self.project.comments(request.number).await? {
            let asks =
                matches!(comment.kind, CommentKind::ChangesRequested | CommentKind::Line { is_resolved: false, .. });
            if asks && !request.heard.contains(&comment.id.0) {
                match self.project.may_write(&comment.author).await {
                    Ok(true) => remarks.push(self.remark(request, comment).await?),
                    Ok(false) => {}
                    Err(error @ ForgeError::Refused { .. }) => refusal = Some(error),
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Ok((remarks, refusal))
    }

    async fn remark(&self, request: &PullRequest, Comment { id, author, body, kind, .. }: Comment) -> Result<Remark> {
        let (id, author) = (id.0, author.login);
        let CommentKind::Line { thread, path, line, commit, quoted, .. } = kind else {
            let text = format!("{author} requests changes on the pull request:\n{body}").into();
            return Ok(Remark { thread: id.clone(), id, author, text, path: None, owner: None });
        };
        let mut owner = None;
        if let Some(line) = line {
            self.worker.remains(&self.run, request.base).await?;
            let (run, round, path, head) = (Arc::clone(&self.run), request.approval.round, path.clone(), request.tree);
            let seen = move |store: &Repository| commit.and_then(|commit| tree_of(store, commit).ok()).unwrap_or(head);
            owner = self.cache.with(move |store| owner_of(store, &run.rounds[round], seen(store), &path, line)).await?;
        }
        let place = line.map_or(path.to_string(), |line| format!("{path}:{line}"));
        let quoted: String = quoted.shortened(1_000).lines().map(|line| format!("> {line}\n")).collect();
        let text = Text::from(format!("{author} comments on {place}\n{quoted}{body}"));
        Ok(Remark { id, thread: thread.0, author, text, path: Some(path), owner })
    }

    async fn checks(&self, head: CommitId) -> Result<Vec<FailedCheck>> {
        let failed = self.project.failed_checks(head).await?;
        let on_the_target = if failed.is_empty() { Vec::new() } else { self.project.failed_checks(self.tip).await? };
        let check = |it: reconvene::forge::FailedCheck| FailedCheck {
            fails_on_the_target: on_the_target.iter().any(|old| old.name == it.name),
            name: it.name,
            output: it.output,
            files: it.files,
        };
        Ok(failed.into_iter().map(check).collect())
    }
}
