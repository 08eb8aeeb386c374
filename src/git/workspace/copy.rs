//! `copy`: bringing untracked files, such as `.env`, from the user's checkout into a workspace.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use git2::{Index, ObjectType};

use super::status::Paths;
use crate::git::Slot;
use crate::git::objects::tree::as_path;
use crate::home::Home;
use crate::plan::InnerPath;

impl Slot {
    /// Does nothing if the checkout lacks the path, or the workspace has something there already.
    pub fn bring(&mut self, checkout: &Path, path: &InnerPath, home: &Home) -> Result<()> {
        // A bare repository has no files but git's own, and its settings may hold a password.
        let source = checkout.join(path.as_str()).canonicalize().ok().filter(|_| checkout.join(".git").exists());
        let Some(source) = source else { return Ok(()) };
        let (state, user) = (home.path().canonicalize()?, std::env::home_dir().and_then(|it| it.canonicalize().ok()));
        let holds_secrets = source.starts_with(&state)
            || state.starts_with(&source)
            || user.is_some_and(|user| checkout.canonicalize().is_ok_and(|top| user.starts_with(top)));
        ensure!(
            !holds_secrets,
            "workspace.copy: {path} would bring the worker's own files, or those of its user's home"
        );
        let inner = source.strip_prefix(checkout.canonicalize()?).map(Path::to_owned);
        let is_inside =
            inner.is_ok_and(|inner| inner.iter().next().is_some() && inner.iter().all(|part| part != ".git"));
        ensure!(is_inside, "workspace.copy: {path} is a link that leads out of the repository's files");

        // An agent's work can put a link where a folder is expected, to have the worker write somewhere else.
        let destination = self.files().join(path.as_str());
        let mut folders = destination.ancestors().skip(1).take_while(|folder| *folder != self.files());
        if folders.any(|folder| folder.symlink_metadata().is_ok_and(|found| !found.is_dir())) {
            return Ok(());
        }
        fs::create_dir_all(destination.parent().unwrap_or(&destination))?;
        let mut brought = Vec::new();
        copy(&source, &destination, &mut brought).with_context(|| format!("workspace.copy: cannot copy {path}"))?;
        for (original, file) in brought {
            self.planted.paths.insert(file.strip_prefix(self.files())?.as_os_str().as_bytes().to_vec());
            if let Some(size) = telling_size(&file) {
                self.planted.originals.entry(size).or_default().push(original);
            }
        }
        self.wait_for_clock()
    }

    /// Takes out, and returns, what is a brought file under another name, unless the repository holds those contents anyway.
    pub(crate) fn drop_what_was_brought(&self, paths: &mut Paths, index: &Index) -> Paths {
        let hash = |file: &PathBuf| git2::Oid::hash_file(ObjectType::Blob, file).ok();
        let tracked = LazyCell::new(|| index.iter().map(|entry| entry.id).collect::<HashSet<_>>());
        let mut hashes = HashMap::<u64, HashSet<_>>::new();
        let is_brought = |path: &mut Vec<u8>| {
            let file = self.files().join(as_path(path));
            let alike = telling_size(&file).and_then(|size| self.planted.originals.get_key_value(&size));
            let Some((&size, originals)) = alike else { return false };
            let brought = hashes.entry(size).or_insert_with(|| originals.iter().filter_map(hash).collect());
            hash(&file).is_some_and(|contents| brought.contains(&contents) && !tracked.contains(&contents))
        };
        paths.extract_if(.., is_brought).collect()
    }
}

/// None for a link, and for a file so short that an agent might write the same by chance.
fn telling_size(file: &Path) -> Option<u64> {
    file.symlink_metadata().ok().filter(|found| found.is_file() && found.len() > 4).map(|found| found.len())
}

fn copy(source: &Path, destination: &Path, brought: &mut Vec<(PathBuf, PathBuf)>) -> std::io::Result<()> {
    let (kind, present) = (source.symlink_metadata()?.file_type(), destination.symlink_metadata().ok());
    match present {
        present if kind.is_dir() && present.as_ref().is_none_or(fs::Metadata::is_dir) => {
            fs::create_dir_all(destination)?;
            let names =
                fs::read_dir(source)?.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<Vec<_>>>()?;
            names
                .iter()
                .filter(|name| *name != ".git")
                .try_for_each(|name| copy(&source.join(name), &destination.join(name), brought))
        }
        None if kind.is_symlink() => {
            brought.push((source.to_owned(), destination.to_owned()));
            std::os::unix::fs::symlink(source.read_link()?, destination)
        }
        None if kind.is_file() => {
            brought.push((source.to_owned(), destination.to_owned()));
            fs::copy(source, destination).map(drop)
        }
        _ => Ok(()),
    }
}
