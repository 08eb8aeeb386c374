//! Putting the base's protected files back into a tree.

use std::collections::BTreeMap;

use anyhow::Result;
use git2::Repository;
use serde_json::{Map, Value};

use crate::git::objects::tree::{Edits, Entry, difference, edit};
use crate::run::{Protection, RepoPath, Span, TreeId};

/// The span's tree, with each protected file as the span's base has it.
pub fn put_back(repository: &Repository, span: Span, protected: &BTreeMap<&RepoPath, Protection>) -> Result<TreeId> {
    let mut edits = Edits::new();
    for change in difference(repository, span)?.files {
        let (Some(old), Some(protection)) = (change.old, protected.get(&RepoPath::from_bytes(&change.path))) else {
            continue;
        };
        let entry = match (protection, change.new) {
            (Protection::Scripts, Some(new)) => with_old_scripts(repository, old, new)?,
            _ => old,
        };
        edits.insert(change.path, Some(entry));
    }
    Ok(edit(repository, span.tree.into(), &edits)?.into())
}

/// A `package.json` that cannot be read goes back whole.
fn with_old_scripts(repository: &Repository, old: Entry, new: Entry) -> Result<Entry> {
    let read = |entry: Entry| {
        serde_json::from_slice::<Map<String, Value>>(repository.find_blob(entry.oid).ok()?.content()).ok()
    };
    let (Some(mut before), Some(mut package)) = (read(old), read(new)) else { return Ok(old) };
    if before.get("scripts") == package.get("scripts") {
        return Ok(new);
    }
    package.insert("scripts".into(), before.remove("scripts").unwrap_or_else(|| Map::new().into()));
    Ok(Entry { oid: repository.blob(&serde_json::to_vec_pretty(&package)?)?, ..new })
}
