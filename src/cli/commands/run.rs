use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use clap::Args;
use regex::Regex;

use crate::cli::client::api::Api;
use crate::cli::client::context::Context;
use crate::cli::project::{self, Project};
use crate::cli::render::output::{self, table};
use crate::cli::render::{live, show};
use crate::cli::{label, misuse};
use crate::git::git;
use crate::plan::{Branch, CONFIG_FILE, Config, Drafting, Plan};
use crate::run::view::RunView;
use crate::support::flag::OneOf;
use crate::support::limits;
use crate::support::text::{Text, count, list};

const HOW: &str = "give a plan, as in `reconvene run plan.toml`, or a goal, as in `reconvene run -m \"Fix the bug\"`";

/// Submit a plan, and show its progress until a card opens
///
/// Ctrl-C leaves the run going; `reconvene wait` picks it up again.
#[derive(Args)]
#[command(after_help = "Examples:\n  reconvene run plan.toml\n  reconvene run -m \"Add a --verbose flag\" --detach")]
pub struct Submit {
    /// A plan file, as TOML or JSON
    #[arg(conflicts_with = "goal")]
    plan: Option<PathBuf>,
    /// A goal, to be done as one subtask
    #[arg(short = 'm', long = "message", value_name = "GOAL", allow_hyphen_values = true)]
    goal: Option<String>,
    /// A folder or a git URL [default: the plan's, or the repository that you are in]
    #[arg(long)]
    repo: Option<String>,
    /// The branch to deliver to [default: the plan's, or the current one]
    #[arg(long, value_name = "BRANCH")]
    target: Option<Branch>,
    /// Have an agent split the goal into subtasks first: for you to review, or to run at once
    #[arg(long, value_name = "THEN", value_parser = OneOf(Drafting::ALL, Drafting::as_str))]
    draft: Option<Drafting>,
    /// A label for the run, beside the plan's
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(Text, Text)>,
    /// Make the failures that the base has already part of the job
    #[arg(long)]
    fix_failing: bool,
    /// Print the run and return at once
    #[arg(long)]
    detach: bool,
    /// Check the plan and the configuration, and submit nothing
    #[arg(long)]
    dry_run: bool,
}

impl Submit {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (mut plan, name) = match (&self.plan, self.goal) {
            (Some(file), _) => (read_plan(file)?, file.display().to_string()),
            (None, Some(goal)) => (Plan { goal: goal.into(), ..Plan::default() }, "-m".to_owned()),
            (None, None) => return Err(misuse(format!("there is nothing to run; {HOW}"))),
        };
        plan.draft = self.draft.or(plan.draft);
        plan.labels.extend(self.label);
        plan.target = self.target.or(plan.target);
        let project = Project::find(self.repo.as_deref().or(plan.repo.as_ref().map(|repo| repo.as_str()))).await?;
        let mut plan = ready(&project, plan, &name).await?;
        if self.fix_failing {
            // A table in the plan would replace the one that only the worker can read.
            let cure = "--fix-failing: there is no reconvene.toml here; set `fix_failing = true` in [steering] instead";
            if plan.steering.is_none() && project.working_tree.is_none() {
                return Err(misuse(cure));
            }
            plan.steering.get_or_insert_default().fix_failing = true;
        }
        if self.dry_run {
            plan.repo = Some(project.address.to_string().parse().map_err(misuse)?);
            return context.print(&plan, || outline(&plan));
        }
        if let Some(folder) = project.working_tree.as_ref().filter(|_| !context.json && !self.detach)
            && git(folder, &["diff", "--quiet", "HEAD", "--", ":!reconvene.toml"], b"").await.is_err()
        {
            output::note("The agents start from the last commit, without your uncommitted changes.");
        }

        let api = context.api().await?;
        let mut view = submit(&api, &plan).await?;
        if !self.detach {
            let id = view.summary.id;
            output::note(format!("Run {id}. Ctrl-C leaves it going; `reconvene wait {}` picks it up.", id.short()));
            view = live::watch(context, &api, view, 0).await?;
        }
        context.print(&view, || format!("{}{}", if self.detach { "" } else { "\n" }, show::run(&view)))
    }
}

fn read_plan(file: &Path) -> Result<Plan> {
    project::read(file).map_err(|error| {
        if !file.exists() || file.is_dir() || file.ends_with(CONFIG_FILE) {
            misuse(format!("{error}; {HOW}"))
        } else if !has_a_goal(file) {
            misuse(format!(
                "{error}\nTo have a plan drafted from it: reconvene plan --from {} -o plan.toml",
                file.display()
            ))
        } else {
            error
        }
    })
}

/// Whether it is meant as a plan, and is not some other document.
fn has_a_goal(file: &Path) -> bool {
    static GOAL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)^\W*goal\s*=|"goal"\s*:"#).expect("a valid pattern"));
    let mut start = Vec::new();
    let read = std::fs::File::open(file).and_then(|it| it.take(limits::MESSAGE_BYTES as u64).read_to_end(&mut start));
    read.is_err() || GOAL.is_match(&String::from_utf8_lossy(&start))
}

/// The plan as a message: checked, and with its repository, target, author and configuration.
pub(crate) async fn ready(project: &Project, plan: Plan, name: &str) -> Result<Plan> {
    let plan = project.complete(plan, name)?;
    let (target, config) = (project.target(plan.target.clone()).await?, plan.config_over(Config::default()));
    // A run keeps its base commit, so no retry would mend this. A gate's script may be the agents' to write.
    if let Some(target) = &target {
        for command in config.agents.iter().filter_map(|agent| agent.command.as_ref()).chain(&config.workspace.setup) {
            project.check_script(command, &format!("refs/heads/{target}"), &config).await.map_err(misuse)?;
        }
    }
    let author = match plan.author.clone() {
        Some(author) => Some(author),
        None => project.author().await,
    };
    Ok(Plan { target, author, repo: Some(project.address.clone()), ..plan })
}

pub(crate) async fn submit(api: &Api, plan: &Plan) -> Result<RunView> {
    api.post("runs", plan).await
}

fn outline(plan: &Plan) -> String {
    let Config { agents, gates, .. } = plan.config_over(Config::default());
    let subtasks = plan.subtasks.iter().map(|subtask| {
        let after =
            if subtask.depends_on.is_empty() { String::new() } else { format!("after {}", list(&subtask.depends_on)) };
        [subtask.id.to_string(), subtask.title.as_ref().unwrap_or(&subtask.prompt).headline(72), after]
    });
    let named = |names: String, is_settled: bool| match (names.is_empty(), is_settled) {
        (true, true) => "none".to_owned(),
        (true, false) => "as reconvene.toml in the base commit says".to_owned(),
        (false, _) => names,
    };
    let facts = [
        ["target".to_owned(), plan.target.as_ref().map_or("the current branch".to_owned(), Branch::to_string)],
        ["agents".to_owned(), named(list(agents.iter().map(|agent| &agent.name)), plan.agents.is_some())],
        ["gates".to_owned(), named(list(gates.iter().map(|gate| &gate.name)), plan.gates.is_some())],
    ];
    let size = if plan.draft.is_some() {
        "its subtasks to be drafted".to_owned()
    } else {
        count(plan.subtasks.len(), "subtask")
    };
    format!(
        "The plan is valid, with {size}. Nothing was submitted.\n{}\n\n{}",
        table("  ", subtasks),
        table("  ", facts)
    )
}
