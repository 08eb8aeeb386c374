//! Making a run's commits, and knowing them again.

use std::path::Path;

use anyhow::Result;
use git2::{Repository, Signature, Time};

use super::committer::{Committer, NewCommit};
use super::message::{Makers, from_titles, names_a_run, names_run, with_trailers};
use super::steps::{Step, steps};
use crate::git::{carry, git, tree_of};
use crate::plan::{AgentName, History, Identity};
use crate::run::{Approval, CommitId, PullRequest, Round, Run, RunId, Span, SubtaskNo, TreeId};

/// Of commits that have no other author, and of those that never leave a worker.
pub(crate) const OWN_EMAIL: &str = "reconvene@localhost";

fn author(run: &Run, committer: &Committer) -> Result<Identity> {
    match run.submission.author.as_ref().or(committer.identity.as_ref()) {
        Some(person) => Ok(person.clone()),
        None => Ok(format!("Reconvene <{OWN_EMAIL}>").parse()?),
    }
}

/// Commits `tree` on top of `parent`, and returns the tip. Unless they are signed, the same arguments give the same commits.
pub fn round_commits(
    store: &Repository,
    run: &Run,
    round: &Round,
    (parent, tree): (CommitId, TreeId),
    committer: &Committer,
) -> Result<CommitId> {
    let approved = Span { base: tree_of(store, parent)?, tree };
    let is_squashed = run.config.delivery.history == History::Squash;
    let steps = match is_squashed {
        false => steps(store, round, approved)?,
        true if approved.base == tree => Vec::new(),
        true => vec![Step { members: (0..round.included.len()).collect(), tree }],
    };
    let seconds = round.created_at.timestamp().max(store.find_commit(parent.into())?.time().seconds());
    let (submitter, time) = (&author(run, committer)?, Time::new(seconds, 0));
    let commit = |parent, Step { members, tree }| {
        let works = members.iter().map(|&place| &round.included[place]).filter(|(_, work)| !work.files.is_empty());
        let pushed = |subtask: &SubtaskNo| run.subtasks[*subtask].pushed.as_deref();
        let own: Vec<_> = works.clone().filter_map(|(subtask, _)| pushed(subtask)).collect();
        let titles = works.clone().filter(|_| !is_squashed).map(|(subtask, _)| run.definition(*subtask).title());
        let text = match (&titles.collect::<Vec<_>>()[..], &own[..]) {
            ([_], [own]) => own.message.to_string(),
            (titles, _) => from_titles(run, titles),
        };
        let makers = Makers {
            agents: works.clone().map(|(_, work)| &work.author).filter(|&it| *it != AgentName::person()).collect(),
            people: works
                .filter_map(|(subtask, _)| pushed(subtask).map(|own| &own.author).or(run.submission.author.as_ref()))
                .collect(),
        };
        let author = own.first().filter(|_| !is_squashed).map_or(submitter, |own| &own.author);
        let message = &with_trailers(run, &text, &makers, author);
        committer.commit(store, &NewCommit { author, time, message, tree: tree.into(), parents: &[parent] })
    };
    Ok(steps.into_iter().try_fold(parent.into(), commit)?.into())
}

/// Commits the approved tree on top of a pull request's branch. It merges the target too, if the work was rebuilt on that.
pub fn revision_commit(
    store: &Repository,
    run: &Run,
    request: &PullRequest,
    approval: &Approval,
    committer: &Committer,
) -> Result<CommitId> {
    let is_merge = approval.base != request.base;
    if !is_merge && approval.tree == request.tree {
        return Ok(request.head);
    }
    let round = &run.rounds[approval.round];
    let revised =
        run.revised_since(request.approval.round, approval.round).filter(|(_, it)| it.author != AgentName::person());
    let (titles, agents): (Vec<_>, _) =
        revised.map(|(it, work)| (format!("Revise {}", run.definition(it).title()), &work.author)).unzip();
    let (author, head) = (&author(run, committer)?, store.find_commit(request.head.into())?);
    let message = &with_trailers(run, &from_titles(run, &titles), &Makers { agents, ..Makers::default() }, author);
    let parents = &Vec::from_iter([head.id()].into_iter().chain(is_merge.then_some(approval.base.into())));
    let time = Time::new(round.created_at.timestamp().max(head.time().seconds()), 0);
    Ok(committer.commit(store, &NewCommit { author, time, message, tree: approval.tree.into(), parents })?.into())
}

/// Whether some run has delivered it.
pub fn is_a_delivery(store: &Repository, commit: CommitId) -> bool {
    store.find_commit(commit.into()).is_ok_and(|commit| names_a_run(commit.message_raw_bytes()))
}

/// One subtask's files on top of `parent`, for a person to look at: first what it is built on, then its own work.
pub fn subtask_commits(
    store: &Repository,
    run: &Run,
    (subtask, is_unfinished): (SubtaskNo, bool),
    parent: CommitId,
    work: Span,
) -> Result<CommitId> {
    let (nobody, title) = (Committer::default(), run.definition(subtask).title());
    let title = if is_unfinished { format!("Unfinished: {title}") } else { title };
    let (author, time) = (&author(run, &nobody)?, Time::new(run.state.created_at.timestamp(), 0));
    let mut tip = parent;
    for (title, tree) in [("The work that this subtask depends on".to_owned(), work.base), (title, work.tree)] {
        if tree != tree_of(store, tip)? {
            let message = &with_trailers(run, &from_titles(run, &[title]), &Makers::default(), author);
            tip = nobody
                .commit(store, &NewCommit { author, time, message, tree: tree.into(), parents: &[tip.into()] })?
                .into();
        }
    }
    Ok(tip)
}

/// A commit for a workspace's `HEAD`, so that git makes sense there. It never leaves this worker.
pub fn stand_in_commit(repository: &Repository, parent: CommitId, tree: TreeId, message: &str) -> Result<CommitId> {
    if tree_of(repository, parent)? == tree {
        return Ok(parent);
    }
    let parent = repository.find_commit(parent.into())?;
    let signature = Signature::new("Reconvene", OWN_EMAIL, &parent.time())?;
    Ok(repository
        .commit(None, &signature, &signature, message, &repository.find_tree(tree.into())?, &[&parent])?
        .into())
}

pub fn contains(store: &Repository, tip: CommitId, commit: CommitId) -> bool {
    tip == commit || store.graph_descendant_of(tip.into(), commit.into()).unwrap_or(false)
}

/// The commit in `tip`'s history with which this run brought all of the round's change, whatever has become of that since.
pub fn earlier_delivery(store: &Repository, run: &Run, round: &Round, tip: CommitId) -> Result<Option<CommitId>> {
    let mut history = store.revwalk()?;
    history.push(tip.into())?;
    if contains(store, tip, round.base) {
        history.hide(round.base.into())?;
    }
    let approved = Span { base: tree_of(store, round.base)?, tree: round.tree };
    for commit in history {
        let commit = store.find_commit(commit?)?;
        if names_run(commit.message_raw_bytes(), run.id) {
            let carried = carry(store, commit.tree_id().into(), approved)?;
            if carried.clashes.is_empty() && carried.tree == commit.tree_id().into() {
                return Ok(Some(commit.id().into()));
            }
        }
    }
    Ok(None)
}

/// Whether the commit is as Reconvene made it for this run: a person has not made, amended or rebased it.
pub async fn is_untouched(git_dir: &Path, commit: &str, run: RunId) -> Result<bool> {
    let arguments = ["--git-dir=.", "rev-list", "--max-count=1", "--format=%at %ct%n%B", commit, "--"];
    let shown = git(git_dir, &arguments, b"").await?;
    let dates = shown.lines().nth(1).and_then(|dates| dates.split_once(' '));
    Ok(dates.is_some_and(|(authored, committed)| authored == committed) && names_run(shown.as_bytes(), run))
}
