use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;

use crate::cli::client::context::Context;
use crate::cli::client::follow::Follower;
use crate::run::view::RunView;
use crate::run::{EventKind, PreviewStatus};

/// Serve the card's tree with the [preview] command, and print its address
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene preview 3f2a")]
pub struct Preview {
    /// The run's id, or its start
    run: String,
    /// Stop the run's preview
    #[arg(long)]
    stop: bool,
}

impl Preview {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (api, id) = context.find(&self.run).await?;
        let path = format!("runs/{id}/preview");
        if self.stop {
            api.delete(&path).await?;
            return context.print(&json!({ "url": null }), || "No preview is running now.");
        }
        // From before the start, since a preview may fail before the answer is made.
        let mut events = Follower::new(&api, id, api.view(id).await?.summary.sequence);
        let view: RunView = api.post(&path, &json!({})).await?;
        let (mut url, mut has_started) = (view.review.and_then(|card| card.preview_url), false);
        while url.is_none() {
            let Some(event) = events.next().await? else { bail!("the run has ended") };
            let EventKind::Preview { status, url: address, reason, .. } = event.kind else { continue };
            match status {
                PreviewStatus::Starting => has_started = true,
                PreviewStatus::Ready => url = address.map(|address| address.to_string()),
                PreviewStatus::Failed => bail!("{}", reason.unwrap_or_default()),
                // A preview of another round ends as this one starts.
                PreviewStatus::Ended if !has_started && event.sequence < view.summary.sequence => {}
                PreviewStatus::Ended => bail!("the preview was stopped"),
            }
        }
        context.print(&json!({ "url": url }), || url.as_deref().unwrap_or_default())
    }
}
