use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::run::Review;

/// End the run without delivering. Its work can still be checked out
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene decline 3f2a -m \"We will not do this\"")]
pub struct Decline {
    /// The run's id, or its start
    run: String,
    /// Why, for the timeline
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

impl Decline {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (api, id) = context.find(&self.run).await?;
        let view = api
            .review(id, Review { declined: true, feedback: self.message.map(Into::into), ..Review::default() })
            .await?;
        context.print(&view, || "Declined. Nothing was delivered.")
    }
}
