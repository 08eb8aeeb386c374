use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::render::{live, show};
use crate::plan::Period;

/// Return when the run is at a card or has ended
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene wait 3f2a --timeout 20m")]
pub struct Wait {
    /// The run's id, or its start
    run: String,
    /// Fail if it takes longer than this
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Period>,
}

impl Wait {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (api, id) = context.find(&self.run).await?;
        let view = api.view(id).await?;
        let (after, limit) = (view.summary.sequence, self.timeout.map_or(std::time::Duration::MAX, |period| period.0));
        let Ok(view) = tokio::time::timeout(limit, live::watch(context, &api, view, after)).await else {
            anyhow::bail!("timed out: the run is still in progress after {}", humantime::format_duration(limit));
        };
        let view = view?;
        context.print(&view, || show::run(&view))
    }
}
