use anyhow::{Context as _, Result, ensure};
use clap::Args;

use super::run;
use crate::cli::client::context::Context;
use crate::cli::project::{self, Project};
use crate::cli::render::{live, output, show};
use crate::git::git;
use crate::home::private_dir;
use crate::run::{Review, RunStatus};

const FILES: [(&str, &str); 4] = [
    ("plan.toml", include_str!("../../../examples/demo/plan.toml")),
    ("reconvene.toml", include_str!("../../../examples/demo/reconvene.toml")),
    ("test.sh", include_str!("../../../examples/demo/test.sh")),
    ("README.md", include_str!("../../../examples/demo/README.md")),
];

const STORY: &str = "\
Three subtasks add a till to a small shop. The agents are scripts, and everything else is real. Watch for:
  1. a rejection    the tests fail on `total`, and only that subtask is sent back
  2. a hand-over    `hasty` is locked out of it, and `careful` takes over its work and the feedback
  3. a rebuild      `receipt` depends on `total`, so it is rebuilt on the corrected work
  4. an escalation  the reviewer is never content with `manual`, the budget runs out, and you are asked
";

/// Take a plan through rejection, hand-over and the card, in a small new repository. It needs no account
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene demo --approve")]
pub struct Demo {
    /// Go on to approve the card and deliver the work
    #[arg(long)]
    approve: bool,
}

impl Demo {
    pub async fn run(self, context: &Context) -> Result<()> {
        let api = context.api().await?;
        let folder = tempfile::Builder::new()
            .prefix("shop-")
            .tempdir_in(private_dir(context.home()?.path().join("demo"))?)?
            .keep();
        FILES.iter().try_for_each(|(name, contents)| std::fs::write(folder.join(name), contents))?;
        let plain = ["-c", "user.name=Reconvene demo", "-c", "user.email=demo@localhost", "-c", "commit.gpgsign=false"];
        for step in
            [&["init", "--initial-branch=main"][..], &["add", "--force", "."], &["commit", "-m", "Open the shop"]]
        {
            git(&folder, &[&plain[..], &["-c", "core.hooksPath=/dev/null"], step].concat(), b"").await?;
        }
        let say = |text: String| if context.json { Ok(()) } else { output::line(text) };
        say(format!("{STORY}\nThe repository is {}\n", folder.display()))?;

        let project = Project::find(folder.to_str()).await?;
        let plan = run::ready(&project, project::read(&folder.join("plan.toml"))?, "plan.toml").await?;
        let mut view = live::watch(context, &api, run::submit(&api, &plan).await?, 0).await?;
        say(format!("\n{}", show::run(&view)))?;
        let card = view.review.as_ref().context("the run ended with no card")?;
        ensure!(!card.reason.invites_retry(), "the demo could not run: {}", card.detail);
        if self.approve {
            say(String::new())?;
            let (id, seen) = (view.summary.id, view.summary.sequence);
            let tree_hash = card.tree_hash.map(|tree| tree.to_string().into());
            let approved = api.review(id, Review { approved: true, tree_hash, ..Review::default() }).await?;
            view = live::watch(context, &api, approved, seen).await?;
            ensure!(
                view.summary.status == RunStatus::Completed,
                "the work was not delivered; see `reconvene status {id}`"
            );
            say(format!("\nThe history of main:\n{}", git(&folder, &["log", "--format=  %h %s (%an)"], b"").await?))?;
        }
        if context.json { output::json(&view) } else { Ok(()) }
    }
}
