//! How a workspace's files differ from what was checked out, found with one `stat` a file and no link followed.
//!
//! libgit2's own comparison does not see a nested `.git`, a pipe or a file made read-only, and a job can leave all three.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use git2::{Index, IndexEntry, IndexTime};
use serde::{Deserialize, Serialize};

use crate::git::objects::tree::{SUBMODULE, as_path};

/// Paths from the workspace's top. A folder ends in a slash.
pub(crate) type Paths = Vec<Vec<u8>>;

#[derive(Default)]
pub(crate) struct Survey {
    /// Tracked, and touched in any way since.
    pub changed: Paths,
    /// Tracked, and gone or replaced by a folder.
    pub missing: Paths,
    /// Not tracked. A folder stands for all that is in it.
    pub strays: Paths,
}

/// Differs once a file has been touched: no program can set a change time back.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub changed: FileTime,
    modified: FileTime,
    inode: u32,
    size: u32,
}

/// Seconds and nanoseconds, as git's index holds them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct FileTime(u32, u32);

impl From<IndexTime> for FileTime {
    fn from(time: IndexTime) -> Self {
        Self(time.seconds().cast_unsigned(), time.nanoseconds())
    }
}

impl From<FileTime> for IndexTime {
    fn from(FileTime(seconds, nanoseconds): FileTime) -> Self {
        Self::new(seconds.cast_signed(), nanoseconds)
    }
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            changed: FileTime(file.ctime() as u32, file.ctime_nsec() as u32),
            modified: FileTime(file.mtime() as u32, file.mtime_nsec() as u32),
            inode: file.ino() as u32,
            size: file.len() as u32,
        }
    }

    fn recorded(entry: &IndexEntry) -> Self {
        Self { changed: entry.ctime.into(), modified: entry.mtime.into(), inode: entry.ino, size: entry.file_size }
    }

    pub fn record(self, entry: IndexEntry) -> IndexEntry {
        let (ctime, mtime) = (self.changed.into(), self.modified.into());
        IndexEntry { ctime, mtime, ino: self.inode, file_size: self.size, ..entry }
    }
}

pub(crate) fn survey(top: &Path, index: &Index) -> Result<Survey> {
    let entries: Vec<_> = index.iter().collect();
    let mut unseen: HashMap<&[u8], &IndexEntry> = entries.iter().map(|entry| (&entry.path[..], entry)).collect();
    let mut folders = HashSet::new();
    for entry in &entries {
        let above = memchr::memrchr_iter(b'/', &entry.path).map(|slash| &entry.path[..=slash]);
        above.take_while(|&folder| folders.insert(folder)).for_each(drop);
    }
    let (mut found, mut ahead) = (Survey::default(), vec![Vec::new()]);
    while let Some(folder) = ahead.pop() {
        for (path, item) in list(top, &folder)? {
            let name = without_slash(&path);
            let is_folder = name != path;
            let is_same_kind = unseen.get(name).is_some_and(|entry| is_folder == (entry.mode as i32 == SUBMODULE));
            match is_same_kind.then(|| unseen.remove(name)).flatten() {
                Some(_) if is_folder => ahead.push(path),
                Some(entry) if Stamp::of(&item.metadata()?) == Stamp::recorded(entry) => {}
                Some(_) => found.changed.push(path),
                None if folders.contains(&path[..]) => ahead.push(path),
                None => found.strays.push(path),
            }
        }
    }
    found.missing = unseen.into_keys().map(<[u8]>::to_vec).collect();
    Ok(found)
}

/// The folder's files, links and folders. Anything else is deleted: git cannot hold a pipe, and would hang on reading one.
pub(crate) fn list(top: &Path, folder: &[u8]) -> Result<Vec<(Vec<u8>, DirEntry)>> {
    let place = top.join(as_path(folder));
    let read = || -> std::io::Result<_> {
        let mode = place.symlink_metadata()?.mode();
        if mode & 0o700 != 0o700 {
            fs::set_permissions(&place, fs::Permissions::from_mode(mode | 0o700))?;
        }
        let mut items = Vec::new();
        for item in fs::read_dir(&place)? {
            let item = item?;
            let (kind, name) = (item.file_type()?, item.file_name());
            if kind.is_dir() {
                items.push(([folder, name.as_bytes(), b"/"].concat(), item));
            } else if kind.is_file() || kind.is_symlink() {
                items.push(([folder, name.as_bytes()].concat(), item));
            } else {
                fs::remove_file(item.path())?;
            }
        }
        Ok(items)
    };
    read().with_context(|| format!("cannot read the folder ./{}", folder.escape_ascii()))
}

pub(crate) fn without_slash(path: &[u8]) -> &[u8] {
    path.strip_suffix(b"/").unwrap_or(path)
}
