//! Whether what `setup` made for an earlier job is still there, and still right.

use std::fs;

use anyhow::Result;
use globset::GlobSet;
use serde::{Deserialize, Serialize};

use super::status::{Paths, without_slash};
use crate::git::Slot;
use crate::git::objects::tree::as_path;
use crate::home::remove;

#[derive(Serialize, Deserialize)]
struct Mark {
    recipe: String,
    made: Paths,
}

impl Slot {
    /// The recipe to pass to `record_setup` once `command` has run, or None if it need not run.
    pub fn setup_needed(&self, command: &str, inputs: &GlobSet) -> Result<Option<String>> {
        let index = self.repository()?.index()?;
        let picked = index.iter().filter(|entry| inputs.is_match(as_path(&entry.path)));
        let picked: String = picked.map(|entry| format!("{} {}\n", entry.id, entry.path.escape_ascii())).collect();
        let (recipe, file) = (format!("{command}\n{:?}\n{picked}", self.keep), self.folder.join("setup"));

        let earlier = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice::<Mark>(&bytes).ok());
        let is_whole = |mark: &Mark| mark.made.iter().all(|path| self.stamp(without_slash(path)).is_some());
        // A job that edited a manifest may have installed from it too.
        let is_disturbed = self.rewritten.iter().any(|path| inputs.is_match(as_path(path)));
        if !is_disturbed && earlier.is_some_and(|mark| mark.recipe == recipe && is_whole(&mark)) {
            return Ok(None);
        }
        self.forget_setup()?;
        Ok(Some(recipe))
    }

    pub(super) fn forget_setup(&self) -> Result<()> {
        Ok(remove(&self.folder.join("setup"))?)
    }

    /// Comes after `note_planted`. Edits to tracked files never last, so a setup that makes any runs every time.
    pub fn record_setup(&self, recipe: String) -> Result<()> {
        if !self.keep.is_empty() && self.planted.edits.is_empty() {
            let named = self.keep.iter().map(|name| name.as_str().as_bytes().to_vec());
            let made =
                named.filter(|path| self.stamp(path).is_some()).chain(self.planted.paths.iter().cloned()).collect();
            fs::write(self.folder.join("setup"), serde_json::to_vec(&Mark { recipe, made })?)?;
        }
        Ok(())
    }
}
