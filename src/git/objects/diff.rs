//! A change, as a patch.

use anyhow::Result;
use git2::{Delta, Diff, DiffOptions, Index, Patch, Repository};

use super::tree::difference;
use crate::git::RepoCache;
use crate::git::program::Git;
use crate::run::{Span, TreeId};

/// The change, with renames found. libgit2 is given only the files that differ, since it would walk both trees whole.
pub fn compare<'a>(repository: &'a Repository, span: Span, options: &mut DiffOptions) -> Result<Diff<'a>> {
    let (mut old, mut new) = (Index::new()?, Index::new()?);
    for change in difference(repository, span)?.files {
        change.old.map(|entry| old.add(&entry.listed(&change.path))).transpose()?;
        change.new.map(|entry| new.add(&entry.listed(&change.path))).transpose()?;
    }
    let mut diff = repository.diff_index_to_index(&old, &new, Some(options))?;
    diff.find_similar(None)?;
    Ok(diff)
}

/// The change as a patch.
pub fn diff(repository: &Repository, span: Span) -> Result<Vec<u8>> {
    let diff = compare(repository, span, &mut DiffOptions::new())?;
    // Where a file becomes a link, libgit2 has the addition first, and `git apply` needs the deletion first.
    let mut deltas: Vec<_> = diff.deltas().enumerate().collect();
    deltas.sort_by_key(|(_, delta)| (delta.new_file().path_bytes(), delta.status() != Delta::Deleted));
    let mut text = Vec::new();
    for (index, _) in deltas {
        if let Some(mut patch) = Patch::from_diff(&diff, index)? {
            text.extend_from_slice(&patch.to_buf()?);
        }
    }
    Ok(text)
}

impl RepoCache {
    /// By git itself, which reads every patch that it writes.
    pub async fn apply(&self, onto: TreeId, patch: &[u8]) -> Result<TreeId> {
        let folder = tempfile::tempdir_in(&self.folder)?;
        let git = |arguments: &[&str]| {
            let git = Git::new(&self.store(), &[&["--git-dir=."], arguments].concat());
            git.strictly().env("GIT_INDEX_FILE", folder.path().join("index"))
        };
        git(&["read-tree", &onto.to_string()]).text(b"").await?;
        git(&["apply", "--cached", "--whitespace=nowarn"]).text(patch).await?;
        Ok(git(&["write-tree"]).text(b"").await?.parse::<git2::Oid>()?.into())
    }
}
