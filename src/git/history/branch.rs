//! What people have done to a pull request's branch.

use anyhow::Result;
use git2::{Commit, Repository};

use crate::git::{RepoCache, carry, patch_between, tree_of};
use crate::plan::Identity;
use crate::run::{BranchMove, CommitId, MOST_PUSHED_COMMITS, OwnCommit, Patch, PullRequest, Span};
use crate::support::text::Text;

/// One person's change, before it is written as a patch.
struct Change {
    id: CommitId,
    author: Identity,
    message: Text,
    span: Span,
}

impl RepoCache {
    /// From the branch as the run knows it to `head`. `tip` is the target's.
    pub async fn branch_move(&self, known: &PullRequest, head: CommitId, tip: CommitId) -> Result<BranchMove> {
        let known = known.clone();
        let (base, tree, changes) = self
            .with(move |store| {
                let (base, changes) = match on_top(store, known.head, head)? {
                    Some(changes) => (known.base, changes),
                    None => beyond_the_target(store, &known, head, tip)?,
                };
                Ok((base, tree_of(store, head)?, changes))
            })
            .await?;
        let mut commits = Vec::new();
        for Change { id, author, message, span } in
            changes.into_iter().filter(|change| change.span.base != change.span.tree)
        {
            let [old, new] = [span.base, span.tree].map(String::from);
            let diff = patch_between(&self.store(), &["--git-dir=."], &old, &new).await?;
            commits.push(OwnCommit { id: Some(id), author, message, patch: Patch::new(&diff) });
        }
        Ok(BranchMove { head, tree, base, commits })
    }
}

/// None unless `head` is a short, straight line of commits on `known`.
fn on_top(store: &Repository, known: CommitId, head: CommitId) -> Result<Option<Vec<Change>>> {
    let (mut commit, mut changes) = (store.find_commit(head.into())?, Vec::new());
    while commit.id() != known.into() {
        if commit.parent_count() != 1 || changes.len() == MOST_PUSHED_COMMITS {
            return Ok(None);
        }
        let parent = commit.parent(0)?;
        let message = Text::from_bytes(commit.message_bytes().trim_ascii());
        let span = Span { base: parent.tree_id().into(), tree: commit.tree_id().into() };
        changes.insert(0, Change { id: commit.id().into(), author: author_of(&commit)?, message, span });
        commit = parent;
    }
    Ok(Some(changes))
}

/// After a merge, a rebase or an amendment: the new base, and as one change all that did not come from there.
fn beyond_the_target(
    store: &Repository,
    known: &PullRequest,
    head: CommitId,
    tip: CommitId,
) -> Result<(CommitId, Vec<Change>)> {
    let (base, head) = (store.merge_base(head.into(), tip.into())?.into(), store.find_commit(head.into())?);
    let expected =
        carry(store, tree_of(store, base)?, Span { base: tree_of(store, known.base)?, tree: known.tree })?.tree;
    let span = Span { base: expected, tree: head.tree_id().into() };
    Ok((
        base,
        vec![Change {
            id: head.id().into(),
            author: author_of(&head)?,
            message: "Changes made on the pull request's branch".into(),
            span,
        }],
    ))
}

/// Git lets a commit have an author with no name or no address.
fn author_of(commit: &Commit) -> Result<Identity> {
    Ok(commit.author().to_string().parse().or_else(|_| "Unknown <unknown@localhost>".parse())?)
}
