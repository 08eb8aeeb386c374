//! Writing an index's files. libgit2 looks every file's attributes up, which takes longer than the writing, so it gets
//! only the files of a repository that asks for conversions.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use git2::build::CheckoutBuilder;
use git2::{Index, Repository};

use crate::git::objects::tree::{Entry, SUBMODULE, as_path, parent};
use crate::home::remove;

/// `paths` are sorted. `attributes` is the text of every `.gitattributes`.
pub(crate) fn write_files(
    repository: &Repository,
    index: &mut Index,
    paths: &[Vec<u8>],
    attributes: &str,
) -> Result<()> {
    if !paths.is_empty() && ["crlf", "ident"].iter().any(|conversion| attributes.contains(conversion)) {
        let mut options = CheckoutBuilder::new();
        options.force().refresh(false).update_index(false).disable_pathspec_match(true);
        paths.iter().try_for_each(|path| options.path(&path[..]).map(drop))?;
        return Ok(repository.checkout_index(Some(index), Some(&mut options))?);
    }
    let (top, objects) = (repository.workdir().context("the workspace has no folder")?, repository.odb()?);
    for neighbours in paths.chunk_by(|one, next| parent(one) == parent(next)) {
        for slash in memchr::memchr_iter(b'/', &neighbours[0]) {
            make_folder(&top.join(as_path(&neighbours[0][..slash])))?;
        }
        for path in neighbours {
            let entry = index.get_path(as_path(path), 0).as_ref().map(Entry::in_index).context("it is not tracked")?;
            let place = top.join(as_path(path));
            if entry.mode == SUBMODULE {
                make_folder(&place)?;
                continue;
            }
            let blob = objects.read(entry.oid)?;
            match make_file(&place, entry, blob.data()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    remove(&place).and_then(|()| make_file(&place, entry, blob.data()))
                }
                made => made,
            }
            .with_context(|| format!("cannot write {}", path.escape_ascii()))?;
        }
    }
    Ok(())
}

/// In place of any link that stands there, such as a kept one.
fn make_folder(place: &Path) -> std::io::Result<()> {
    if place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Ok(());
    }
    remove(place).and_then(|()| fs::create_dir(place))
}

fn make_file(place: &Path, entry: Entry, content: &[u8]) -> std::io::Result<()> {
    if !entry.is_regular_file() {
        return std::os::unix::fs::symlink(as_path(content), place);
    }
    let mode = if entry.mode & 0o100 == 0 { 0o666 } else { 0o777 };
    File::options().write(true).create_new(true).mode(mode).open(place)?.write_all(content)
}
