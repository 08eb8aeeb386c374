//! The `merge` role: the only one that writes to the user's repository.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use git2::Repository;
use reconvene::git::{COMMITTER_EMAIL, Carried, RepoCache, carry, pack_spans, round_commits, tree_of};
use reconvene::plan::Deliver;
use reconvene::pool::{Claim, Report};
use reconvene::run::{Approval, Claimed, CommitId, Input, MergeResult, Outcome, Round, Span};
use reconvene::sandbox::{Deadlines, Exit, Process, Stream};
use reconvene::support::output::Excerpt;
use reconvene::support::text::Text;

use crate::host::worker::{Worker, target};

const PULL_REQUEST_DEADLINE: Duration = Duration::from_secs(300);

pub async fn run(worker: &Worker, claim: &Claim, approval: &Claimed<Approval>) -> Result<Report> {
    let cache = worker.objects(&claim.run, approval.base).await?;
    let (run, Approval { round, base, tree, .. }) = (Arc::clone(&claim.run), Approval::clone(approval));
    let commit = cache.with(move |store| round_commits(store, &run, &run.rounds[round], base, tree)).await?;
    let (result, pack) = match approval.deliver {
        Deliver::Merge => land(worker, claim, &cache, approval, commit).await?,
        Deliver::Branch => {
            cache.push_large(base, tree).await?;
            push_branch(&cache, &claim.run.id.integration_branch(), commit).await?;
            (
                MergeResult::Delivered { commit, pull_request_url: open_pull_request(worker, claim, commit).await? },
                Vec::new(),
            )
        }
    };
    Ok(Report { pack, ..Outcome::Merge(approval.clone(), result).into() })
}

/// With the pack of a carried tree.
type Merged = (MergeResult, Vec<u8>);

/// The target is looked at before the push and again after a refusal, which may be a rival's commit or a lost answer.
async fn land(
    worker: &Worker,
    claim: &Claim,
    cache: &RepoCache,
    approval: &Approval,
    commit: CommitId,
) -> Result<Merged> {
    let (run, target) = (&claim.run, target(&claim.run)?);
    let delivered = |commit| Ok((MergeResult::Delivered { commit, pull_request_url: None }, Vec::new()));
    let (mut candidates, mut refusal) = (approval.candidates.clone(), None);
    loop {
        let (tip, recorded) = (cache.fetch_branch(target.as_str()).await?, candidates.clone());
        if let Some(landed) =
            cache.with(move |store| Ok(recorded.into_iter().find(|&it| contains(store, tip, it)))).await?
        {
            return delivered(landed);
        }
        if tip != approval.base {
            let round = run.rounds[approval.round].clone();
            return cache.with(move |store| carry_onto(store, &round, tip)).await;
        }
        if let Some(refusal) = refusal {
            return Err(refusal);
        }
        if commit == tip {
            return delivered(tip);
        }
        let is_recorded = worker.pool.tell(run.id, Input::Candidate { attempt: claim.attempt, commit }).await?;
        ensure!(is_recorded, "another worker has taken the delivery over");
        candidates.push(commit);
        cache.push_large(tip, approval.tree).await?;
        match cache.fast_forward(target, tip, commit).await {
            Ok(()) => return delivered(commit),
            Err(error) => refusal = Some(error),
        }
    }
}

fn contains(store: &Repository, tip: CommitId, commit: CommitId) -> bool {
    tip == commit || store.graph_descendant_of(tip.into(), commit.into()).unwrap_or(false)
}

fn carry_onto(store: &Repository, round: &Round, tip: CommitId) -> Result<Merged> {
    let (onto, approved) = (tree_of(store, tip)?, Span { base: tree_of(store, round.base)?, tree: round.tree });
    let Carried { tree, clashes } = carry(store, onto, approved)?;
    if !clashes.is_empty() {
        return Ok((
            MergeResult::Conflicted { tip, paths: clashes.into_iter().map(|clash| clash.path).collect() },
            Vec::new(),
        ));
    }
    let pack = pack_spans(store, &[Span { base: onto, tree }], &[])?;
    Ok((MergeResult::Carried { tip, tree }, pack))
}

/// The branch may hold an earlier round, which is replaced. What a person has committed to it never is.
async fn push_branch(cache: &RepoCache, branch: &str, commit: CommitId) -> Result<()> {
    match cache.fetch_branch(branch).await.ok() {
        Some(tip) if tip == commit => Ok(()),
        Some(tip) => {
            let is_ours = move |store: &Repository| {
                Ok(store.find_commit(tip.into())?.committer().email_bytes() == COMMITTER_EMAIL.as_bytes())
            };
            if cache.with(is_ours).await? {
                return cache.push(branch, commit, Some(tip)).await;
            }
            let cure = || format!("{branch} has a person's commits; rename it with `git branch -m`, and retry");
            cache.push(branch, commit, None).await.with_context(cure)
        }
        None => cache.push(branch, commit, None).await,
    }
}

/// The operator's own command, so it runs unconfined and with the worker's credentials.
async fn open_pull_request(worker: &Worker, claim: &Claim, commit: CommitId) -> Result<Option<Text>> {
    let Some(script) = &worker.settings.pull_request_command else { return Ok(None) };
    let mut view = claim.run.view();
    view.summary.merged_commit = Some(commit);
    let (folder, mut command) = (worker.home.scratch()?, tokio::process::Command::new("sh"));
    command.args(["-c", script]).current_dir(claim.run.repo.local_path().unwrap_or(folder.path()));
    command.env_remove("RECONVENE_DATABASE_URL").env_remove("RECONVENE_AMQP_URL");

    let (mut printed, mut complaints) = (Excerpt::new(0, 4_000), Excerpt::new(0, 4_000));
    let hear = |stream, bytes: &[u8]| if stream == Stream::Out { printed.push(bytes) } else { complaints.push(bytes) };
    let (input, deadlines) = (serde_json::to_vec(&view)?, Deadlines::within(PULL_REQUEST_DEADLINE));
    let how = match Process::spawn(command, false)?.run(&input, deadlines, &claim.stop, hear).await? {
        Exit::Status(0) => return Ok(printed.text().lines().last().map(|url| url.trim().into())),
        Exit::Status(status) => format!("exited with status {status}"),
        Exit::TimedOut | Exit::FellSilent | Exit::Stopped | Exit::MetLimit(_) => "did not finish".to_owned(),
    };
    bail!("the branch is pushed, but the pull-request command {how}\n{}\n{}", complaints.text(), printed.text())
}
