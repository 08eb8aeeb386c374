//! Comparing and editing trees by walking only the subtrees that differ.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use git2::{Blob, IndexEntry, IndexTime, Repository, Tree};

use crate::run::{CommitId, FileChange, RepoPath, Span, TreeId};

pub(crate) const FOLDER: i32 = 0o040_000;
pub(crate) const PLAIN_FILE: i32 = 0o100_644;
pub(crate) const SUBMODULE: i32 = 0o160_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub oid: git2::Oid,
    pub mode: i32,
}

impl Entry {
    pub fn of(entry: &git2::TreeEntry) -> Self {
        Self { oid: entry.id(), mode: entry.filemode() }
    }

    pub fn in_index(entry: &IndexEntry) -> Self {
        Self { oid: entry.id, mode: entry.mode as i32 }
    }

    /// For an index that stands for no files on disk.
    pub fn listed(self, path: &[u8]) -> IndexEntry {
        let (never, path, mode, id) = (IndexTime::new(0, 0), path.to_vec(), self.mode as u32, self.oid);
        let (dev, ino, uid, gid, file_size, flags, flags_extended) = Default::default();
        IndexEntry { ctime: never, mtime: never, dev, ino, mode, uid, gid, file_size, id, flags, flags_extended, path }
    }

    /// None for a link, a submodule and a binary file.
    pub fn text(self, repository: &Repository) -> Option<Blob<'_>> {
        repository.find_blob(self.oid).ok().filter(|blob| self.is_regular_file() && !blob.is_binary())
    }

    pub fn is_folder(self) -> bool {
        self.mode == FOLDER
    }

    pub fn is_regular_file(self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }
}

/// A file that differs. Where a file becomes a folder, that is one removal and some additions.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub path: Vec<u8>,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

#[derive(Default)]
pub(crate) struct Difference {
    pub files: Vec<Change>,
    /// The subtrees that only the new side has, the top one included.
    pub new_trees: Vec<git2::Oid>,
    pub old_trees: Vec<git2::Oid>,
    /// The folders that only the old side has, with what they held.
    pub gone_folders: Vec<(Vec<u8>, git2::Oid)>,
}

/// New contents by path; None removes the file.
pub(crate) type Edits = BTreeMap<Vec<u8>, Option<Entry>>;

pub(crate) fn has_any_below(edits: &Edits, folder: &[u8]) -> bool {
    let start = [folder, b"/"].concat();
    edits.range(start.clone()..).next().is_some_and(|(next, _)| next.starts_with(&start))
}

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// None at the top.
pub(crate) fn parent(path: &[u8]) -> Option<&[u8]> {
    memchr::memrchr(b'/', path).map(|slash| &path[..slash])
}

pub(crate) fn difference(repository: &Repository, span: Span) -> Result<Difference> {
    let mut found = Difference::default();
    compare(repository, Some(span.base.into()), Some(span.tree.into()), b"", &mut found)?;
    Ok(found)
}

fn compare(
    repository: &Repository,
    old: Option<git2::Oid>,
    new: Option<git2::Oid>,
    folder: &[u8],
    found: &mut Difference,
) -> Result<()> {
    if old == new {
        return Ok(());
    }
    found.new_trees.extend(new);
    found.old_trees.extend(old);
    let mut names: BTreeMap<Vec<u8>, [Option<Entry>; 2]> = BTreeMap::new();
    for (side, tree) in [old, new].into_iter().enumerate() {
        for entry in tree.map(|oid| repository.find_tree(oid)).transpose()?.iter().flatten() {
            names.entry(entry.name_bytes().to_vec()).or_default()[side] = Some(Entry::of(&entry));
        }
    }
    for (name, sides) in names.into_iter().filter(|(_, [old, new])| old != new) {
        let path = [folder, &name].concat();
        let [old_tree, new_tree] = sides.map(|entry| entry.filter(|entry| entry.is_folder()).map(|entry| entry.oid));
        found.gone_folders.extend(old_tree.filter(|_| new_tree.is_none()).map(|oid| (path.clone(), oid)));
        compare(repository, old_tree, new_tree, &[&path[..], b"/"].concat(), found)?;
        let [old, new] = sides.map(|entry| entry.filter(|entry| !entry.is_folder()));
        if old != new {
            found.files.push(Change { path, old, new });
        }
    }
    Ok(())
}

pub(crate) fn entry_at(tree: &Tree, path: &[u8]) -> Option<Entry> {
    tree.get_path(as_path(path)).ok().as_ref().map(Entry::of)
}

/// Writes `tree` with the edits made. Folders that end up empty go.
pub(crate) fn edit(repository: &Repository, tree: git2::Oid, edits: &Edits) -> Result<git2::Oid> {
    let edits: Vec<_> = edits.iter().map(|(path, entry)| (&path[..], *entry)).collect();
    match edit_folder(repository, Some(tree), &edits)? {
        Some(tree) => Ok(tree),
        None => Ok(repository.treebuilder(None)?.write()?),
    }
}

fn edit_folder(
    repository: &Repository,
    tree: Option<git2::Oid>,
    edits: &[(&[u8], Option<Entry>)],
) -> Result<Option<git2::Oid>> {
    let mut builder = repository.treebuilder(tree.map(|oid| repository.find_tree(oid)).transpose()?.as_ref())?;
    let (mut here, mut below) = (Vec::new(), BTreeMap::<&[u8], Vec<_>>::new());
    for &(path, entry) in edits {
        match memchr::memchr(b'/', path) {
            Some(slash) => below.entry(&path[..slash]).or_default().push((&path[slash + 1..], entry)),
            None => here.push((path, entry)),
        }
    }
    for (name, edits) in below {
        let folder = builder.get(name)?.as_ref().map(Entry::of).filter(|entry| entry.is_folder());
        match edit_folder(repository, folder.map(|entry| entry.oid), &edits)? {
            Some(oid) => drop(builder.insert(name, oid, FOLDER)?),
            None if folder.is_some() => builder.remove(name)?,
            None => {}
        }
    }
    for (name, entry) in here {
        let is_file_now = builder.get(name)?.is_some_and(|present| present.filemode() != FOLDER);
        match entry {
            Some(entry) => drop(builder.insert(name, entry.oid, entry.mode)?),
            None if is_file_now => builder.remove(name)?,
            None => {}
        }
    }
    Ok(if builder.is_empty() { None } else { Some(builder.write()?) })
}

pub fn tree_of(repository: &Repository, commit: CommitId) -> Result<TreeId> {
    Ok(repository.find_commit(commit.into())?.tree_id().into())
}

pub fn read_file(repository: &Repository, tree: TreeId, path: &str) -> Result<Option<Vec<u8>>> {
    let entry = entry_at(&repository.find_tree(tree.into())?, path.as_bytes()).filter(|entry| entry.is_regular_file());
    Ok(entry.map(|entry| repository.find_blob(entry.oid)).transpose()?.map(|blob| blob.content().to_vec()))
}

pub fn changed_files(repository: &Repository, span: Span) -> Result<Vec<FileChange>> {
    let file = |change: Change| FileChange {
        path: RepoPath::from_bytes(&change.path),
        blob: change.new.map(|entry| entry.oid.into()),
        is_new: change.old.is_none(),
    };
    Ok(difference(repository, span)?.files.into_iter().map(file).collect())
}

/// The files that hold more conflict markers than they did. One that was only moved holds none that are new.
pub fn conflict_markers_added(repository: &Repository, span: Span) -> Result<Vec<RepoPath>> {
    let markers = |entry: Option<Entry>| -> Result<usize> {
        let Some(entry) = entry.filter(|entry| entry.is_regular_file()) else { return Ok(0) };
        let blob = repository.find_blob(entry.oid)?;
        let text = if blob.is_binary() { &[] } else { blob.content() };
        let lines_starting = |marker: &[u8]| {
            memchr::memmem::find_iter(text, marker).filter(|&at| at == 0 || text[at - 1] == b'\n').count()
        };
        Ok(lines_starting(b"<<<<<<< ") + lines_starting(b">>>>>>> "))
    };
    let changes = difference(repository, span)?.files;
    let old_contents: HashSet<_> = changes.iter().filter_map(|change| Some(change.old?.oid)).collect();
    let mut marked = Vec::new();
    for change in changes.iter().filter(|change| change.new.is_some_and(|new| !old_contents.contains(&new.oid))) {
        let now = markers(change.new)?;
        if now > 0 && now > markers(change.old)? {
            marked.push(RepoPath::from_bytes(&change.path));
        }
    }
    Ok(marked)
}
