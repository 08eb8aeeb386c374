//! Untracked files: which are a turn's work, which `.gitignore` leaves out, and which were there before it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::status::{FileTime, Paths, Stamp, list, survey, without_slash};
use crate::git::Slot;
use crate::git::objects::tree::as_path;
use crate::git::program::Git;
use crate::home::{private_dir, remove};

const EXCLUDES: &str = "git/info/exclude";

/// What was in a workspace, beside the checked-out files, before the job's own program started.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Planted {
    /// Untracked. A folder ends in a slash.
    pub paths: BTreeSet<Vec<u8>>,
    /// Tracked files that `setup` changed, as it left them. They are sorted.
    pub edits: Vec<(Vec<u8>, Option<Stamp>)>,
    /// The user's own files that `copy` brought, by their size.
    pub originals: HashMap<u64, Vec<PathBuf>>,
    /// What has changed later than this is the job's doing.
    pub until: FileTime,
}

#[derive(Default)]
pub(crate) struct Sorted {
    /// What `git add` would take.
    pub files: Paths,
    /// A folder stands for all that is in it.
    pub ignored: Paths,
    pub left_out: Paths,
}

impl Slot {
    /// Goes down a level at a time, so that an ignored folder is never read. A nested `.git`, as project generators
    /// make, is passed over, and the files beside it count.
    pub(crate) fn sort_strays(&self, mut level: Paths, is_left_out: impl Fn(&[u8]) -> bool) -> Result<Sorted> {
        let mut sorted = Sorted::default();
        while !level.is_empty() {
            level.retain(|path| !is_git(path));
            sorted.left_out.extend(level.extract_if(.., |path| is_left_out(path)));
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
        let has_excludes = self.folder.join(EXCLUDES).exists();
        if !paths.iter().any(|path| has_excludes || as_path(path).ancestors().skip(1).any(has_rules)) {
            return Ok(HashSet::new());
        }
        // With `./`, a name that starts with a colon is not read as a pattern.
        let input: Vec<u8> = paths.iter().flat_map(|path| [b"./", without_slash(path), b"\0"].concat()).collect();
        let arguments = ["--git-dir=../git", "check-ignore", "--no-index", "--stdin", "-z"];
        let asked = Git::new(&self.files(), &arguments).or_status(1).output(&input);
        let answer = tokio::runtime::Handle::current().block_on(asked)?;
        Ok(answer.split(|&byte| byte == 0).filter_map(|path| Some(path.strip_prefix(b"./")?.to_vec())).collect())
    }

    /// Ignore rules beside those of `.gitignore`.
    pub(crate) fn set_excludes(&self, rules: &[u8]) -> Result<()> {
        let is_rule = |line: &[u8]| !line.trim_ascii().is_empty() && !line.starts_with(b"#");
        if !rules.split(|&byte| byte == b'\n').any(is_rule) {
            return Ok(remove(&self.folder.join(EXCLUDES))?);
        }
        private_dir(self.folder.join("git/info"))?;
        Ok(std::fs::write(self.folder.join(EXCLUDES), rules)?)
    }

    /// Notes what `setup` and `copy` have done, so that it is never committed, whatever becomes of `.gitignore`.
    pub fn note_planted(&mut self) -> Result<()> {
        let found = survey(&self.files(), &self.repository()?.index()?)?;
        let Sorted { files, ignored, .. } = self.sort_strays(found.strays, |path| self.is_kept_by_name(path))?;
        self.planted.paths.extend(files.into_iter().chain(ignored));
        let touched = found.changed.into_iter().chain(found.missing);
        self.planted.edits = touched.map(|path| (path.clone(), self.stamp(&path))).collect();
        self.planted.edits.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        self.wait_for_clock()
    }

    pub(crate) fn is_as_setup_left_it(&self, path: &[u8]) -> bool {
        let edits = &self.planted.edits;
        edits.binary_search_by(|(edited, _)| edited[..].cmp(path)).is_ok_and(|place| edits[place].1 == self.stamp(path))
    }

    /// For an untracked file. Moving its folder leaves its own times alone, so they decide only where something was planted.
    pub(crate) fn was_written_by_the_job(&self, path: &[u8]) -> bool {
        let mut places = memchr::memchr_iter(b'/', path).map(|slash| &path[..=slash]).chain([path]);
        let may_be_planted = places.any(|place| self.planted.paths.contains(place) || self.is_kept_by_name(place));
        !may_be_planted || self.stamp(path).is_some_and(|stamp| stamp.changed > self.planted.until)
    }

    pub(crate) fn stamp(&self, path: &[u8]) -> Option<Stamp> {
        self.files().join(as_path(path)).symlink_metadata().ok().as_ref().map(Stamp::of)
    }

    pub(crate) fn is_kept_by_name(&self, path: &[u8]) -> bool {
        self.keep.iter().any(|name| as_path(path) == Path::new(name.as_str()))
    }
}

pub(super) fn is_git(path: &[u8]) -> bool {
    as_path(path).file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
}
