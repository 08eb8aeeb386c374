use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::project::Project;
use crate::git::{git, names_run, patch_between};
use crate::run::view::DirectiveView;
use crate::run::{CommitId, MOST_PUSHED_COMMITS, OwnCommit, Patch, RefusalKind, RunId, Steer, Verb};
use crate::support::text::count;

/// Make your own commits on the run's integration branch part of the run
///
/// They become a new round, which is gated like any other. No agent rewrites them unless you ask.
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene push 3f2a")]
pub struct Push {
    /// The run's id, or its start
    run: String,
}

impl Push {
    pub async fn run(self, context: &Context) -> Result<()> {
        Project::find(None).await?;
        let (api, id) = context.find(&self.run).await?;
        let view = api.view(id).await?;
        let closed = || RefusalKind::NoOpenCard.because(format!("no card is open: the run is {}", view.summary.status));
        let trees: Vec<_> =
            view.review.as_ref().ok_or_else(closed)?.rounds.iter().map(|it| it.tree_hash.to_string()).collect();
        let (tree, commits) = own_commits(id, view.summary.base_commit, &trees).await?;
        let is_new = |commit: &&OwnCommit| !view.has_commit(commit.id);
        let pushed = count(commits.iter().filter(is_new).count(), "commit");
        let steer = Steer { tree_hash: Some(tree.into()), commits, ..Steer::new(Verb::Push) };
        let directive: DirectiveView = api.post(&format!("runs/{id}/steer"), &steer).await?;
        context.print(&directive, || format!("Pushed {pushed}. To follow the gates:\n  reconvene wait {}", id.short()))
    }
}

/// Those above the run's own commits, oldest first, and the one of the rounds' `trees` that they lie on.
async fn own_commits(run: RunId, base: Option<CommitId>, trees: &[String]) -> Result<(String, Vec<OwnCommit>)> {
    let (here, branch, most) =
        (Path::new("."), run.integration_branch(), format!("--max-count={}", MOST_PUSHED_COMMITS + 1));
    let format = "--format=%x00%H %T %P%n%an <%ae>%n%B";
    let arguments = [
        "log",
        "--no-show-signature",
        "--first-parent",
        "--encoding=UTF-8",
        &most,
        format,
        &format!("refs/heads/{branch}"),
        "--",
    ];
    let cure = format!("run `reconvene checkout {}`, and commit on top of that", run.short());
    let listing =
        git(here, &arguments, b"").await.with_context(|| format!("this clone has no branch {branch}; {cure}"))?;
    let mut commits = Vec::new();
    for entry in listing.split('\0').skip(1) {
        let mut lines = entry.splitn(3, '\n');
        let [ids, author, message] = std::array::from_fn(|_| lines.next().unwrap_or_default());
        let [commit, tree, ref parents @ ..] = ids.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("git listed {ids:?}")
        };
        let id = Some(commit.parse::<CommitId>()?);
        if trees.iter().any(|known| known == tree) && (id == base || names_run(message.as_bytes(), run)) {
            ensure!(!commits.is_empty(), "{branch} has no commit that the run lacks; commit your change there first");
            commits.reverse();
            return Ok((tree.to_owned(), commits));
        }
        ensure!(!names_run(message.as_bytes(), run), "{branch} has a commit of the run's that was changed; {cure}");
        let [parent] = parents else {
            bail!("{commit} is a merge, or has no parent; rebase your commits onto the run's")
        };
        let diff = patch_between(here, &[], parent, commit).await?;
        if !diff.is_empty() {
            commits.push(OwnCommit {
                id,
                author: author.parse()?,
                message: message.trim().into(),
                patch: Patch::new(&diff),
            });
        }
    }
    bail!("{branch} has none of the run's rounds within its last {MOST_PUSHED_COMMITS} commits; {cure}")
}
