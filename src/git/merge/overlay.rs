//! The quick way to merge: changes that touch nothing in common are laid over the tree.

use anyhow::Result;
use git2::{Repository, Tree};

use crate::git::objects::tree::{Change, Difference, Edits, Entry, difference, edit, entry_at, has_any_below, parent};
use crate::run::{Span, TreeId};

/// A tree with edits that are not written yet, so that a thousand disjoint layers cost one write.
pub(crate) struct Overlay<'a> {
    repository: &'a Repository,
    tree: Tree<'a>,
    edits: Edits,
}

impl<'a> Overlay<'a> {
    pub fn new(repository: &'a Repository, tree: TreeId) -> Result<Self> {
        Ok(Self { repository, tree: repository.find_tree(tree.into())?, edits: Edits::new() })
    }

    fn get(&self, path: &[u8]) -> Option<Entry> {
        self.edits.get(path).copied().unwrap_or_else(|| entry_at(&self.tree, path))
    }

    /// Takes the change if every file and folder that it touches is here as it was there. Otherwise it needs a real merge.
    pub fn take_if_untouched(&mut self, span: Span) -> Result<bool> {
        let Difference { files, gone_folders, .. } = difference(self.repository, span)?;
        let base = self.repository.find_tree(span.base.into())?;
        if !gone_folders.is_empty() {
            self.write()?;
        }
        let has_lost_its_folder = |change: &Change| {
            let holds = |tree, folder| entry_at(tree, folder).is_some_and(Entry::is_folder);
            parent(&change.path).is_some_and(|folder| holds(&base, folder) && !holds(&self.tree, folder))
        };
        let is_untouched = gone_folders.iter().all(|(path, held)| self.get(path).is_some_and(|now| now.oid == *held))
            && files.iter().all(|it| self.get(&it.path) == it.old && self.has_room_for(it) && !has_lost_its_folder(it));
        if is_untouched {
            let removes = files.iter().any(|change| change.new.is_none());
            self.edits.extend(files.into_iter().map(|change| (change.path, change.new)));
            // So that `tree` never has a folder that the edits have emptied.
            if removes {
                self.write()?;
            }
        }
        Ok(is_untouched)
    }

    /// A new file needs no file in the place of a folder above it, and no new folder in its own place.
    fn has_room_for(&self, change: &Change) -> bool {
        let path = &change.path;
        change.old.is_some()
            || memchr::memchr_iter(b'/', path).all(|slash| self.get(&path[..slash]).is_none_or(Entry::is_folder))
                && !has_any_below(&self.edits, path)
    }

    pub fn write(&mut self) -> Result<TreeId> {
        if !self.edits.is_empty() {
            let written = edit(self.repository, self.tree.id(), &std::mem::take(&mut self.edits))?;
            self.tree = self.repository.find_tree(written)?;
        }
        Ok(self.tree.id().into())
    }
}
