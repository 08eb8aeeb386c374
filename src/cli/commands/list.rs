use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::label;
use crate::cli::project::Project;
use crate::cli::render::output::{self, table};
use crate::run::RunStatus;
use crate::run::view::RunSummary;
use crate::support::flag::OneOf;
use crate::support::text::Text;
use crate::wire::RunPage;

/// List runs, newest first
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene list --status awaiting_review --label ticket=BILL-142")]
pub struct List {
    /// Only runs with this status
    #[arg(long, value_parser = OneOf(RunStatus::ALL, RunStatus::as_str))]
    status: Option<RunStatus>,
    /// Only runs with this label
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(Text, Text)>,
    /// Only runs on this folder or git URL
    #[arg(long)]
    repo: Option<String>,
    /// How many to show
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

impl List {
    pub async fn run(self, context: &Context) -> Result<()> {
        let api = context.api().await?;
        let mut filter: Vec<_> =
            self.label.into_iter().map(|(key, value)| ("label", format!("{key}={value}"))).collect();
        filter.extend(self.status.map(|status| ("status", status.to_string())));
        if let Some(repo) = self.repo {
            // It may be gone by now, or be a folder on the workers' host.
            let found = Project::find(Some(&repo)).await;
            filter.push(("repo", found.map_or(repo, |project| project.address.to_string())));
        }
        let (mut runs, mut after) = (Vec::new(), None);
        while runs.len() < self.limit as usize && (runs.is_empty() || after.is_some()) {
            let mut query = [&filter[..], &[("limit", (self.limit as usize - runs.len()).to_string())]].concat();
            query.extend(after.map(|id: crate::run::RunId| ("after", id.to_string())));
            let page: RunPage = api.get("runs", &query).await?;
            if page.runs.is_empty() {
                break;
            }
            runs.extend(page.runs);
            after = page.next;
        }
        context.print(&runs, || if runs.is_empty() { "There are no such runs.".to_owned() } else { rows(&runs) })?;
        if after.is_some() {
            output::note("There are more; raise --limit to see them.");
        }
        Ok(())
    }
}

fn rows(runs: &[RunSummary]) -> String {
    let row = |run: &RunSummary| {
        let detail = match (run.review_reason, run.status) {
            (Some(reason), _) => reason.as_str(),
            (None, RunStatus::InProgress) => run.stage.as_str(),
            (None, _) => "",
        };
        let started = run.created_at.format("%Y-%m-%d %H:%M").to_string();
        [run.id.short(), run.status.to_string(), detail.to_owned(), started, run.goal.headline(60)]
    };
    table(
        "",
        [["RUN", "STATUS", "AT", "STARTED (UTC)", "GOAL"].map(String::from)].into_iter().chain(runs.iter().map(row)),
    )
}
