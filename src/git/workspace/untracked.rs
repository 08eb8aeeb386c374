//! Untracked files: which are a turn's work, which `.gitignore` leaves out, and which were there before it.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::status::{Paths, Stamp, list, survey, without_slash};
use crate::git::Slot;
use crate::git::objects::tree::as_path;
use crate::git::program::Git;

#[derive(Default)]
pub(crate) struct Sorted {
    /// What `git add` would take.
    pub files: Paths,
    /// A folder stands for all that is in it.
    pub ignored: Paths,
}

impl Slot {
    /// Goes down a level at a time, so that an ignored folder is never read. A nested `.git`, as project generators
    /// make, is passed over, and the files beside it count.
    pub(crate) fn sort_strays(&self, mut level: Paths, is_left_out: impl Fn(&[u8]) -> bool) -> Result<Sorted> {
        let is_git = |path: &[u8]| as_path(path).file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"));
        let mut sorted = Sorted::default();
        while !level.is_empty() {
            level.retain(|path| !is_git(path) && !is_left_out(path));
            let ignored = self.ignored(&level)?;
            for path in std::mem::take(&mut level) {
                if ignored.contains(without_slash(&path)) {
                    sorted.ignored.push(path);
                } else if path.ends_with(b"/") {
                    level.extend(list(&self.files(), &path)?.into_iter().map(|(path, _)| path));
                } else {
                    sorted.files.push(path);
                }
            }
        }
        Ok(sorted)
    }

    /// By git itself: libgit2 drops a `!name` that undoes a rule from a folder above, and that file would be lost.
    pub(crate) fn ignored(&self, paths: &[Vec<u8>]) -> Result<HashSet<Vec<u8>>> {
        let has_rules = |folder: &Path| self.files().join(folder).join(".gitignore").symlink_metadata().is_ok();
        if !paths.iter().any(|path| as_path(path).ancestors().skip(1).any(has_rules)) {
            return Ok(HashSet::new());
        }
        // With `./`, a name that starts with a colon is not read as a pattern.
        let input: Vec<u8> = paths.iter().flat_map(|path| [b"./", without_slash(path), b"\0"].concat()).collect();
        let arguments = ["--git-dir=../git", "check-ignore", "--no-index", "--stdin", "-z"];
        let asked = Git::new(&self.files(), &arguments).or_status(1).output(&input);
        let answer = tokio::runtime::Handle::current().block_on(asked)?;
        Ok(answer.split(|&byte| byte == 0).filter_map(|path| Some(path.strip_prefix(b"./")?.to_vec())).collect())
    }

    /// Notes what `setup` and `copy` have done, so that it is never committed, whatever becomes of `.gitignore`.
    pub fn note_planted(&mut self) -> Result<()> {
        let found = survey(&self.files(), &self.repository()?.index()?)?;
        let Sorted { files, ignored } = self.sort_strays(found.strays, |path| self.is_kept_by_name(path))?;
        self.planted.extend(files.into_iter().chain(ignored));
        let touched = found.changed.into_iter().chain(found.missing);
        self.planted_edits = touched.map(|path| (path.clone(), self.stamp(&path))).collect();
        self.wait_for_clock()
    }

    pub(crate) fn stamp(&self, path: &[u8]) -> Option<Stamp> {
        self.files().join(as_path(path)).symlink_metadata().ok().as_ref().map(Stamp::of)
    }

    pub(crate) fn is_kept_by_name(&self, path: &[u8]) -> bool {
        self.keep.iter().any(|name| as_path(path) == Path::new(name.as_str()))
    }
}
