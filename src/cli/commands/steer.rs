use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::{misuse, project};
use crate::plan::{Plan, Role, SubtaskId};
use crate::run::view::DirectiveView;
use crate::run::{DirectiveId, DirectiveStatus, Steer, Verb};
use crate::support::flag::OneOf;

/// Steer a run, at a card or while it works
///
/// send puts a note on the timeline. amend gives an instruction for the next turn. redirect also cuts the running
/// turn short, and keeps its files. retry runs again what failed. stop ends the run.
///
/// answer replies to an author's question. add and drop change the plan. dismiss sets a reviewer's finding aside.
/// start runs a plan that was drafted.
#[derive(Args)]
#[command(after_help = "Examples:
  reconvene steer 3f2a redirect --subtask endpoint -m \"Stream the rows\"
  reconvene steer 3f2a answer --subtask model -m \"Use ISO dates\"
  reconvene steer 3f2a add --subtask docs --depends-on endpoint -m \"Document the route\"")]
pub struct SteerRun {
    /// The run's id, or its start
    run: String,
    /// What to do
    #[arg(value_parser = OneOf(Verb::ALL, Verb::as_str))]
    verb: Verb,
    /// The note, instruction or answer; for add, the prompt
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// The subtask that it is for; not with stop [default: every unfinished one]
    #[arg(long, value_name = "ID")]
    subtask: Option<SubtaskId>,
    /// For add: a subtask whose work it starts from
    #[arg(long, value_name = "ID")]
    depends_on: Vec<SubtaskId>,
    /// For add: the commit's subject
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// For add: the role of the agents that may write it
    #[arg(long, value_name = "ROLE")]
    role: Option<Role>,
    /// For dismiss: the finding's number, as `reconvene status` shows it
    #[arg(long, value_name = "ID", value_parser = clap::value_parser!(u32).range(1..))]
    finding: Option<u32>,
    /// For start: a plan file whose subtasks replace the drafted ones
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

impl SteerRun {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (kind, edited) = (self.verb, self.plan.as_deref().map(project::read::<Plan>).transpose()?);
        let steer = Steer {
            instruction: self.message.map(Into::into),
            subtask_id: self.subtask,
            depends_on: self.depends_on,
            title: self.title.map(Into::into),
            role: self.role,
            finding: self.finding.map(DirectiveId),
            subtasks: edited.as_ref().map(|plan| plan.subtasks.clone()),
            ..Steer::new(kind)
        };
        steer.validate().map_err(|refusal| {
            let flags = [
                ("instruction", " (-m)"),
                ("a finding", " (--finding)"),
                ("subtasks is", " (--plan)"),
                ("subtask", " (--subtask)"),
            ];
            let flag = flags.into_iter().find(|(word, _)| refusal.message.contains(word)).map_or("", |(_, flag)| flag);
            misuse(format!("{refusal}{flag}"))
        })?;
        let (api, id) = context.find(&self.run).await?;
        if let Some(edited) = edited
            && edited.goal.trim() != api.view(id).await?.summary.goal.trim()
        {
            return Err(misuse(
                "a run's goal cannot change; put it back in the file, or `reconvene run` the file instead",
            ));
        }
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
            Verb::Answer => follow("Its author goes on."),
            Verb::Add | Verb::Drop | Verb::Push => {
                format!("The plan is changed. To see it:\n  reconvene status {}", id.short())
            }
            Verb::Dismiss => "The finding is set aside. At a card, `retry` has its reviewer look again.".to_owned(),
            Verb::Start => follow("The agents start."),
        })
    }
}
