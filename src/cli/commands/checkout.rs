use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result, bail};
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::project::Project;
use crate::git::{git, is_untouched};
use crate::plan::SubtaskId;
use crate::run::RoundNo;
use crate::wire::BundleQuery;

/// Create the run's integration branch in the current clone, without switching to it
#[derive(Args)]
#[command(after_help = "Examples:\n  reconvene checkout 3f2a\n  reconvene checkout 3f2a --subtask api")]
pub struct Checkout {
    /// The run's id, or its start
    run: String,
    /// An earlier round [default: the current one]
    #[arg(long, value_name = "N")]
    round: Option<u32>,
    /// Only this subtask's files, finished or not, on a branch of their own
    #[arg(long, value_name = "ID")]
    subtask: Option<SubtaskId>,
}

impl Checkout {
    pub async fn run(self, context: &Context) -> Result<()> {
        Project::find(None).await?;
        let (api, id) = context.find(&self.run).await?;
        let subtask = self.subtask.as_ref().map(|subtask| subtask.as_str().into());
        let query = BundleQuery { round: self.round.map(RoundNo), subtask };
        let mut bundle = tempfile::NamedTempFile::new()?;
        bundle.write_all(&api.open(&format!("runs/{id}/bundle"), &query).await?.bytes().await?)?;

        let here = Path::new(".");
        let branch = self.subtask.map_or_else(|| id.integration_branch(), |subtask| id.subtask_branch(&subtask));
        let listing = git(here, &[Path::new("bundle"), Path::new("unbundle"), bundle.path()], b"").await;
        let listing = listing.context("this clone lacks the commit that the run is built on; run `git fetch`")?;
        let commit = listing.split(' ').next().unwrap_or_default();
        // An earlier round's commits are replaced, and a person's only if the run has them.
        let old = git(here, &["for-each-ref", "--format=%(objectname)", &format!("refs/heads/{branch}")], b"").await?;
        if old != commit {
            let git_dir = git(here, &["rev-parse", "--absolute-git-dir"], b"").await?;
            let is_ours = old.is_empty()
                || is_untouched(Path::new(&git_dir), &old, id).await?
                || api.view(id).await?.has_commit(old.parse().ok());
            if !is_ours && git(here, &["merge-base", "--is-ancestor", &old, commit], b"").await.is_err() {
                bail!(
                    "{branch} has commits of your own; `reconvene push` them, or rename it with `git branch -m` and try again"
                );
            }
            let moved = git(here, &["branch", "--force", "--no-track", &branch, commit], b"").await;
            moved.context("the branch cannot be moved; if you are on it, run `git switch -` and try again")?;
        }
        let created = serde_json::json!({ "branch": branch, "commit": commit });
        context.print(&created, || format!("The work is on a branch. To look at it:\n  git switch {branch}"))
    }
}
