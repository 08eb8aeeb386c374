//! What all of this process's jobs share.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet};
use reconvene::git::{BaseGone, RepoCache};
use reconvene::home::Home;
use reconvene::plan::RepoAddress;
use reconvene::pool::Pool;
use reconvene::run::{CommitId, HostId, Run};
use reconvene::sandbox::Sandbox;
use reconvene::settings::{WorkerRole, WorkerSettings};
use reconvene::support::recent::Recent;
use tokio::sync::Mutex;

use super::disk::Disk;
use super::forge::ForgeAccess;

pub struct Worker {
    pub pool: Arc<Pool>,
    pub home: Home,
    pub disk: Disk,
    pub host: HostId,
    pub sandbox: Sandbox,
    pub settings: WorkerSettings,
    /// Jobs that hold the same key take turns.
    pub turns: Recent<Vec<u8>, Mutex<()>>,
    pub forge: ForgeAccess,
    /// How people reach the web role, if this worker knows.
    pub web_url: Option<String>,
    allowed: GlobSet,
}

impl Worker {
    pub async fn new(pool: Arc<Pool>, home: Home, settings: WorkerSettings, stack_url: Option<String>) -> Result<Self> {
        let holds_stack = stack_url.is_some();
        let (forge, web_url) = (ForgeAccess::new(&settings, holds_stack)?, settings.public_url.clone().or(stack_url));
        let globs = settings.allow_repo.clone().unwrap_or_else(|| Vec::from_iter(holds_stack.then(|| "*".to_owned())));
        let glob = |text: &String| {
            Glob::new(text.trim_end_matches('/')).with_context(|| format!("--allow-repo {text:?} is not a glob"))
        };
        let allowed = GlobSet::new(globs.iter().map(glob).collect::<Result<Vec<_>>>()?)?;
        let sandbox = settings.confinement.sandbox(&home)?;

        let runs_programs = settings.has(WorkerRole::Turn) || settings.has(WorkerRole::Gate);
        if runs_programs && let Err(error) = sandbox.check().await {
            tracing::error!("no agent or gate will run: {error:#}");
        }
        if globs.is_empty() && (runs_programs || settings.has(WorkerRole::Assemble) || settings.has(WorkerRole::Merge))
        {
            tracing::warn!("this worker serves no repository; name some with --allow-repo");
        }
        let (host, disk, turns) = (home.host_id()?, Disk::new(home.clone()), Recent::new(256));
        Ok(Self { pool, host, disk, home, sandbox, settings, turns, forge, web_url, allowed })
    }

    /// Globs see the address without its credentials, so `https://host*` is not met by `https://host@elsewhere`.
    pub fn serves(&self, repo: &RepoAddress) -> bool {
        self.allowed.is_match(repo.to_string()) || repo.local_path().is_some_and(|path| self.allowed.is_match(path))
    }

    /// Whether the store has lost objects that it was given: the repository's, or the run's.
    pub async fn lacks_objects(&self, run: &Run) -> Result<bool> {
        if RepoCache::is_damaged(&self.home, &run.repo).await {
            return Ok(true);
        }
        let (cache, store) = (RepoCache::open(&self.home, &run.repo).await?, &self.pool.store);
        let (mut checked, imported) = (0, cache.imported(run));
        while checked < imported {
            let mut packs = store.patiently(|| store.packs(run.id, checked)).await?;
            packs.retain(|&(version, _)| version <= imported);
            checked = packs.last().map_or(imported, |&(version, _)| version);
            if cache.import(run, packs).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The repository's object store, holding the commit `base`.
    pub async fn base_objects(&self, run: &Run, base: CommitId) -> Result<RepoCache> {
        let cache = RepoCache::open(&self.home, &run.repo).await?;
        cache.ensure_commit(base, target(run)?).await?;
        Ok(cache)
    }

    /// The same, holding all of the run's work too.
    pub async fn objects(&self, run: &Run, base: CommitId) -> Result<RepoCache> {
        self.with_work(run, self.base_objects(run, base).await?).await
    }

    /// For reading and carrying work, which outlives its base. If that is gone, this gives the target's tip as well.
    pub async fn remains(&self, run: &Run, base: CommitId) -> Result<(RepoCache, Option<CommitId>)> {
        let cache = RepoCache::open(&self.home, &run.repo).await?;
        let tip = match cache.ensure_commit(base, target(run)?).await {
            Ok(()) => None,
            Err(error) => Some(error.downcast::<BaseGone>()?.tip),
        };
        Ok((self.with_work(run, cache).await?, tip))
    }

    async fn with_work(&self, run: &Run, cache: RepoCache) -> Result<RepoCache> {
        let roots = run.subtasks.values().filter_map(|subtask| Some(subtask.work.as_ref()?.root));
        for earlier in roots.chain(run.rounds.values().map(|round| round.base)).collect::<BTreeSet<_>>() {
            // After a forced push an earlier base may be gone, which matters only to a job that reads from it.
            let _ = cache.ensure_commit(earlier, target(run)?).await;
        }
        let store = &self.pool.store;
        loop {
            let imported = cache.imported(run);
            let packs = store.patiently(|| store.packs(run.id, imported)).await?;
            if packs.is_empty() {
                return Ok(cache);
            }
            cache.import(run, packs).await?;
        }
    }
}

pub fn target(run: &Run) -> Result<&reconvene::plan::Branch> {
    run.state.target.as_ref().context("the run has no target yet")
}
