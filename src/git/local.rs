//! What only a repository on this machine can say: its own ignore rules, its worktrees and its remotes.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{BranchType, Repository};

use super::objects::tree::entry_at;
use crate::plan::{Branch, RepoAddress};
use crate::run::CommitId;

pub struct LocalRepo(Repository);

impl LocalRepo {
    pub fn open(address: &RepoAddress) -> Option<Self> {
        Repository::open(address.local_path()?).ok().map(Self)
    }

    /// The same for all its linked worktrees.
    pub fn git_dir(&self) -> Option<PathBuf> {
        self.0.commondir().canonicalize().ok()
    }

    /// None if it is bare.
    pub fn working_tree(&self) -> Option<&Path> {
        self.0.workdir()
    }

    /// The ignore rules that hold in the checkout beside `.gitignore`: the user's, and then its `info/exclude`.
    pub(crate) fn excludes(&self) -> Vec<u8> {
        let settings = std::env::var_os("XDG_CONFIG_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
        let usual = settings.or_else(|| Some(std::env::home_dir()?.join(".config"))).map(|it| it.join("git/ignore"));
        let users = self.0.config().and_then(|config| config.get_path("core.excludesFile")).ok().or(usual);
        let files = users.into_iter().chain([self.0.commondir().join("info/exclude")]);
        let texts = files.filter_map(|file| fs::read(self.working_tree()?.join(file)).ok());
        texts.flat_map(|text| [text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text), b"\n"].concat()).collect()
    }

    /// Its `info/attributes`, if it has one.
    pub(crate) fn attributes_file(address: &RepoAddress) -> Option<PathBuf> {
        Some(Self::open(address)?.0.commondir().join("info/attributes")).filter(|file| file.exists())
    }

    /// The branch that `branch` tracks, and how many commits only that has, as of the last fetch.
    pub fn behind(&self, branch: &Branch) -> Option<(String, usize)> {
        let local = self.0.find_branch(branch.as_str(), BranchType::Local).ok()?;
        let upstream = local.upstream().ok()?;
        let (_, behind) = self.0.graph_ahead_behind(local.get().target()?, upstream.get().target()?).ok()?;
        (behind > 0).then(|| (String::from_utf8_lossy(upstream.get().shorthand_bytes()).into_owned(), behind))
    }

    /// Where a person would push to: `origin`, or else the first.
    pub fn remote(&self) -> Option<String> {
        let remotes = self.0.remotes().ok()?;
        let name = remotes.iter_bytes().min_by_key(|name| *name != b"origin")?;
        Some(String::from_utf8_lossy(name).into_owned())
    }

    /// That remote's address.
    pub fn remote_address(&self) -> Option<RepoAddress> {
        str::from_utf8(self.0.find_remote(&self.remote()?).ok()?.url_bytes()).ok()?.parse().ok()
    }

    /// Those of the paths that are in the checkout, and not in the commit.
    pub fn uncommitted<'a>(&self, commit: CommitId, paths: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        let tree = self.0.find_commit(commit.into()).and_then(|commit| commit.tree()).ok();
        let Some((top, tree)) = self.working_tree().zip(tree) else { return Vec::new() };
        // What lies below a link or in a submodule is not the commit's own, but a workspace has it.
        let is_absent = |path: &str| {
            let mut above = path.match_indices('/').filter_map(|(slash, _)| entry_at(&tree, &path.as_bytes()[..slash]));
            entry_at(&tree, path.as_bytes()).is_none() && above.all(|entry| entry.is_folder())
        };
        paths.filter(|path| top.join(path).symlink_metadata().is_ok() && is_absent(path)).collect()
    }
}
