use anyhow::Result;
use clap::Args;

use super::context::Context;
use super::misuse;
use crate::plan::SubtaskId;
use crate::run::view::DirectiveView;
use crate::run::{Steer, Verb};

/// Steer a run, at a card or while it works
///
/// send puts a note on the timeline. amend gives an instruction for the next turn. redirect also cuts the running
/// turn short, and keeps its files. retry runs again what failed. stop ends the run.
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene steer 3f2a redirect --subtask endpoint -m \"Stream the rows\"")]
pub struct SteerRun {
    /// The run's id, or its start
    run: String,
    /// send, amend, redirect, retry or stop
    verb: Verb,
    /// The note or instruction
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// The subtask that it is for [default: every unfinished one]
    #[arg(long, value_name = "ID")]
    subtask: Option<SubtaskId>,
}

impl SteerRun {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (kind, instruction) = (self.verb, self.message.map(Into::into));
        let steer =
            Steer { run_id: None, id: None, kind, instruction, target_child_run_id: None, subtask_id: self.subtask };
        steer.validate().map_err(|refusal| misuse(format!("{refusal} (-m)")))?;
        let (api, id) = context.find(&self.run).await?;
        let directive: DirectiveView = api.post(&format!("runs/{id}/steer"), &steer).await?;
        context.print(&directive, || format!("{kind}: {}", directive.status))
    }
}
