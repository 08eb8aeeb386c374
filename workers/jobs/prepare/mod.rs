//! A run's first job: resolve the base commit, and settle the configuration that is frozen into the run.

mod notices;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use reconvene::git::{LocalRepo, RepoCache, blocking, read_file, tree_of};
use reconvene::plan::{self, Branch, CONFIG_FILE, Config, Format};
use reconvene::pool::{Claim, Report};
use reconvene::run::{Claimed, CommitId, Outcome, Preparation, Prepared, SenderKind};
use reconvene::support::text::list;

use self::notices::{behind, untracked};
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

    // Nor is where they may send it, unless the submitter could approve the work anyway.
    let may_approve = is_owners || run.submitter.kind == SenderKind::ReviewToken;
    let hosts: Vec<_> = plan.network.iter().flat_map(|network| &network.hosts).filter(|_| !may_approve).collect();

    let left_out = plan.tables_left_out();
    let can_do_without = left_out.iter().all(|&table| table == "network") && needs_leave.is_empty() && hosts.is_empty();
    let file = match config_at(&cache, base, &target).await {
        Err(_) if can_do_without => Config::default(),
        file => file?,
    };
    let unlisted: Vec<_> = hosts.iter().filter(|host| !file.network.hosts.contains(host)).collect();
    ensure!(
        unlisted.is_empty(),
        "network.hosts: {CONFIG_FILE} on {target} does not list {}. Only a token with the scope `review` may add \
         other hosts. Commit the `hosts` line there, and retry.",
        list(unlisted)
    );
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
    let (config, notices, branch) = (Arc::new(config), claim.notices.clone(), target.clone());
    let (address, copied) = (run.repo.clone(), config.workspace.copy.clone());
    let look = move || {
        let Some(local) = LocalRepo::open(&address) else { return Ok(None) };
        behind(&local, &branch)
            .into_iter()
            .chain(untracked(&local, base, &plan, &copied))
            .for_each(|it| notices.add(it));
        Ok(local.git_dir().map(|folder| folder.display().to_string().into()))
    };
    let git_dir = blocking(look).await?;
    Ok(Outcome::Prepared(preparation.clone(), Prepared { base, target, config, git_dir }).into())
}

/// The `reconvene.toml` of a commit on the target, if it has one.
pub async fn config_at(cache: &RepoCache, commit: CommitId, target: &Branch) -> Result<Config> {
    let bytes = cache.with(move |store| read_file(store, tree_of(store, commit)?, CONFIG_FILE)).await?;
    let config = bytes.map(|bytes| plan::parse(&bytes, Format::Toml)).transpose();
    Ok(config.with_context(|| format!("{CONFIG_FILE} on {target} is invalid"))?.unwrap_or_default())
}
