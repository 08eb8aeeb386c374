//! The `.git` that a job sees. It borrows the store's objects, and shares no index, stash, refs or settings.
//!
//! It looks like a CI checkout of a branch: the target is at the base, here and on `origin`, and the tags are there.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Index;

use crate::git::Slot;
use crate::git::history::commits::OWN_EMAIL;
use crate::git::objects::tree::as_path;
use crate::plan::Branch;
use crate::run::CommitId;

/// Inside the sandbox the files seem to have another owner, which git would take for a change but for `checkStat`.
const CONFIG: &str = "[core]\nrepositoryformatversion = 0\nfilemode = true\ncheckStat = minimal\n[gc]\nauto = 0\n\
    [submodule]\nactive = .\n[filter \"lfs\"]\nclean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\n";

/// The repository is its own `origin`, so that `git fetch origin main` works, and finds the base.
const ORIGIN: &str = "[remote \"origin\"]\nurl = .\nfetch = +refs/heads/*:refs/remotes/origin/*\n";

/// A file in it, which a repository that the job has made anew lacks.
pub(super) const MARK: &str = "reconvene";

impl Slot {
    pub(crate) fn make_job_repositories(&self, target: &Branch, base: CommitId, excludes: &[u8]) -> Result<()> {
        let own = if target.as_str().split('/').next() == Some("work") { "reconvene-work" } else { "work" };
        let git = self.make_git_folder(&self.files(), &format!("ref: refs/heads/{own}"))?;
        let refs = [
            (format!("heads/{own}"), self.checkout.head.to_string()),
            (format!("heads/{target}"), base.to_string()),
            (format!("remotes/origin/{target}"), base.to_string()),
            ("remotes/origin/HEAD".to_owned(), format!("ref: refs/remotes/origin/{target}")),
        ];
        for (name, value) in refs {
            let file = git.join("refs").join(name);
            fs::create_dir_all(file.parent().unwrap_or(&git))?;
            fs::write(file, value + "\n")?;
        }
        fs::write(git.join(MARK), "")?;
        fs::create_dir(git.join("info"))?;
        fs::write(git.join("info/exclude"), excludes)?;
        self.set_excludes(excludes)?;
        if self.cache.tags().exists() {
            fs::copy(self.cache.tags(), git.join("packed-refs"))?;
        }
        File::options().append(true).open(git.join("config"))?.write_all(ORIGIN.as_bytes())?;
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
        fs::write(git.join("config"), format!("{CONFIG}[user]\nname = Reconvene\nemail = {OWN_EMAIL}\n"))?;
        if shallow.exists() {
            fs::copy(shallow, git.join("shallow"))?;
        }
        Ok(git)
    }
}
