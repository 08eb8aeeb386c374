//! Which of a workspace's files are a turn's work.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use git2::{Index, Repository, Tree};

use super::staged::Staged;
use super::status::{Paths, Survey, survey, without_slash};
use super::untracked::Sorted;
use crate::git::objects::tree::{Entry, SUBMODULE, as_path, entry_at};
use crate::git::{CommitRules, Slot};
use crate::plan::InnerPath;
use crate::run::RepoPath;

/// The paths to save and to delete, before any is refused.
pub(super) struct Chosen {
    pub present: Paths,
    pub gone: Paths,
    pub modes: HashMap<Vec<u8>, i32>,
    pub left_out: Vec<RepoPath>,
}

impl Slot {
    pub(super) fn choose(
        &self,
        repository: &Repository,
        index: &Index,
        start: &Tree,
        rules: &CommitRules,
    ) -> Result<Chosen> {
        let found = survey(&self.files(), index)?;
        let head = repository.find_commit(self.checkout.head.into())?.tree()?;
        let Staged { mut added, mut untracked, mut modes, overlooked } = self.staged(index, &head, &found)?;
        let Survey { mut changed, mut missing, strays } = found;
        changed.retain(|path| !self.is_as_setup_left_it(path));
        // `git add -A` also stages a `chmod` of setup's.
        modes.retain(|path, _| !self.is_as_setup_left_it(path));
        missing.retain(|path| !self.is_as_setup_left_it(path) && !overlooked.contains(path));
        let mut passed_over: Paths = changed.extract_if(.., |path| overlooked.contains(path)).collect();

        let is_tracked_folder = |path: &str| entry_at(start, path.as_bytes()).is_some_and(Entry::is_folder);
        let never: Vec<_> = rules.never.iter().map(InnerPath::as_str).filter(|it| !is_tracked_folder(it)).collect();
        let is_left_out = |path: &[u8]| {
            self.planted.paths.contains(path)
                || self.is_kept_by_name(path)
                || never.iter().any(|never| as_path(path).starts_with(never))
                || submodule_of(start, without_slash(path)).is_some()
        };
        let Sorted { files, ignored, left_out } = self.sort_strays(strays, is_left_out)?;

        // For these two the index decides only where a rule ignores the file. Otherwise `git add -A` takes it anyway.
        let new: HashSet<_> = files.iter().collect();
        added.retain(|path| !new.contains(path) && !is_left_out(path) && self.was_written_by_the_job(path));
        untracked.retain(|path| submodule_of(start, path).is_none());
        let (forced, untracked) = (self.ignored(&added)?, self.ignored(&untracked)?);
        changed.retain(|path| !untracked.contains(path));

        let mut present = [changed, files, forced.into_iter().collect()].concat();
        passed_over.extend(self.drop_what_was_brought(&mut present, index).into_iter().chain(ignored).chain(left_out));
        let mut left_out = self.worth_a_notice(passed_over, &present.iter().cloned().collect());
        // An earlier turn's forced add does not outlive a `git reset`.
        let unstaged = untracked.iter().filter(|path| entry_at(&head, path).is_none());
        left_out.extend(unstaged.map(|path| RepoPath::from_bytes(path)));
        Ok(Chosen { present, gone: missing.into_iter().chain(untracked).collect(), modes, left_out })
    }
}

/// The outermost one that holds the path.
pub(super) fn submodule_of(tree: &Tree, path: &[u8]) -> Option<Vec<u8>> {
    let mut above = memchr::memchr_iter(b'/', path).map(|slash| &path[..slash]);
    above.find(|folder| entry_at(tree, folder).is_some_and(|it| it.mode == SUBMODULE)).map(<[u8]>::to_vec)
}
