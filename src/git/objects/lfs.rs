//! Git LFS. Workspaces hold real contents and commits hold pointers. A content that an agent made travels in its turn's
//! pack, as a plain blob beside its pointer, and is uploaded only on delivery.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use git2::{AttrCheckFlags, Index, ObjectType, Odb, Repository};
use sha2::{Digest, Sha256};

use super::tree::{Edits, Entry, as_path, difference, edit};
use crate::git::workspace::submodule::Submodule;
use crate::git::{Checkout, RepoCache, git, stand_in_commit, tree_of};
use crate::home::{private_dir, write_private};
use crate::plan::RepoAddress;
use crate::run::{CommitId, Span, TreeId};

const VERSION_LINE: &str = "version https://git-lfs.github.com/spec/v1\n";
const LONGEST_POINTER: usize = 1_024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pointer {
    sha256: [u8; 32],
    size: u64,
}

impl Pointer {
    pub fn to(mut content: impl Read) -> Result<Self> {
        let (mut hash, mut size, mut buffer) = (Sha256::new(), 0, vec![0; 64 << 10]);
        while let length @ 1.. = content.read(&mut buffer)? {
            hash.update(&buffer[..length]);
            size += length as u64;
        }
        Ok(Self { sha256: hash.finalize().into(), size })
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes.get(..LONGEST_POINTER).is_none().then_some(bytes)?).ok()?;
        let fields = text.strip_prefix(VERSION_LINE)?;
        let field = |name| fields.lines().find_map(|line| line.strip_prefix(name));
        Some(Self { sha256: hex::FromHex::from_hex(field("oid sha256:")?).ok()?, size: field("size ")?.parse().ok()? })
    }

    fn in_object(objects: &Odb, oid: git2::Oid) -> Option<Self> {
        let is_short_blob = matches!(objects.read_header(oid), Ok((..LONGEST_POINTER, ObjectType::Blob)));
        Self::parse(is_short_blob.then(|| objects.read(oid).ok())??.data())
    }

    fn name(self) -> String {
        hex::encode(self.sha256)
    }

    fn text(self) -> String {
        format!("{VERSION_LINE}oid sha256:{}\nsize {}\n", self.name(), self.size)
    }

    /// Where git-lfs keeps it.
    pub fn content(self, store: &Path) -> PathBuf {
        let name = self.name();
        store.join("lfs/objects").join(&name[..2]).join(&name[2..4]).join(name)
    }

    /// Present for a content that came from a run, and that the repository's server may therefore lack.
    fn mark(self, store: &Path) -> PathBuf {
        store.join("lfs/made").join(self.name())
    }

    /// Returns whether the content is new to the store.
    fn keep(self, store: &Path, content: &[u8]) -> Result<bool> {
        let (mark, file) = (self.mark(store), self.content(store));
        [&mark, &file].iter().filter_map(|it| it.parent()).try_for_each(|it| private_dir(it.into()).map(drop))?;
        fs::write(mark, "")?;
        let is_new = !file.exists();
        if is_new {
            write_private(&file, content)?;
        }
        Ok(is_new)
    }
}

pub(crate) fn applies_to(workspace: &Repository, path: &[u8]) -> Result<bool> {
    Ok(workspace.get_attr_bytes(as_path(path), "filter", AttrCheckFlags::NO_SYSTEM)? == Some(b"lfs"))
}

pub(crate) fn pointer_at(workspace: &Repository, index: &Index, path: &[u8]) -> Result<Option<Pointer>> {
    let entry = index.get_path(as_path(path), 0).as_ref().map(Entry::in_index).filter(|entry| entry.is_regular_file());
    let Some(entry) = entry else { return Ok(None) };
    Ok(if applies_to(workspace, path)? { Pointer::in_object(&workspace.odb()?, entry.oid) } else { None })
}

/// Keeps the file's content, and returns what to commit in its place. As with git-lfs, a pointer or an empty file stays.
pub(crate) fn stand_in(store: &Path, file: &Path) -> Result<Vec<u8>> {
    let pointer = Pointer::to(fs::File::open(file)?)?;
    if !pointer.content(store).exists() {
        let content = fs::read(file)?;
        if content.is_empty() || Pointer::parse(&content).is_some() {
            return Ok(content);
        }
        pointer.keep(store, &content)?;
    }
    Ok(pointer.text().into())
}

fn made_by_runs(store: &Repository, objects: impl Iterator<Item = git2::Oid>) -> Result<BTreeSet<Pointer>> {
    if !store.path().join("lfs/made").exists() {
        return Ok(BTreeSet::new());
    }
    let database = store.odb()?;
    let pointers = objects.filter_map(|oid| Pointer::in_object(&database, oid));
    Ok(pointers.filter(|pointer| pointer.mark(store.path()).exists()).collect())
}

/// The contents, as blobs, that must travel with these objects.
pub(crate) fn contents_for(store: &Repository, objects: &BTreeSet<git2::Oid>) -> Result<BTreeSet<git2::Oid>> {
    let blob = |pointer: Pointer| Ok(store.blob(&fs::read(pointer.content(store.path()))?)?);
    made_by_runs(store, objects.iter().copied())?.into_iter().map(blob).collect()
}

/// Keeps the contents that came in a pack with their pointers. Returns whether any is new to the store.
pub(crate) fn take_contents(store: &Path, pack: &Odb, objects: &[git2::Oid]) -> Result<bool> {
    let mut is_any_new = false;
    let pointers: BTreeSet<_> = objects.iter().filter_map(|&oid| Pointer::in_object(pack, oid)).collect();
    for &oid in objects.iter().filter(|_| !pointers.is_empty()) {
        let object = pack.read(oid)?;
        if let Some(pointer) = pointers.get(&Pointer::to(object.data())?) {
            is_any_new |= pointer.keep(store, object.data())?;
        }
    }
    Ok(is_any_new)
}

impl RepoCache {
    /// Makes sure that the store has the contents of these files, each from the repository or submodule that holds it.
    pub(crate) async fn fetch_large(
        &self,
        checkout: Checkout,
        submodules: &[Submodule],
        files: &[(Vec<u8>, Pointer)],
    ) -> Result<()> {
        let is_missing = |pointer: &Pointer| !pointer.content(&self.store()).exists();
        if !files.iter().any(|(_, pointer)| is_missing(pointer)) {
            return Ok(());
        }
        let (_fetching, base) = (self.lock("lfs").await?, self.base_of(checkout).await?);
        let mut wanted = BTreeMap::<_, Vec<Pointer>>::new();
        for (path, pointer) in files.iter().filter(|(_, pointer)| is_missing(pointer)) {
            let holder = submodules.iter().rfind(|submodule| as_path(path).starts_with(as_path(&submodule.path)));
            let source = holder.map_or((&self.address, base), |holder| (&holder.source, holder.commit));
            wanted.entry(source).or_default().push(*pointer);
        }
        for ((source, commit), pointers) in wanted {
            // git-lfs fetches by commit, so it is given one that holds just these pointers.
            let list = self.with(move |store| {
                let entry = |pointer: &Pointer| {
                    let entry = Entry { oid: store.blob(pointer.text().as_bytes())?, mode: 0o100_644 };
                    Ok((pointer.name().into_bytes(), Some(entry)))
                };
                let entries = pointers.iter().map(entry).collect::<Result<Edits>>()?;
                let tree = edit(store, store.treebuilder(None)?.write()?, &entries)?;
                stand_in_commit(store, commit, tree.into(), "The LFS files to fetch")
            });
            let list = list.await?.to_string();
            let fetched = self.lfs(source, commit, &["fetch", "--include=", "--exclude=", "origin", &list]).await;
            fetched.with_context(|| format!("cannot fetch the LFS files from {source}"))?;
        }
        let lacking =
            crate::support::text::list(files.iter().filter(|it| is_missing(&it.1)).map(|it| it.0.escape_ascii()));
        ensure!(lacking.is_empty(), "git-lfs did not fetch {lacking}");
        Ok(())
    }

    /// Uploads the contents that `tree` adds to the commit `base`.
    pub async fn push_large(&self, base: CommitId, tree: TreeId) -> Result<()> {
        let made = self.with(move |store| {
            let files = difference(store, Span { base: tree_of(store, base)?, tree })?.files;
            made_by_runs(store, files.into_iter().filter_map(|change| Some(change.new?.oid)))
        });
        let names: Vec<_> = made.await?.into_iter().map(Pointer::name).collect();
        for names in names.chunks(1_000) {
            let arguments = ["push", "--object-id", "origin"].into_iter().chain(names.iter().map(String::as_str));
            let arguments: Vec<_> = arguments.collect();
            self.lfs(&self.address, base, &arguments).await.context("cannot upload the LFS files")?;
        }
        Ok(())
    }

    /// The server may be named in `.lfsconfig`, which is read from `trusted` and never from an agent's work.
    async fn lfs(&self, source: &RepoAddress, trusted: CommitId, arguments: &[&str]) -> Result<()> {
        let is_installed = git(&self.store(), &["lfs", "version"], b"").await.is_ok();
        ensure!(is_installed, "git-lfs is not installed; install it on the workers (`sudo apt-get install git-lfs`)");
        let named = self.settings_in(trusted, ".lfsconfig").await?.remove("lfs.url");
        let server = named.filter(|_| source.local_path().is_none()).map(|url| format!("lfs.url={url}"));
        let origin = match source.local_path() {
            Some(folder) => format!("remote.origin.url=file://{}", folder.display()),
            None => format!("remote.origin.url={source}"),
        };
        let settings = [origin.as_str(), "lfs.fetchrecentalways=false"].into_iter().chain(server.as_deref());
        let words: Vec<_> =
            settings.flat_map(|it| ["-c", it]).chain(["lfs"]).chain(arguments.iter().copied()).collect();
        self.git(source, &words).await.map(drop)
    }
}
