use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use clap::Args;

use crate::agent::{AgentCall, Ending, prompt};
use crate::cli::client::context::Context;
use crate::cli::local_agent::{LastCommit, LocalOptions};
use crate::cli::misuse;
use crate::cli::project::Project;
use crate::cli::render::output;
use crate::git::{Kept, Slot, SlotClass};
use crate::plan::{self, AgentName, Config, Format, Invalid, Plan};
use crate::sandbox::Mount;
use crate::support::output::Excerpt;
use crate::support::text::{Text, count, list};

const DRAFT_FILE: &str = "reconvene-draft.toml";
const TRIES: usize = 3;

/// Have an agent read the repository and draft a plan, for you to edit
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene plan \"Export invoices as CSV\" -o plan.toml")]
pub struct Draft {
    /// What you want done
    goal: String,
    /// Where to write the plan [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Who drafts it [default: the first agent in reconvene.toml]
    #[arg(long, value_name = "NAME")]
    agent: Option<AgentName>,
    /// A folder or a git URL [default: the repository that you are in]
    #[arg(long)]
    repo: Option<String>,
    #[command(flatten)]
    options: LocalOptions,
}

impl Draft {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (project, goal) = (Project::find(self.repo.as_deref()).await?, Text::from(self.goal));
        if goal.is_blank() {
            return Err(misuse("the goal is empty; say what you want done"));
        }
        let config =
            project.config()?.ok_or_else(|| misuse("there is no reconvene.toml; run `reconvene init` first"))?;
        config.validate().map_err(|fault| misuse(format!("reconvene.toml: {fault}")))?;
        let agent = config.agents.iter().find(|agent| self.agent.as_ref().is_none_or(|name| *name == agent.name));
        let roster = list(config.agents.iter().map(|agent| &agent.name));
        let agent = agent.ok_or_else(|| misuse(format!("--agent: use one of {roster}")))?;

        let local = self.options.set_up(context)?;
        let LastCommit { cache, branch, checkout } = local.last_commit(&project).await?;
        let slot = Slot::open(&cache, SlotClass::Reviewer, checkout, &branch, (&[], Kept::Emptied), &|_| true).await?;
        let (mut place, session) = (local.place(&slot.files(), &config), local.session()?);
        place.hidden = project.working_tree.clone();
        place.mounts.extend(cache.borrowed().map(|folder| Mount::read_only(&folder, &folder)));
        output::note(format!("{} is reading the repository.", agent.name));
        let plan = draft(&local.call(agent, place, &session), &goal, &config).await?;

        let text = toml::to_string_pretty(&plan)?;
        let Some(file) = self.output else { return context.print(&plan, || text.trim_end()) };
        let is_json = Format::of(&file, b"") == Format::Json;
        std::fs::write(&file, if is_json { serde_json::to_string_pretty(&plan)? + "\n" } else { text.clone() })
            .with_context(|| format!("cannot write {}; the draft was:\n{text}", file.display()))?;
        let (size, file) = (count(plan.subtasks.len(), "subtask"), file.display());
        context.print(&plan, || format!("Wrote {file}, with {size}. Read it, and then:\n  reconvene run {file}"))
    }
}

async fn draft(call: &AgentCall<'_>, goal: &Text, config: &Config) -> Result<Plan> {
    let roles: std::collections::BTreeSet<_> =
        config.agents.iter().flat_map(|agent| &agent.roles).map(ToString::to_string).collect();
    let (roles, file, mut refused) = (Vec::from_iter(roles), call.place.workspace.join(DRAFT_FILE), None);
    for _ in 0..TRIES {
        crate::home::remove(&file)?;
        let mut answer = Excerpt::new(0, 1 << 20);
        let prompt = prompt::planner(goal, &roles, DRAFT_FILE, refused.as_ref());
        let reply = call.ask(&prompt, false, &mut |bytes| answer.push(bytes)).await;
        let draft = written(&file, &answer.text());
        let plan = checked(&draft, config);
        match reply.ending.unless_limited(reply.suspected_limit.filter(|_| plan.is_err())) {
            Ending::Failed(failure) => bail!("{}", failure.evidence.error),
            Ending::RateLimited(limit) => {
                bail!("{} is rate limited; try again later: {}", call.agent.name, limit.message)
            }
            Ending::Finished | Ending::Stopped | Ending::Unresumable(_) => {}
        }
        match plan {
            Ok(plan) => return Ok(plan),
            Err(invalid) => {
                output::note(format!("The draft is invalid: {invalid}"));
                refused = Some((Text::from_bytes(&draft), invalid));
            }
        }
    }
    bail!("{} gave no valid plan in {TRIES} tries; write one by hand, or try another --agent", call.agent.name)
}

/// The file that the agent was asked for, or else the plan in its answer. A link could name any of the user's files.
fn written(file: &Path, answer: &str) -> Vec<u8> {
    let is_plain = file
        .symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() <= crate::support::limits::MESSAGE_BYTES as u64);
    let fenced = || answer.split_once("```")?.1.split_once('\n')?.1.rsplit_once("```").map(|(inside, _)| inside);
    is_plain.then(|| std::fs::read(file).ok()).flatten().unwrap_or_else(|| fenced().unwrap_or(answer).into())
}

/// Only the goal and the subtasks are taken: an agent does not choose its own gates.
fn checked(draft: &[u8], config: &Config) -> Result<Plan, Invalid> {
    let Plan { goal, subtasks, .. } = plan::parse(draft, Format::of(Path::new(""), draft))?;
    let plan = Plan { goal, subtasks, ..Plan::default() }.with_default_subtask();
    plan.validate_with(config).map(|()| plan)
}
