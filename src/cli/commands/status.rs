use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::render::show;

/// Show a run, with its card if one is open
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene status 3f2a --json")]
pub struct Status {
    /// The run's id, or its start
    run: String,
}

impl Status {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (api, id) = context.find(&self.run).await?;
        let view = api.view(id).await?;
        context.print(&view, || show::run(&view))
    }
}
