//! What a worker keeps of one repository: an object store, from which its workspaces borrow.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{Indexer, Odb, Repository, RepositoryInitOptions};
use sha2::{Digest, Sha256};

use super::blocking;
use crate::home::{Home, private_dir, write_private};
use crate::plan::RepoAddress;
use crate::run::RunId;

#[derive(Clone, Debug)]
pub struct RepoCache {
    pub(super) address: RepoAddress,
    pub(super) folder: PathBuf,
}

impl RepoCache {
    pub async fn open(home: &Home, address: &RepoAddress) -> Result<Self> {
        let name = hex::encode(&Sha256::digest(address.as_str())[..10]);
        let cache = Self { address: address.clone(), folder: home.repos().join(name) };
        if !cache.store().exists() {
            let cache = cache.clone();
            blocking(move || cache.create_store()).await?;
        }
        Ok(cache)
    }

    /// Built aside and renamed into place, so that a rival never sees half of one.
    fn create_store(&self) -> Result<()> {
        let draft = tempfile::tempdir_in(private_dir(self.folder.clone())?)?;
        let repository =
            Repository::init_opts(&draft, RepositoryInitOptions::new().bare(true).external_template(false))?;
        // Work in progress hangs from no ref, so git must never collect it.
        repository.config()?.set_i32("gc.auto", 0)?;
        repository.config()?.set_bool("maintenance.auto", false)?;
        fs::create_dir(draft.path().join("imported"))?;
        fs::rename(&draft, self.store()).or_else(|error| if self.store().exists() { Ok(()) } else { Err(error) })?;
        Ok(())
    }

    pub(super) fn store(&self) -> PathBuf {
        self.folder.join("store.git")
    }

    pub fn objects(&self) -> PathBuf {
        self.store().join("objects")
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs `work` on the object store, off the async threads.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Repository) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store();
        blocking(move || work(&Repository::open_bare(store)?)).await
    }

    /// Held until the file is dropped, against other workers with this home too.
    pub async fn lock(&self, purpose: &str) -> Result<File> {
        let file = File::create(self.folder.join(format!("{purpose}.lock")))?;
        blocking(move || Ok(file.lock().map(|()| file)?)).await
    }

    fn import_mark(&self, run: RunId) -> PathBuf {
        self.store().join("imported").join(run.to_string())
    }

    /// The version up to which the run's packs are in the store.
    pub fn imported(&self, run: RunId) -> i64 {
        fs::read_to_string(self.import_mark(run)).ok().and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// As loose objects: thousands of small packs would slow every look-up and use up descriptors.
    pub async fn import(&self, run: RunId, packs: Vec<(i64, Vec<u8>)>) -> Result<()> {
        let (folder, mark) = (self.folder.clone(), self.import_mark(run));
        self.with(move |repository| {
            let store = repository.odb()?;
            for (version, pack) in packs {
                let staging = tempfile::tempdir_in(&folder)?;
                let mut indexer = Indexer::new(None, &private_dir(staging.path().join("pack"))?, 0, false)?;
                indexer.write_all(&pack)?;
                indexer.commit()?;
                let staged = Odb::new()?;
                staged.add_disk_alternate(staging.path().to_str().context("RECONVENE_HOME is not UTF-8")?)?;
                let mut oids = Vec::new();
                staged.foreach(|&oid| {
                    oids.push(oid);
                    true
                })?;
                for oid in oids.into_iter().filter(|&oid| !store.exists(oid)) {
                    let object = staged.read(oid)?;
                    store.write(object.kind(), object.data())?;
                }
                write_private(&mark, version.to_string())?;
            }
            Ok(())
        })
        .await
    }
}
