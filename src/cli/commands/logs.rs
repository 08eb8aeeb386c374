use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::render::output;
use crate::run::RunStatus;
use crate::wire::{LogPage, LogQuery};

/// Show what agents and gates printed
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene logs 3f2a tests --follow")]
pub struct Logs {
    /// The run's id, or its start
    run: String,
    /// A subtask's id or a gate's name [default: all]
    #[arg(value_name = "SUBTASK|GATE")]
    subject: Option<String>,
    /// Go on until the run is at a card or has ended
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (api, id) = context.find(&self.run).await?;
        let mut query = LogQuery { subject: self.subject.map(Into::into), ..LogQuery::default() };
        let (mut kept, mut shown, mut line_break) = (Vec::new(), None, "");
        loop {
            // Asked first, so that the pages read after it hold all that there will be.
            let goes_on = self.follow && api.view(id).await?.summary.status == RunStatus::InProgress;
            let page: LogPage = api.get(&format!("runs/{id}/logs"), &query).await?;
            for chunk in page.chunks {
                query.after = Some(chunk.id);
                if context.json {
                    kept.push(chunk);
                    continue;
                }
                if shown.replace((chunk.job, chunk.attempt)) != Some((chunk.job, chunk.attempt)) {
                    let heading = format!("==> {} {}", chunk.subject, chunk.label);
                    output::line(format!("{line_break}{}", console::style(heading.trim_end()).bold()))?;
                }
                output::bytes(chunk.text.as_bytes())?;
                line_break = if chunk.text.ends_with('\n') { "" } else { "\n" };
            }
            match page.next {
                Some(_) => {}
                None if goes_on => tokio::time::sleep(Duration::from_millis(500)).await,
                None if context.json => return output::json(&kept),
                None if shown.is_none() => {
                    output::note("Nothing has been printed.");
                    return Ok(());
                }
                None => return output::bytes(line_break.as_bytes()),
            }
        }
    }
}
