use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::misuse;
use crate::plan::SubtaskId;
use crate::run::view::DirectiveView;
use crate::run::{DirectiveStatus, Steer, Verb};
use crate::support::flag::OneOf;

/// Steer a run, at a card or while it works
///
/// send puts a note on the timeline. amend gives an instruction for the next turn. redirect also cuts the running
/// turn short, and keeps its files. retry runs again what failed. stop ends the run.
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene steer 3f2a redirect --subtask endpoint -m \"Stream the rows\"")]
pub struct SteerRun {
    /// The run's id, or its start
    run: String,
    /// What to do
    #[arg(value_parser = OneOf(Verb::ALL, Verb::as_str))]
    verb: Verb,
    /// The note or instruction
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// The subtask that it is for; not with stop [default: every unfinished one]
    #[arg(long, value_name = "ID")]
    subtask: Option<SubtaskId>,
}

impl SteerRun {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (kind, instruction) = (self.verb, self.message.map(Into::into));
        let steer =
            Steer { run_id: None, id: None, kind, instruction, target_child_run_id: None, subtask_id: self.subtask };
        let flag = if kind == Verb::Stop && steer.subtask_id.is_some() { "--subtask" } else { "-m" };
        steer.validate().map_err(|refusal| misuse(format!("{refusal} ({flag})")))?;
        let (api, id) = context.find(&self.run).await?;
        let directive: DirectiveView = api.post(&format!("runs/{id}/steer"), &steer).await?;
        let follow = |done: &str| format!("{done} To follow it:\n  reconvene wait {}", id.short());
        context.print(&directive, || match kind {
            Verb::Send => "The note is on the timeline.".to_owned(),
            Verb::Stop => "The run is stopped. Nothing was delivered.".to_owned(),
            Verb::Retry => follow("It runs again."),
            Verb::Amend | Verb::Redirect if directive.status == DirectiveStatus::Relayed => {
                follow("A card was open, so the work is sent back with a fresh budget.")
            }
            Verb::Amend | Verb::Redirect => follow("The instruction goes into the next turn."),
        })
    }
}
