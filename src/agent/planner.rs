//! Having an agent draft a plan, for the command line and for a worker alike.

use std::path::Path;

use anyhow::Result;

use super::prompt::Assignment;
use super::{AgentCall, Ending};
use crate::plan::{self, Config, Format, Invalid, Plan};
use crate::run::{Failure, FailureReason, Usage};
use crate::support::limits;
use crate::support::output::Excerpt;
use crate::support::text::Text;

const DRAFT_FILE: &str = "reconvene-draft.toml";
const TRIES: usize = 3;

/// The plan, or how the agent ended without one, and what that cost. An invalid draft goes back with its fault.
pub async fn draft(
    call: &AgentCall<'_>,
    assignment: &Assignment<'_>,
    tell: &(dyn Fn(String) + Sync),
) -> Result<(Result<Plan, Ending>, Usage)> {
    let (file, mut refused, mut usage) = (call.place.workspace.join(DRAFT_FILE), None, Usage::default());
    for _ in 0..TRIES {
        crate::home::remove(&file)?;
        let mut answer = Excerpt::new(0, 1 << 20);
        let reply = call.ask(&assignment.prompt(DRAFT_FILE, refused.as_ref()), false, &mut |it| answer.push(it)).await;
        usage += reply.usage;
        let draft = written(&file, &answer.text());
        let plan = checked(&draft, assignment.config);
        match (reply.ending.unless_limited(reply.suspected_limit.filter(|_| plan.is_err())), plan) {
            (Ending::Finished, Ok(plan)) => return Ok((Ok(plan), usage)),
            (Ending::Finished, Err(invalid)) => {
                tell(format!("The draft is invalid: {invalid}"));
                refused = Some((Text::from_bytes(&draft), invalid));
            }
            (ending, _) => return Ok((Err(ending), usage)),
        }
    }
    let fault = refused.map(|(_, fault)| fault.to_string()).unwrap_or_default();
    let error = format!("{} gave no valid plan in {TRIES} tries ({fault})", call.agent.name);
    Ok((Err(Ending::Failed(Failure::new(FailureReason::AgentError, error))), usage))
}

/// The file that the agent was asked for, or else the plan in its answer. A link could name any of the user's files.
fn written(file: &Path, answer: &str) -> Vec<u8> {
    let is_plain =
        file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= limits::MESSAGE_BYTES as u64);
    let fenced = || answer.split_once("```")?.1.split_once('\n')?.1.rsplit_once("```").map(|(inside, _)| inside);
    is_plain.then(|| std::fs::read(file).ok()).flatten().unwrap_or_else(|| fenced().unwrap_or(answer).into())
}

/// Only the goal and the subtasks are taken: an agent does not choose its own gates.
fn checked(draft: &[u8], config: &Config) -> Result<Plan, Invalid> {
    let Plan { goal, subtasks, .. } = plan::parse(draft, Format::of(Path::new(""), draft))?;
    let plan = Plan { goal, subtasks, ..Plan::default() }.with_default_subtask();
    plan.validate_with(&Config { agents: config.agents.clone(), ..Config::default() }).map(|()| plan)
}
