//! A run's first job: resolve the base commit, and settle the configuration that is frozen into the run.

use anyhow::{Context, Result, anyhow};
use reconvene::git::{RepoCache, read_file, tree_of};
use reconvene::plan::{self, CONFIG_FILE, Config, Format};
use reconvene::pool::{Claim, Report};
use reconvene::run::Outcome;

use crate::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim) -> Result<Report> {
    let (run, plan) = (&claim.run, &claim.run.plan);
    let cache = RepoCache::open(&worker.home, &run.repo).await?;
    let target = match &plan.target {
        Some(target) => target.clone(),
        None => cache.current_branch().await?,
    };
    let cure = "If `repo` or `target` is misnamed, decline this run and submit another.";
    let base = cache.fetch_branch(target.as_str()).await.map_err(|error| anyhow!("{error:#}\n{cure}"))?;

    let mut file = Config::default();
    if !plan.tables_left_out().is_empty()
        && let Some(bytes) = cache.with(move |store| read_file(store, tree_of(store, base)?, CONFIG_FILE)).await?
    {
        file = plan::parse(&bytes, Format::Toml).with_context(|| format!("{CONFIG_FILE} on {target} is invalid"))?;
    }
    let config = plan.config_over(file);
    plan.validate_with(&config).with_context(|| format!("the plan does not fit {CONFIG_FILE} on {target}"))?;
    Ok(Outcome::Prepared { base, target, config: config.into() }.into())
}
