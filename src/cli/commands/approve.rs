use anyhow::{Result, bail};
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::misuse;
use crate::cli::render::{output, show};
use crate::plan::Deliver;
use crate::run::view::RunView;
use crate::run::{RefusalKind, Review, RiskKind, RoundNo, TreeId};
use crate::support::flag::OneOf;

/// Approve the card's tree, which delivers it
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene approve 3f2a --tree 9c41d07be2aa")]
pub struct Approve {
    /// The run's id, or its start
    run: String,
    /// The tree that you looked at: its hash, or at least 7 digits of it. Without it, the card is shown and you are asked
    #[arg(long, value_name = "HASH")]
    tree: Option<String>,
    /// Approve an earlier round
    #[arg(long, value_name = "N")]
    round: Option<u32>,
    /// A risk on the card that you accept. Each must be named
    #[arg(long, value_name = "KIND", value_parser = OneOf(RiskKind::ALL, RiskKind::as_str))]
    accept_risk: Vec<RiskKind>,
    /// Move the target, only push the integration branch, or open a pull request [default: as it was chosen before, or the configuration's]
    #[arg(long, value_name = "HOW", value_parser = OneOf(Deliver::ALL, Deliver::as_str))]
    deliver: Option<Deliver>,
    /// Approve whichever tree is on the card, without asking
    #[arg(short, long)]
    yes: bool,
}

impl Approve {
    pub async fn run(self, context: &Context) -> Result<()> {
        if self.tree.as_ref().is_some_and(|tree| tree.len() < 7) {
            return Err(misuse("--tree needs at least 7 digits of the hash; `reconvene status` shows it"));
        }
        let (api, id) = context.find(&self.run).await?;
        let (view, round) = (api.view(id).await?, self.round.map(RoundNo));
        let tree = match (self.tree, tree_of(&view, round)) {
            (Some(start), Ok(tree)) if tree.to_string().starts_with(&start.to_lowercase()) => tree.to_string(),
            (Some(typed), _) => typed,
            (None, tree) => {
                let tree = tree?;
                if !self.yes {
                    confirm(&view, tree)?;
                }
                tree.to_string()
            }
        };
        let approval = Review { approved: true, tree_hash: Some(tree.into()), round, ..Review::default() };
        let view = api.review(id, Review { accept_risks: self.accept_risk, deliver: self.deliver, ..approval }).await?;
        context.print(&view, || format!("Approved. To see it delivered:\n  reconvene wait {}", id.short()))
    }
}

fn tree_of(view: &RunView, round: Option<RoundNo>) -> Result<TreeId> {
    let closed = || RefusalKind::NoOpenCard.because(format!("no card is open: the run is {}", view.summary.status));
    let card = view.review.as_ref().ok_or_else(closed)?;
    let (tree, lack) = match round {
        Some(number) => (
            card.rounds.iter().find(|it| it.round == number).map(|it| it.tree_hash),
            "there is no such round; `reconvene status` lists them",
        ),
        None if card.plan.is_some() => {
            (None, "this card shows a plan, and no work yet; `reconvene steer RUN start` runs it")
        }
        None => (card.tree_hash, "nothing has been assembled, so there is nothing to approve; retry, or decline"),
    };
    Ok(tree.ok_or_else(|| RefusalKind::NoRound.because(lack))?)
}

fn confirm(view: &RunView, tree: TreeId) -> Result<()> {
    output::note(format!("{}\n\nApprove the tree {tree}? [y/N]", show::run(view)));
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer)? == 0 {
        return Err(misuse("there is nobody to ask; give --tree HASH, or --yes"));
    }
    if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        bail!("nothing was approved");
    }
    Ok(())
}
