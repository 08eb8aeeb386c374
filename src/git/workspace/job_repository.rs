//! The `.git` that a job sees. It borrows the store's objects, and shares no index, stash, refs or settings.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Index;

use crate::git::Slot;
use crate::git::objects::history::COMMITTER_EMAIL;
use crate::git::objects::tree::as_path;

/// Inside the sandbox the files seem to have another owner, which git would take for a change but for `checkStat`.
const CONFIG: &str = "[core]\nrepositoryformatversion = 0\nfilemode = true\ncheckStat = minimal\n[gc]\nauto = 0\n\
    [submodule]\nactive = .\n[filter \"lfs\"]\nclean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\n";

impl Slot {
    pub(crate) fn make_job_repositories(&self) -> Result<()> {
        let git = self.make_git_folder(&self.files(), "ref: refs/heads/work")?;
        fs::write(git.join("refs/heads/work"), format!("{}\n", self.checkout.head))?;
        fs::copy(self.folder.join("git/index"), git.join("index"))?;
        if self.submodules.is_empty() {
            return Ok(());
        }
        // The worker's index holds the submodules' files as if they were the repository's own.
        let repository = self.repository()?;
        let write_index = |git: &Path, tree: &git2::Tree| -> Result<()> {
            let mut index = Index::open(&git.join("index"))?;
            index.read_tree(tree)?;
            Ok(index.write()?)
        };
        write_index(&git, &repository.find_tree(self.checkout.tree.into())?)?;
        self.submodules.iter().try_for_each(|submodule| {
            let folder = self.files().join(as_path(&submodule.path));
            let git = self.make_git_folder(&folder, &submodule.commit.to_string())?;
            write_index(&git, &repository.find_commit(submodule.commit.into())?.tree()?)
        })
    }

    fn make_git_folder(&self, folder: &Path, head: &str) -> Result<PathBuf> {
        let (git, shallow) = (folder.join(".git"), self.cache.store().join("shallow"));
        ["objects/info", "refs/heads", "hooks"].iter().try_for_each(|name| fs::create_dir_all(git.join(name)))?;
        fs::write(git.join("objects/info/alternates"), self.cache.objects().as_os_str().as_bytes())?;
        fs::write(git.join("HEAD"), format!("{head}\n"))?;
        fs::write(git.join("config"), format!("{CONFIG}[user]\nname = Reconvene\nemail = {COMMITTER_EMAIL}\n"))?;
        if shallow.exists() {
            fs::copy(shallow, git.join("shallow"))?;
        }
        Ok(git)
    }
}
