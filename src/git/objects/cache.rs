//! What a worker keeps of one repository: an object store, from which its workspaces borrow.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use git2::{Indexer, Odb, Repository, RepositoryInitOptions};
use sha2::{Digest, Sha256};

use super::gc::lock_of;
use super::lfs;
use crate::git::blocking;
use crate::git::program::Git;
use crate::home::{Home, private_dir, write_private};
use crate::plan::RepoAddress;
use crate::run::Run;

pub(crate) const STORE: &str = "store.git";
pub(crate) const PACKAGES: &str = "packages";

const STORE_SETTINGS: [(&str, &str); 10] = [
    // Work in progress hangs from no ref, so git must never collect it.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("lfs.storage", "lfs"),
    // libgit2 also reads the settings of the worker's user, which would make merges and diffs depend on the host.
    ("core.attributesFile", "/dev/null"),
    ("merge.default", "text"),
    ("merge.renameLimit", "7000"),
    ("diff.renames", "true"),
    ("diff.context", "3"),
    ("diff.noprefix", "false"),
    ("diff.mnemonicPrefix", "false"),
];

#[derive(Clone)]
pub struct RepoCache {
    pub(crate) address: RepoAddress,
    pub(crate) folder: PathBuf,
    /// A shared lock, which keeps pruning away.
    _in_use: Arc<File>,
}

pub(crate) fn folder_name(address: &RepoAddress) -> String {
    hex::encode(&Sha256::digest(address.as_str())[..10])
}

impl RepoCache {
    pub async fn open(home: &Home, address: &RepoAddress) -> Result<Self> {
        let (repos, address) = (home.repos(), address.clone());
        blocking(move || {
            let folder = private_dir(repos)?.join(folder_name(&address));
            let lock = File::create(lock_of(&folder))?;
            lock.lock_shared()?;
            let cache = Self { address, folder, _in_use: Arc::new(lock) };
            if !cache.store().exists() {
                cache.create_store()?;
            }
            Ok(cache)
        })
        .await
    }

    /// The same store, which fetches from and pushes to another copy of the repository.
    pub fn through(&self, address: RepoAddress) -> Self {
        Self { address, ..self.clone() }
    }

    /// Whether the store is gone, is no longer a repository, or lacks any of what was fetched into it. It reads all history.
    pub async fn is_damaged(home: &Home, address: &RepoAddress) -> bool {
        let store = home.repos().join(folder_name(address)).join(STORE);
        let walk = Git::new(&store, &["--git-dir=.", "rev-list", "--objects", "--all", "--quiet"]).strictly();
        // That git cannot be run says nothing about the store.
        walk.output(b"").await.is_err_and(|error| !error.is::<std::io::Error>())
    }

    /// Built aside and renamed into place, so that a rival never sees half of one.
    fn create_store(&self) -> Result<()> {
        let draft = tempfile::tempdir_in(private_dir(self.folder.clone())?)?;
        let repository =
            Repository::init_opts(&draft, RepositoryInitOptions::new().bare(true).external_template(false))?;
        let mut config = repository.config()?;
        STORE_SETTINGS.iter().try_for_each(|(key, value)| config.set_str(key, value))?;
        fs::rename(&draft, self.store()).or_else(|error| if self.store().exists() { Ok(()) } else { Err(error) })?;
        Ok(())
    }

    pub fn store(&self) -> PathBuf {
        self.folder.join(STORE)
    }

    pub(crate) fn objects(&self) -> PathBuf {
        self.store().join("objects")
    }

    /// The repository's tags, which are the only refs here that are ever packed.
    pub(crate) fn tags(&self) -> PathBuf {
        self.store().join("packed-refs")
    }

    /// The folders that git reads from inside a workspace.
    pub fn borrowed(&self) -> impl Iterator<Item = PathBuf> {
        [self.objects()].into_iter().chain(Some(self.store().join("lfs/objects")).filter(|folder| folder.exists()))
    }

    /// Holds the package caches of one class of workspaces.
    pub fn packages(&self, class: &str) -> PathBuf {
        self.folder.join(PACKAGES).join(class)
    }

    /// Runs `work` on the object store, off the async threads.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Repository) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let cache = self.clone();
        blocking(move || work(&Repository::open_bare(cache.store())?)).await
    }

    /// Held until the file is dropped, against other workers with this home too.
    pub async fn lock(&self, purpose: &str) -> Result<File> {
        let file = File::create(self.folder.join(format!("{purpose}.lock")))?;
        blocking(move || Ok(file.lock().map(|()| file)?)).await
    }

    /// With the time, since the id of a run that was pruned can be given again.
    fn import_mark(&self, run: &Run) -> PathBuf {
        self.store().join("imported").join(format!("{}-{}", run.id, run.state.created_at.timestamp_millis()))
    }

    /// The version up to which the run's packs are in the store.
    pub fn imported(&self, run: &Run) -> i64 {
        fs::read_to_string(self.import_mark(run)).ok().and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// As loose objects: thousands of small packs would slow every look-up and use up descriptors. Returns whether
    /// the store lacked any of what they hold.
    pub async fn import(&self, run: &Run, packs: Vec<(i64, Vec<u8>)>) -> Result<bool> {
        let (folder, mark) = (self.folder.clone(), self.import_mark(run));
        private_dir(self.store().join("imported"))?;
        self.with(move |repository| {
            let (store, mut was_lacking) = (repository.odb()?, false);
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
                was_lacking |= lfs::take_contents(repository.path(), &staged, &oids)?;
                for oid in oids.into_iter().filter(|&oid| !store.exists(oid)) {
                    let object = staged.read(oid)?;
                    store.write(object.kind(), object.data())?;
                    was_lacking = true;
                }
                write_private(&mark, version.to_string())?;
            }
            Ok(was_lacking)
        })
        .await
    }
}
