//! `RECONVENE_HOME`: the private stack, and a worker's cache. Deleting `cache` loses nothing.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use uuid::Uuid;

use crate::run::HostId;

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(given: Option<PathBuf>) -> Result<Self> {
        let default = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("reconvene"));
        let path = given.or_else(default).context("there is no home folder; set RECONVENE_HOME")?;
        Ok(Self(std::path::absolute(path)?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn stack(&self) -> PathBuf {
        self.0.join("stack")
    }

    pub fn repos(&self) -> PathBuf {
        self.0.join("cache/repos")
    }

    pub fn sessions(&self) -> PathBuf {
        self.0.join("cache/sessions")
    }

    pub fn registries(&self) -> PathBuf {
        self.0.join("cache/registries")
    }

    pub fn scratch_folders(&self) -> PathBuf {
        self.0.join("cache/scratch")
    }

    /// A folder that is deleted with the returned value.
    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::tempdir_in(private_dir(self.scratch_folders())?)?)
    }

    /// Made on first use. Of several workers that start at once, one writes it and all read the same.
    pub fn host_id(&self) -> Result<HostId> {
        let path = private_dir(self.0.clone())?.join("host-id");
        let mut proposal = tempfile::NamedTempFile::new_in(&self.0)?;
        write!(proposal, "{}", Uuid::new_v4())?;
        let _ = proposal.persist_noclobber(&path);
        let id = fs::read_to_string(&path)?.trim().parse();
        Ok(HostId(id.with_context(|| format!("{} is damaged; delete it", path.display()))?))
    }
}

/// Creates the folder and its parents, for this user alone.
pub fn private_dir(path: PathBuf) -> Result<PathBuf> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&path);
    created.with_context(|| format!("cannot create {}", path.display()))?;
    Ok(path)
}

/// Replaces the file in one step, readable by this user alone.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().context("a file needs a folder")?)?;
    file.write_all(contents.as_ref())?;
    file.persist(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(())
}

/// Removes whatever is at `path` and follows no link. Build tools leave read-only folders, which are opened first.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
            fs::read_dir(path)?.try_for_each(|entry| remove(&entry?.path()))?;
            fs::remove_dir(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(()),
        Err(error) => Err(error),
    }
}
