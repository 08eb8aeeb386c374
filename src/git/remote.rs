//! Reading from the user's repository, and the only writes that are ever made to it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use sha2::{Digest, Sha256};

use super::{RepoCache, git};
use crate::plan::Branch;
use crate::run::Oid;

const FETCH: [&str; 6] =
    ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc"];

impl RepoCache {
    async fn git(&self, arguments: &[&str]) -> Result<String> {
        let arguments = [&["--git-dir=."], arguments].concat();
        git(&self.store(), &arguments, b"").await.map_err(|error| anyhow!(self.address.scrub(&format!("{error:#}"))))
    }

    async fn fetch(&self, refspec: &str) -> Result<()> {
        self.git(&[&FETCH[..], &["--update-shallow", "--", self.address.as_str(), refspec]].concat()).await.map(drop)
    }

    /// The branch that the repository's `HEAD` names.
    pub async fn current_branch(&self) -> Result<Branch> {
        let address = &self.address;
        let listing = self.git(&["ls-remote", "--symref", "--", address.as_str(), "HEAD"]).await;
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
    pub async fn fetch_branch(&self, branch: &str) -> Result<Oid> {
        let _fetching = self.lock("fetch").await?;
        self.fetch_tip(branch).await
    }

    async fn fetch_tip(&self, branch: &str) -> Result<Oid> {
        // By hash, because the branches `a` and `a/b` may each have existed at some time.
        let tip = format!("refs/tips/{}", hex::encode(&Sha256::digest(branch)[..10]));
        let fetched = self.fetch(&format!("+refs/heads/{branch}:{tip}")).await;
        fetched.with_context(|| format!("cannot fetch the branch {branch} from {}", self.address))?;
        self.with(move |repository| {
            let commit = repository.refname_to_id(&tip)?;
            repository.reference(&pin(commit.into()), commit, true, "")?;
            Ok(commit.into())
        })
        .await
    }

    /// Makes sure that the store holds all of `commit`, which was once the tip of `target`.
    pub async fn ensure_commit(&self, commit: Oid, target: &Branch) -> Result<()> {
        // The pin, not the object: during a rival's fetch a commit can be there before its files are.
        let is_pinned = || self.store().join(pin(commit)).exists();
        if is_pinned() {
            return Ok(());
        }
        let _fetching = self.lock("fetch").await?;
        if !is_pinned() {
            let fetched = self.fetch_tip(target.as_str()).await;
            let pin_it = move |repository: &git2::Repository| {
                Ok(repository.reference(&pin(commit), commit.into(), true, "").map(drop)?)
            };
            if fetched.is_err() || self.with(pin_it).await.is_err() {
                let by_hash = self.fetch(&format!("+{commit}:{}", pin(commit))).await;
                by_hash.with_context(|| format!("cannot fetch the base commit {commit} from {}", self.address))?;
            }
        }
        Ok(())
    }

    /// Moves the branch to `commit` by fast-forward only. Where it is checked out, its files move with it.
    pub async fn fast_forward(&self, branch: &Branch, commit: Oid) -> Result<()> {
        let Some(checkout) = self.checkout_of(branch).await? else {
            return self.push(branch.as_str(), commit, None).await;
        };
        let (commit, store) = (commit.to_string(), self.store().display().to_string());
        git(&checkout, &[&["-c", "protocol.version=2"], &FETCH[..], &["--", &store, &commit]].concat(), b"").await?;
        // Hooks can live in the tree, where an agent may just have changed them.
        let merge = [
            "-c",
            "core.hooksPath=/dev/null",
            "merge",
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
    pub async fn push(&self, branch: &str, commit: Oid, replacing: Option<Oid>) -> Result<()> {
        let lease = replacing.map(|old| format!("--force-with-lease=refs/heads/{branch}:{old}"));
        let refspec = format!("{commit}:refs/heads/{branch}");
        let options = ["push", "--quiet", "--no-verify", "--no-follow-tags", "--no-recurse-submodules"];
        self.git(&[&options[..], lease.as_deref().as_slice(), &["--", self.address.as_str(), &refspec]].concat())
            .await
            .map(drop)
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

fn pin(commit: Oid) -> String {
    format!("refs/bases/{commit}")
}
