//! Reading from the user's repository, and the only writes that are ever made to it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use git2::Repository;
use sha2::{Digest, Sha256};

use super::program::Git;
use super::{Checkout, RepoCache, contains, git};
use crate::home::remove;
use crate::plan::{Branch, RepoAddress};
use crate::run::CommitId;
use crate::support::retry::Delays;

/// A ref for each commit that a run was built on, named by its hash.
pub(super) const PINS: &str = "refs/bases";

const FETCH: [&str; 6] =
    ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc"];

/// How long a lock in the user's checkout is waited out. Editors and prompts take them all the time.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the base commit {base} is gone from the repository, whose target is now at {tip}")]
pub struct BaseGone {
    pub base: CommitId,
    pub tip: CommitId,
}

impl RepoCache {
    /// Runs git in the store, signed in to `source`. The arguments name it as it is shown, without its password.
    pub(super) async fn git(&self, source: &RepoAddress, arguments: &[&str]) -> Result<String> {
        Git::signed_in(&self.store(), source, &[&["--git-dir=."], arguments].concat()).text(b"").await
    }

    /// Only under the lock `fetch`, so any lock of git's own is one that a killed fetch left.
    async fn fetch(&self, source: &RepoAddress, from: &str, to: &str, also: Option<&str>) -> Result<()> {
        ["shallow", "packed-refs", to]
            .iter()
            .try_for_each(|name| remove(&self.store().join(format!("{name}.lock"))))?;
        let (address, refspec) = (source.to_string(), format!("+{from}:{to}"));
        match self
            .git(
                source,
                &[&FETCH[..], &["--update-shallow", "--prune", "--", &address, &refspec], also.as_slice()].concat(),
            )
            .await
        {
            // Git goes on to call that corruption.
            Err(error) if error.to_string().contains("promisor remote") => {
                bail!(
                    "it is a partial clone, and lacks files of its history; use a full clone, or its remote's address"
                )
            }
            fetched => fetched.map(drop),
        }
    }

    /// The branch that the repository's `HEAD` names.
    pub async fn current_branch(&self) -> Result<Branch> {
        let address = &self.address;
        let listing = self.git(address, &["ls-remote", "--symref", "--", &address.to_string(), "HEAD"]).await;
        let listing = listing.with_context(|| {
            format!("cannot read the repository {address}; check its address and the worker's access")
        })?;
        match listing.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD")) {
            Some(name) => Ok(name.parse()?),
            None if listing.is_empty() => {
                bail!("{address} has no commit on its current branch; make one, or set `target`")
            }
            None => bail!("{address} is not on a branch; set `target` in the plan"),
        }
    }

    /// Fetches the branch and returns its tip.
    pub async fn fetch_branch(&self, branch: &str) -> Result<CommitId> {
        let _fetching = self.lock("fetch").await?;
        self.fetch_tip(branch).await
    }

    async fn fetch_tip(&self, branch: &str) -> Result<CommitId> {
        // By hash, because the branches `a` and `a/b` may each have existed at some time.
        let tip = format!("refs/tips/{}", hex::encode(&Sha256::digest(branch)[..10]));
        // Tags are packed after each fetch, so whatever is loose was left by one that was killed.
        let loose_tags = self.store().join("refs/tags");
        remove(&loose_tags)?;
        let fetched =
            self.fetch(&self.address, &format!("refs/heads/{branch}"), &tip, Some("+refs/tags/*:refs/tags/*")).await;
        fetched.with_context(|| format!("cannot fetch the branch {branch} from {}", self.address))?;
        if loose_tags.exists() {
            remove(&self.store().join("packed-refs.new"))?;
            self.git(&self.address, &["pack-refs"]).await?;
        }
        self.with(move |repository| {
            let commit = repository.refname_to_id(&tip)?;
            repository.reference(&pin(commit.into()), commit, true, "")?;
            Ok(commit.into())
        })
        .await
    }

    /// Makes sure that the store holds all of `commit`, which was once the tip of `target`.
    pub async fn ensure_commit(&self, commit: CommitId, target: &Branch) -> Result<()> {
        if self.is_pinned(commit) {
            return Ok(());
        }
        let fetching = self.lock("fetch").await?;
        let tip = if self.is_pinned(commit) { None } else { self.fetch_tip(target.as_str()).await.ok() };
        if let Some(tip) = tip {
            // That the object is there is not enough: a run's pack holds its base commit without that one's history.
            let pin_it = move |store: &Repository| {
                if contains(store, tip, commit) {
                    store.reference(&pin(commit), commit.into(), true, "")?;
                }
                Ok(())
            };
            self.with(pin_it).await?;
        }
        drop(fetching);
        match (self.fetch_by_hash(&self.address, commit).await, tip) {
            (Err(_), Some(tip)) => Err(BaseGone { base: commit, tip }.into()),
            (fetched, _) => {
                fetched.with_context(|| format!("cannot fetch the base commit {commit} from {}", self.address))
            }
        }
    }

    pub(super) async fn fetch_by_hash(&self, source: &RepoAddress, commit: CommitId) -> Result<()> {
        if !self.is_pinned(commit) {
            let _fetching = self.lock("fetch").await?;
            if !self.is_pinned(commit) {
                self.fetch(source, &commit.to_string(), &pin(commit), None).await?;
            }
        }
        Ok(())
    }

    /// The pin, not the object: during a rival's fetch a commit can be there before its files are.
    fn is_pinned(&self, commit: CommitId) -> bool {
        self.store().join(pin(commit)).exists()
    }

    /// The user's own commit that a workspace is built on: its `HEAD`, or the parent of the one that stands in there.
    pub(super) async fn base_of(&self, Checkout { head, .. }: Checkout) -> Result<CommitId> {
        if self.is_pinned(head) {
            return Ok(head);
        }
        self.with(move |store| Ok(store.find_commit(head.into())?.parent_id(0)?.into())).await
    }

    /// Moves the branch from `tip` to `commit`, a descendant. Where it is checked out, its files move with it.
    pub async fn fast_forward(&self, branch: &Branch, tip: CommitId, commit: CommitId) -> Result<()> {
        let (started, mut delays) =
            (Instant::now(), Delays::new(Duration::from_millis(50), Duration::from_millis(500)));
        // Git quotes the lock's path, in whichever language it speaks.
        let is_locked = |said: String| said.contains("index.lock") || said.contains(".lock'");
        loop {
            match self.fast_forward_once(branch, tip, commit).await {
                Err(error) if is_locked(format!("{error:#}")) && started.elapsed() < LOCK_PATIENCE => {
                    delays.wait().await
                }
                moved => return moved,
            }
        }
    }

    async fn fast_forward_once(&self, branch: &Branch, tip: CommitId, commit: CommitId) -> Result<()> {
        let Some(checkout) = self.checkout_of(branch).await? else {
            // A plain push would also go through if the branch had just been moved back, and undo that.
            return self.push(branch.as_str(), commit, Some(tip)).await;
        };
        ensure!(
            checkout.is_dir(),
            "{branch} is checked out in {}, which is gone; run `git worktree prune`, and retry",
            checkout.display()
        );
        let (commit, store) = (commit.to_string(), self.store().display().to_string());
        git(&checkout, &[&["-c", "protocol.version=2"], &FETCH[..], &["--", &store, &commit]].concat(), b"").await?;
        // Hooks can live in the tree, where an agent may just have changed them.
        let merge = [
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "maintenance.auto=false",
            "merge",
            "--no-squash",
            "--quiet",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            &commit,
        ];
        git(&checkout, &merge, b"")
            .await
            .with_context(|| format!("cannot update the checkout in {}", checkout.display()))?;
        Ok(())
    }

    /// With `replacing`, the push may drop that commit, and no other, from the branch.
    pub async fn push(&self, branch: &str, commit: CommitId, replacing: Option<CommitId>) -> Result<()> {
        let lease = replacing.map(|old| format!("--force-with-lease=refs/heads/{branch}:{old}"));
        let refspec = format!("{commit}:refs/heads/{branch}");
        let options = ["push", "--quiet", "--no-verify", "--no-follow-tags", "--no-recurse-submodules"];
        let address = self.address.to_string();
        let arguments = [&options[..], lease.as_deref().as_slice(), &["--", &address, &refspec]].concat();
        match self.git(&self.address, &arguments).await {
            // Git does not translate these words. Its own advice is to switch the safeguard off.
            Err(error) if error.to_string().contains("branch is currently checked out") => Err(error.context(format!(
                "the branch {branch} is in use in {address}; finish any rebase or bisect there, or switch to another \
                 branch, and retry"
            ))),
            pushed => pushed.map(drop),
        }
    }

    async fn checkout_of(&self, branch: &Branch) -> Result<Option<PathBuf>> {
        let Some(folder) = self.address.local_path().filter(|folder| folder.is_dir()) else { return Ok(None) };
        let listing = git(folder, &["worktree", "list", "--porcelain"], b"").await?;
        let wanted = format!("branch refs/heads/{branch}");
        let entry = listing.split("\n\n").find(|entry| entry.lines().any(|line| line == wanted));
        Ok(entry
            .and_then(|entry| entry.lines().next()?.strip_prefix("worktree "))
            .map(|path| Path::new(path).to_owned()))
    }
}

fn pin(commit: CommitId) -> String {
    format!("{PINS}/{commit}")
}
