//! What a tree's `.gitattributes` say, with no checkout.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use git2::{AttrCheckFlags, AttrValue, Index, Repository, Tree};

use super::tree::{Change, as_path, difference, entry_at};
use crate::run::{RepoPath, Span};
use crate::support::text::list;

/// Runs `work` while libgit2 goes by the tree's attributes for the changed paths. `repository` is bare.
pub(crate) fn with_attributes<T>(
    repository: &Repository,
    tree: &Tree,
    changes: &[Change],
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    repository.set_index(&mut rules(tree, changes)?)?;
    let result = work();
    repository.set_index(&mut Index::new()?)?;
    result
}

fn rules(tree: &Tree, changes: &[Change]) -> Result<Index> {
    let above = changes.iter().flat_map(|it| memchr::memchr_iter(b'/', &it.path).map(|slash| &it.path[..=slash]));
    let mut index = Index::new()?;
    for folder in above.chain([&b""[..]]).collect::<BTreeSet<_>>() {
        let path = [folder, b".gitattributes"].concat();
        if let Some(entry) = entry_at(tree, &path).filter(|entry| entry.is_regular_file()) {
            index.add(&entry.listed(&path))?;
        }
    }
    Ok(index)
}

/// The files with new contents that git would first have put through a filter, such as git-crypt's, by the filter's name.
///
/// The rules of both trees count, so removing one does not let a file out in clear.
pub(crate) fn unfiltered(repository: &Repository, span: Span, plain: &[String]) -> Result<BTreeMap<Vec<u8>, String>> {
    let mut changes = difference(repository, span)?.files;
    let stored: HashSet<_> = changes.iter().filter_map(|change| Some(change.old?.oid)).collect();
    changes.retain(|change| change.new.is_some_and(|new| new.is_regular_file() && !stored.contains(&new.oid)));
    let (mut found, flags) = (BTreeMap::new(), AttrCheckFlags::INDEX_ONLY | AttrCheckFlags::NO_SYSTEM);
    for tree in [span.base, span.tree] {
        let tree = repository.find_tree(tree.into())?;
        let mut files = rules(&tree, &changes)?.iter().map(|file| file.id).collect::<Vec<_>>().into_iter();
        let names_one = |blob: git2::Blob| memchr::memmem::find(blob.content(), b"filter=").is_some();
        if !files.any(|file| repository.find_blob(file).is_ok_and(names_one)) {
            continue;
        }
        with_attributes(repository, &tree, &changes, || {
            for Change { path, .. } in &changes {
                let value = AttrValue::from_bytes(repository.get_attr_bytes(as_path(path), "filter", flags)?);
                if let AttrValue::String(filter) = value
                    && filter != "lfs"
                    && !plain.iter().any(|name| name == filter)
                {
                    found.insert(path.clone(), filter.to_owned());
                }
            }
            Ok(())
        })?;
    }
    Ok(found)
}

/// Why those files are refused. None if there are none.
pub(crate) fn refusal(unfiltered: &BTreeMap<Vec<u8>, String>) -> Option<String> {
    let filter = unfiltered.values().next()?;
    let paths = list(unfiltered.keys().map(|path| RepoPath::from_bytes(path)));
    Some(format!(
        "{paths} would be committed without the git filter `{filter}`, which cannot be run here and may be one that \
         encrypts. Leave such files to a person, who can list a harmless filter in `workspace.plain_filters`"
    ))
}

/// Fails if the change holds a file in clear that a filter may have been meant to encrypt.
pub fn ensure_nothing_unfiltered(repository: &Repository, span: Span, plain: &[String]) -> Result<()> {
    refusal(&unfiltered(repository, span, plain)?).map_or(Ok(()), |why| Err(anyhow::anyhow!(why)))
}
