//! Submodules. Their commits are fetched into the repository's own store, and their files checked out with its own.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::git::objects::tree::{Edits, Entry, FOLDER, SUBMODULE, as_path, edit, entry_at, read_file, tree_of};
use crate::git::{Checkout, RepoCache, git};
use crate::plan::RepoAddress;
use crate::run::{CommitId, TreeId};

/// Whether the worker may fetch from an address with its credentials.
pub type MayRead<'a> = &'a (dyn Fn(&RepoAddress) -> bool + Sync);

#[derive(Clone)]
pub(crate) struct Submodule {
    /// From the workspace's top.
    pub path: Vec<u8>,
    pub commit: CommitId,
    pub source: RepoAddress,
}

impl RepoCache {
    /// Their addresses are read from the base commit, so an agent cannot have the worker fetch what it names.
    pub(crate) async fn fetch_submodules(&self, checkout: Checkout, may_read: MayRead<'_>) -> Result<Vec<Submodule>> {
        let top = Submodule { path: Vec::new(), commit: self.base_of(checkout).await?, source: self.address.clone() };
        let (mut found, mut ahead) = (Vec::new(), VecDeque::from([(top, checkout.tree)]));
        while let Some((outer, tree)) = ahead.pop_front() {
            let settings = self.settings_in(outer.commit, ".gitmodules").await?;
            let named = settings.iter().filter_map(|(key, path)| Some((key.strip_suffix(".path")?, path)));
            for (name, path) in named {
                let setting = |key: &str| settings.get(&format!("{name}.{key}")).map(String::as_str);
                let Some(url) = setting("url").filter(|_| setting("update") != Some("none")) else { continue };
                let inner = path.trim_end_matches('/').as_bytes().to_vec();
                let path = [&outer.path[..], if outer.path.is_empty() { b"" } else { b"/" }, &inner].concat();
                let fetch = async {
                    let entry = self.with(move |store| Ok(entry_at(&store.find_tree(tree.into())?, &inner))).await?;
                    let Some(Entry { oid, mode: SUBMODULE }) = entry else { return Ok(None) };
                    let (commit, source) = (oid.into(), self.source(&outer.source, &path, url, may_read).await?);
                    self.fetch_by_hash(&source, commit).await?;
                    let tree = self.with(move |store| tree_of(store, commit)).await?;
                    anyhow::Ok(Some((Submodule { path: path.clone(), commit, source }, tree)))
                };
                let fetched =
                    fetch.await.with_context(|| format!("cannot fetch the submodule {}", path.escape_ascii()));
                ahead.extend(fetched?);
            }
            found.extend(Some(outer).filter(|outer| !outer.path.is_empty()));
        }
        Ok(found)
    }

    /// The user's own copy, if their checkout has one: it needs no network, and has what they have not pushed.
    async fn source(&self, outer: &RepoAddress, path: &[u8], url: &str, may_read: MayRead<'_>) -> Result<RepoAddress> {
        let checkout = self.address.local_path().and_then(|folder| folder.canonicalize().ok());
        let copy = checkout.map(|folder| folder.join(as_path(path)));
        let is_real = |copy: &&Path| copy.join(".git").exists() && copy.canonicalize().is_ok_and(|real| real == *copy);
        if let Some(copy) = copy.as_deref().filter(is_real).and_then(Path::to_str) {
            return Ok(copy.parse()?);
        }
        let source: RepoAddress = if url.starts_with("./") || url.starts_with("../") {
            let origin = match outer.local_path() {
                Some(folder) => git(folder, &["config", "remote.origin.url"], b"").await.ok(),
                None => None,
            };
            resolve(origin.as_deref().unwrap_or(outer.as_str()), url).parse()?
        } else {
            url.parse()?
        };
        let is_from_afar = outer.local_path().is_none() && source.local_path().is_some();
        ensure!(!is_from_afar, "{source} is a folder on the worker, which a remote repository may not name");
        ensure!(may_read(&source), "this worker does not serve {source}; add it to --allow-repo");
        Ok(source)
    }

    /// A file in git's settings format at the top of `commit`, by key. Empty if there is none.
    pub(crate) async fn settings_in(&self, commit: CommitId, name: &'static str) -> Result<BTreeMap<String, String>> {
        let file = self.with(move |store| read_file(store, tree_of(store, commit)?, name)).await?;
        let Some(file) = file else { return Ok(BTreeMap::new()) };
        let listing = git(&self.store(), &["config", "--no-includes", "--file=-", "--null", "--list"], &file).await;
        let listing = listing.with_context(|| format!("{name} is invalid"))?;
        let pairs = listing.split('\0').filter_map(|pair| pair.split_once('\n'));
        Ok(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }
}

/// A relative address, read as git does: each `../` takes off one part.
fn resolve(base: &str, mut relative: &str) -> String {
    let (mut base, mut joint) = (base.trim_end_matches('/'), "/");
    loop {
        if let Some(rest) = relative.strip_prefix("./") {
            relative = rest;
        } else if let Some((rest, cut)) = relative.strip_prefix("../").zip(base.rfind('/').or(base.rfind(':'))) {
            (relative, joint, base) = (rest, &base[cut..=cut], &base[..cut]);
        } else {
            return format!("{base}{joint}{relative}");
        }
    }
}

/// The tree with each submodule's files in the place of its commit.
pub(crate) fn graft(repository: &git2::Repository, tree: TreeId, submodules: &[Submodule]) -> Result<git2::Oid> {
    submodules.iter().try_fold(tree.into(), |tree, submodule| {
        let files = Entry { oid: tree_of(repository, submodule.commit)?.into(), mode: FOLDER };
        edit(repository, tree, &Edits::from([(submodule.path.clone(), Some(files))]))
    })
}
