//! The `merge` role follows the open pull requests. It asks the forge, so it needs no address of its own.

mod sighting;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reconvene::forge::{ForgeError, Project, Request, RequestState};
use reconvene::git::RepoCache;
use reconvene::plan::{Branch, RepoAddress, RepoId};
use reconvene::run::view::Waiting;
use reconvene::run::{CommitId, Input, Phase, RequestNews, Run, RunId};
use reconvene::store::Followed;
use reconvene::support::text::Text;

use self::sighting::Look;
use crate::host::worker::{Worker, target};

const LONGEST_REST: Duration = Duration::from_secs(600);

/// What this worker last saw of one request.
struct Watch {
    repo: RepoAddress,
    target: Branch,
    number: u32,
    /// The run's version and the request's entry in the list. None until it has been read.
    state: Option<(i64, Request)>,
    tip: Option<CommitId>,
    changed_at: Instant,
    read_at: Instant,
}

impl Watch {
    /// A check's result, or a second change within a second, does not show in the list. So a request is read again
    /// even if it looks the same, though less and less often.
    fn is_due(&self) -> bool {
        self.read_at.elapsed() >= (self.changed_at.elapsed() / 4).min(LONGEST_REST)
    }
}

struct Follower<'a> {
    worker: &'a Worker,
    watches: HashMap<RunId, Watch>,
}

pub async fn for_ever(worker: Arc<Worker>) {
    let mut follower = Follower { worker: &worker, watches: HashMap::new() };
    loop {
        tokio::time::sleep(worker.settings.forge_poll() / 4).await;
        if let Err(error) = follower.sweep().await {
            tracing::warn!("pull requests will be looked at again: {error:#}");
        }
    }
}

impl Follower<'_> {
    async fn sweep(&mut self) -> Result<()> {
        let (worker, mut earlier) = (self.worker, std::mem::take(&mut self.watches));
        let mut followed = worker.pool.store.followed_runs().await?;
        for &Followed { run, .. } in &followed {
            let watch = match earlier.remove(&run) {
                Some(watch) => Some(watch),
                None => worker.pool.store.find(run, new_watch).await?,
            };
            self.watches.extend(watch.map(|watch| (run, watch)));
        }
        followed.retain(|it| self.watches.get(&it.run).is_some_and(|watch| worker.serves(&watch.repo)));
        for runs in followed.chunk_by(|one, other| one.repo == other.repo) {
            let Some((first, watch)) = runs.first().and_then(|it| Some((it, self.watches.get(&it.run)?))) else {
                continue;
            };
            // Another worker's forge may have it.
            let Ok((project, remote)) = worker.forge.project(&watch.repo).await else { continue };
            self.poll_if_due(&first.repo, (&project, remote), runs).await?;
        }
        Ok(())
    }

    async fn poll_if_due(
        &mut self,
        repo: &RepoId,
        forge: (&Project<'_>, RepoAddress),
        runs: &[Followed],
    ) -> Result<()> {
        let (store, period) = (&self.worker.pool.store, self.worker.settings.forge_poll());
        if !store.take_poll(repo, period).await? {
            return Ok(());
        }
        let trouble = self.poll(forge, runs).await.err().map(|error| match error.downcast() {
            Ok(ForgeError::Unavailable { reason, until }) => Waiting { reason, until },
            Ok(ForgeError::Refused { reason }) => Waiting { reason, until: None },
            Err(error) => Waiting { reason: Text::from(&error).shortened(2_000), until: None },
        });
        store.end_poll(repo, trouble.as_ref()).await
    }

    /// One request's trouble keeps no other from being followed.
    async fn poll(&mut self, (project, remote): (&Project<'_>, RepoAddress), runs: &[Followed]) -> Result<()> {
        let open: HashMap<_, _> = project.open_requests().await?.into_iter().map(|it| (it.number, it)).collect();
        let (mut tips, mut result) = (HashMap::new(), Ok(()));
        for followed in runs {
            let Some(watch) = self.watches.get_mut(&followed.run) else { continue };
            let number = watch.number;
            let follow = async {
                let Some(listed) = open.get(&number) else {
                    return end(self.worker, project, followed.run, number).await;
                };
                let cache = RepoCache::open(&self.worker.home, &watch.repo).await?.through(remote.clone());
                let tip = match tips.get(&watch.target) {
                    Some(&tip) => tip,
                    None => cache.fetch_branch(watch.target.as_str()).await?,
                };
                tips.insert(watch.target.clone(), tip);
                look_again(self.worker, (project, &cache), (followed, listed, tip), watch).await
            };
            result = result.and(follow.await.with_context(|| format!("pull request {number}")));
        }
        result
    }
}

fn new_watch(run: &Run) -> Option<Watch> {
    let (repo, target, now) = (run.repo.clone(), target(run).ok()?.clone(), Instant::now());
    let number = run.state.pull_request.as_ref()?.number;
    Some(Watch { repo, target, number, state: None, tip: None, changed_at: now, read_at: now })
}

async fn end(worker: &Worker, project: &Project<'_>, run: RunId, number: u32) -> Result<()> {
    let news = match project.request(number).await?.state {
        RequestState::Merged { commit } => RequestNews::Merged(commit),
        RequestState::Closed => RequestNews::Closed,
        RequestState::Open => return Ok(()),
    };
    worker.pool.tell(run, Input::PullRequest(news)).await.map(drop)
}

/// A target that has moved is a matter for git alone, and costs no request to the forge.
async fn look_again(
    worker: &Worker,
    (project, cache): (&Project<'_>, &RepoCache),
    (followed, listed, tip): (&Followed, &Request, CommitId),
    watch: &mut Watch,
) -> Result<()> {
    let state = Some((followed.version, listed.clone()));
    if watch.state != state {
        watch.changed_at = Instant::now();
    }
    let asks_the_forge = watch.state != state || watch.is_due();
    if asks_the_forge || watch.tip != Some(tip) {
        let waiting = |run: &Run| (run.state.phase == Phase::InPullRequest).then(|| Arc::new(run.clone()));
        if let Some(run) = worker.pool.store.read(followed.run, waiting).await?.flatten() {
            let (sighting, refusal) =
                Look { worker, project, cache, run, tip }.take(listed.head, asks_the_forge).await?;
            worker.pool.tell(followed.run, Input::PullRequest(RequestNews::Open(sighting))).await?;
            refusal.map_or(Ok(()), Err)?;
        }
    }
    (watch.state, watch.tip) = (state, Some(tip));
    if asks_the_forge {
        watch.read_at = Instant::now();
    }
    Ok(())
}
