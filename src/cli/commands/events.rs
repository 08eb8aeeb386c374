use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::client::follow::Follower;
use crate::cli::render::show;
use crate::run::Event;
use crate::wire::{EventPage, EventQuery};

/// Show a run's timeline. With --json, one event a line
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene events 3f2a --follow --json")]
pub struct Events {
    /// The run's id, or its start
    run: String,
    /// Go on until the run ends, through any card
    #[arg(short, long)]
    follow: bool,
    /// Only events with a higher sequence
    #[arg(long, value_name = "SEQUENCE", default_value_t = 0)]
    after: u64,
}

impl Events {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (api, id) = context.find(&self.run).await?;
        let print = |event: &Event| context.print(event, || show::event(event));
        let (mut query, mut last) = (EventQuery { after: Some(self.after), ..EventQuery::default() }, self.after);
        while query.after.is_some() {
            let page: EventPage = api.get(&format!("runs/{id}/events"), &query).await?;
            page.events.iter().try_for_each(print)?;
            (query.after, last) = (page.next, page.events.last().map_or(last, |event| event.sequence));
        }
        let mut follower = Follower::new(&api, id, last);
        while self.follow
            && let Some(event) = follower.next().await?
        {
            print(&event)?;
        }
        Ok(())
    }
}
