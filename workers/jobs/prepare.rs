//! A run's first job: resolve the base commit, and settle the configuration that is frozen into the run.

use anyhow::{Context, Result, anyhow, ensure};
use reconvene::git::{RepoCache, read_file, tree_of};
use reconvene::plan::{self, CONFIG_FILE, Config, Format};
use reconvene::pool::{Claim, Report};
use reconvene::run::{Claimed, Outcome, Preparation, Prepared, SenderKind};
use reconvene::support::text::list;

use crate::host::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim, preparation: &Claimed<Preparation>) -> Result<Report> {
    let (run, plan) = (&claim.run, claim.run.plan());
    let cache = RepoCache::open(&worker.home, &run.repo).await?;
    let target = match &plan.target {
        Some(target) => target.clone(),
        None => cache.current_branch().await?,
    };
    let cure = "If `repo` or `target` is misnamed, decline this run and submit another.";
    let base = cache.fetch_branch(target.as_str()).await.map_err(|error| anyhow!("{error:#}\n{cure}"))?;

    // Whoever submits chooses the agents, so what they may read of the checkout is not theirs to choose.
    let is_owners = run.submitter.kind == SenderKind::StackToken;
    let asked = plan.workspace.iter().flat_map(|workspace| &workspace.copy);
    let needs_leave: Vec<_> = asked.filter(|_| !is_owners && run.repo.local_path().is_some()).collect();

    let mut file = Config::default();
    if !(plan.tables_left_out().is_empty() && needs_leave.is_empty())
        && let Some(bytes) = cache.with(move |store| read_file(store, tree_of(store, base)?, CONFIG_FILE)).await?
    {
        file = plan::parse(&bytes, Format::Toml).with_context(|| format!("{CONFIG_FILE} on {target} is invalid"))?;
    }
    let unlisted: Vec<_> =
        needs_leave.iter().filter(|path| !file.workspace.copy.iter().any(|it| it.is(path))).collect();
    ensure!(
        unlisted.is_empty(),
        "workspace.copy: {CONFIG_FILE} on {target} does not list {}. Only the private stack's own token may copy \
         other files from the checkout. Commit the `copy` line there, and retry.",
        list(unlisted)
    );
    let config = plan.config_over(file);
    plan.validate_with(&config).with_context(|| format!("the plan does not fit {CONFIG_FILE} on {target}"))?;
    Ok(Outcome::Prepared(preparation.clone(), Prepared { base, target, config: config.into() }).into())
}
