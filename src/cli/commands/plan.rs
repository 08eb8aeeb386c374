use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use clap::Args;

use crate::agent::prompt::Assignment;
use crate::agent::{Ending, planner};
use crate::cli::client::context::Context;
use crate::cli::local_agent::{LastCommit, LocalOptions};
use crate::cli::misuse;
use crate::cli::project::Project;
use crate::cli::render::output;
use crate::git::{Kept, Slot, SlotClass};
use crate::plan::{AgentName, Format, Plan};
use crate::sandbox::Mount;
use crate::support::limits;
use crate::support::text::{Text, count, list};

/// Have an agent read the repository and draft a plan, for you to edit
#[derive(Args)]
#[command(
    after_help = "Examples:\n  reconvene plan \"Export invoices as CSV\" -o plan.toml\n  reconvene plan --from tasks.md -o plan.toml"
)]
pub struct Draft {
    /// What you want done
    #[arg(required_unless_present_any = ["from", "run"])]
    goal: Option<String>,
    /// A document to plan from: an issue's text, a checklist, another tool's task list
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Draft nothing, and give the plan on this run's card, to edit and then `steer RUN start --plan FILE`
    #[arg(long, value_name = "RUN", conflicts_with_all = ["goal", "from", "agent", "repo"])]
    run: Option<String>,
    /// Where to write the plan [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Who drafts it [default: the first agent in reconvene.toml that writes]
    #[arg(long, value_name = "NAME")]
    agent: Option<AgentName>,
    /// A folder or a git URL [default: the repository that you are in]
    #[arg(long)]
    repo: Option<String>,
    #[command(flatten)]
    options: LocalOptions,
}

impl Draft {
    pub async fn run(mut self, context: &Context) -> Result<()> {
        let output = self.output.take();
        let (plan, next) = match &self.run {
            Some(run) => (on_the_card(context, run).await?, format!("steer {run} start --plan")),
            None => (self.draft(context).await?, "run".to_owned()),
        };
        let text = toml::to_string_pretty(&plan)?;
        let Some(file) = output else { return context.print(&plan, || text.trim_end()) };
        let is_json = Format::of(&file, b"") == Format::Json;
        std::fs::write(&file, if is_json { serde_json::to_string_pretty(&plan)? + "\n" } else { text.clone() })
            .with_context(|| format!("cannot write {}; the draft was:\n{text}", file.display()))?;
        let (size, file) = (count(plan.subtasks.len(), "subtask"), file.display());
        context.print(&plan, || format!("Wrote {file}, with {size}. Read it, and then:\n  reconvene {next} {file}"))
    }

    async fn draft(self, context: &Context) -> Result<Plan> {
        let (project, goal) = (Project::find(self.repo.as_deref()).await?, Text::from(self.goal.unwrap_or_default()));
        let document = self.from.as_deref().map(read_document).transpose()?;
        if goal.is_blank() && document.is_none() {
            return Err(misuse("the goal is empty; say what you want done"));
        }
        let config =
            project.config()?.ok_or_else(|| misuse("there is no reconvene.toml; run `reconvene init` first"))?;
        config.validate().map_err(|fault| misuse(format!("reconvene.toml: {fault}")))?;
        let agent = self.agent.as_ref().map_or(config.planner(), |name| config.agent(name));
        let roster = list(config.agents.iter().map(|agent| &agent.name));
        let agent = agent.ok_or_else(|| misuse(format!("--agent: use one of {roster}")))?;

        let local = self.options.set_up(context)?;
        let LastCommit { cache, branch, checkout } = local.last_commit(&project).await?;
        let slot = Slot::open(&cache, SlotClass::Reviewer, checkout, &branch, (&[], Kept::Emptied), &|_| true).await?;
        let (mut place, session) = (local.place(&slot.files(), &config), local.session()?);
        place.hidden = project.working_tree.clone();
        place.mounts.extend(cache.borrowed().map(|folder| Mount::read_only(&folder, &folder)));
        output::note(format!("{} is reading the repository.", agent.name));
        let assignment = Assignment {
            goal: &goal,
            document: document.as_ref(),
            config: &config,
            earlier: &[],
            feedback: Vec::new(),
        };
        match planner::draft(&local.call(agent, place, &session), &assignment, &output::note).await?.0 {
            Ok(plan) => Ok(plan),
            Err(Ending::Failed(failure)) => {
                bail!("{}\nWrite a plan by hand, or try another --agent.", failure.evidence.error)
            }
            Err(Ending::RateLimited(limit)) => {
                bail!("{} is rate limited; try again later: {}", agent.name, limit.message)
            }
            Err(_) => bail!("{} was stopped", agent.name),
        }
    }
}

fn read_document(file: &Path) -> Result<Text> {
    let (name, mut bytes) = (file.display(), Vec::new());
    let read =
        std::fs::File::open(file).and_then(|it| it.take(limits::FEEDBACK_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| misuse(format!("cannot read {name}: {error}")))?;
    if bytes.len() > limits::FEEDBACK_BYTES {
        return Err(misuse(format!("{name} is over the limit of 256 KiB; plan a part of it")));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| misuse(format!("{name} is not UTF-8 text; save it as UTF-8")))?;
    let text = Text::from(text.trim_start_matches('\u{feff}'));
    if text.is_blank() { Err(misuse(format!("{name} is empty"))) } else { Ok(text) }
}

async fn on_the_card(context: &Context, run: &str) -> Result<Plan> {
    let (api, id) = context.find(run).await?;
    let view = api.view(id).await?;
    let subtasks = view.review.and_then(|card| card.plan).context("this run has no plan that awaits a review")?;
    Ok(Plan { goal: view.summary.goal, subtasks, ..Plan::default() })
}
