//! What a tree's `.gitattributes` say, with no checkout.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, anyhow};
use git2::{Index, IndexEntry, Repository, Tree};

use super::tree::{Change, Entry, difference, entry_at, parent};
use crate::git::program::Git;
use crate::git::{LocalRepo, RepoCache};
use crate::plan::AgentName;
use crate::run::{RepoPath, Round, Span};
use crate::support::text::list;

/// The filter that each path is under.
type Filters = BTreeMap<Vec<u8>, String>;

/// Runs `work` while libgit2 goes by the tree's attributes for the changed paths. `repository` is bare.
pub(crate) fn with_attributes<T>(
    repository: &Repository,
    tree: &Tree,
    changes: &[Change],
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut index = Index::new()?;
    rules(repository, tree, changes)?.iter().try_for_each(|file| index.add(file))?;
    repository.set_index(&mut index)?;
    let result = work();
    repository.set_index(&mut Index::new()?)?;
    result
}

/// Each folder is read once: libgit2 keeps no large tree in its cache.
fn rules(repository: &Repository, tree: &Tree, changes: &[Change]) -> Result<Vec<IndexEntry>> {
    let above = changes.iter().flat_map(|it| memchr::memchr_iter(b'/', &it.path).map(|slash| &it.path[..slash]));
    let mut folders = HashMap::from([(None, tree.clone())]);
    for folder in above.collect::<BTreeSet<_>>() {
        let name = &folder[parent(folder).map_or(0, |outer| outer.len() + 1)..];
        let entry = folders.get(&parent(folder)).and_then(|outer| outer.get_name_bytes(name)).as_ref().map(Entry::of);
        if let Some(entry) = entry.filter(|entry| entry.is_folder()) {
            folders.insert(Some(folder), repository.find_tree(entry.oid)?);
        }
    }
    let file = |(folder, tree): (Option<&[u8]>, Tree)| {
        let path = folder.map_or(b".gitattributes".into(), |folder| [folder, b"/.gitattributes"].concat());
        Some(Entry::of(&tree.get_name(".gitattributes")?)).filter(|it| it.is_regular_file()).map(|it| it.listed(&path))
    };
    Ok(folders.into_iter().filter_map(file).collect())
}

impl RepoCache {
    /// The files that git would first have put through a filter, such as git-crypt's. It blocks.
    ///
    /// The rules of both trees count, so removing one does not let a file out in clear.
    pub(crate) fn unfiltered(&self, store: &Repository, span: Span, plain: &[String]) -> Result<Filters> {
        let changes = difference(store, span)?.files;
        let users = if changes.is_empty() { None } else { LocalRepo::attributes_file(&self.address) };
        let [before, after] =
            [span.base, span.tree].map(|tree| self.filters(store, tree.into(), users.as_deref(), &changes));
        let (before, after) = (before?, after?);
        // What was stored under a filter has been through it, and may move.
        let stored: HashSet<_> = changes.iter().filter_map(|it| Some((it.old?.oid, before.get(&it.path)?))).collect();
        let in_clear = |Change { path, new, .. }: &Change| {
            let new = new.filter(|new| new.is_regular_file())?;
            let mut filters = [&before, &after].into_iter().filter_map(|filters| filters.get(path));
            let filter = filters.find(|&it| it != "lfs" && !plain.contains(it) && !stored.contains(&(new.oid, it)))?;
            Some((path.clone(), filter.clone()))
        };
        Ok(changes.iter().filter_map(in_clear).collect())
    }

    /// By git itself: libgit2 does not read a pattern that is in quotes.
    fn filters(
        &self,
        store: &Repository,
        tree: git2::Oid,
        users: Option<&Path>,
        changes: &[Change],
    ) -> Result<Filters> {
        let files = rules(store, &store.find_tree(tree)?, changes)?;
        let texts = files.iter().filter_map(|file| Some(store.find_blob(file.id).ok()?.content().to_vec()));
        let names_one = |text: Vec<u8>| {
            memchr::memmem::find_iter(&text, b"filter=").any(|at| !text[at..].starts_with(b"filter=lfs "))
        };
        if !texts.chain(users.iter().filter_map(|file| std::fs::read(file).ok())).any(names_one) {
            return Ok(Filters::new());
        }
        let folder = tempfile::tempdir_in(&self.folder)?;
        let mut index = Index::open(&folder.path().join("index"))?;
        files.iter().try_for_each(|file| index.add(file))?;
        index.write()?;
        let mut setting = OsString::from("core.attributesFile=");
        setting.push(users.unwrap_or(Path::new("/dev/null")));
        let arguments = ["check-attr", "--cached", "--stdin", "-z", "filter"].map(OsString::from);
        let git = Git::new(&self.store(), &[&["--git-dir=.".into(), "-c".into(), setting], &arguments[..]].concat());
        let paths: Vec<u8> = changes.iter().flat_map(|change| [&change.path[..], b"\0"].concat()).collect();
        let asked = git.env("GIT_INDEX_FILE", folder.path().join("index")).output(&paths);
        let answer = tokio::runtime::Handle::current().block_on(asked)?;
        let fields: Vec<_> = answer.split(|&byte| byte == 0).collect();
        let named =
            fields.as_chunks().0.iter().filter(|[_, _, value]| !matches!(*value, b"unspecified" | b"unset" | b"set"));
        Ok(named.map(|[path, _, filter]| (path.to_vec(), String::from_utf8_lossy(filter).into_owned())).collect())
    }

    /// Fails if the change holds a file in clear that a filter may have been meant to encrypt. It blocks.
    ///
    /// What a person has committed in the `round` has been through their own git.
    pub fn ensure_nothing_unfiltered(
        &self,
        store: &Repository,
        span: Span,
        round: &Round,
        plain: &[String],
    ) -> Result<()> {
        let mut found = self.unfiltered(store, span, plain)?;
        let tree = store.find_tree(span.tree.into())?;
        let own =
            round.included.iter().filter(|(_, work)| work.author == AgentName::person()).flat_map(|(_, it)| &it.files);
        let own: HashSet<_> = own.filter_map(|file| Some(git2::Oid::from(file.blob?))).collect();
        found.retain(|path, _| entry_at(&tree, path).is_none_or(|entry| !own.contains(&entry.oid)));
        refusal(&found).map_or(Ok(()), |why| Err(anyhow!(why)))
    }
}

/// Why those files are refused. None if there are none.
pub(crate) fn refusal(unfiltered: &Filters) -> Option<String> {
    let filter = unfiltered.values().next()?;
    let paths = list(unfiltered.keys().map(|path| RepoPath::from_bytes(path)));
    Some(format!(
        "{paths} would be committed without the git filter `{filter}`, which cannot be run here and may be one that \
         encrypts. Leave such files to a person, who can list a harmless filter in `workspace.plain_filters`"
    ))
}
