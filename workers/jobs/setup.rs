//! Opening a workspace on agents' work, which may have broken `setup`.

use anyhow::{Result, bail};
use reconvene::git::{Checkout, Kept, RepoCache, SlotClass, changed_files, tree_of};
use reconvene::run::{CommitId, RepoPath, Span, TreeId};
use reconvene::support::limits;
use reconvene::support::output::Log;
use reconvene::support::text::Text;
use reconvene::workspace::{Site, Workspace, setup_inputs};

pub struct Opener<'a> {
    pub site: &'a Site<'a>,
    pub cache: &'a RepoCache,
    pub class: SlotClass,
    /// The user's own commit that the work is built on.
    pub root: CommitId,
}

impl Opener<'_> {
    /// A `setup_fault` in the result is the work's: setup failed on it twice, and passed on `root` in between.
    pub async fn open(&self, checkout: Checkout, kept: Kept) -> Result<Workspace> {
        let workspace = self.site.open(self.cache, self.class, checkout, kept).await?;
        let Some(fault) = workspace.setup_fault.clone() else { return Ok(workspace) };
        drop(workspace);
        let bare = Checkout { tree: self.root_tree().await?, head: self.root };
        if bare.tree == checkout.tree || self.site.stop.is_cancelled() {
            bail!("{fault}");
        }
        if let Some(fault) = self.fault_on(bare).await? {
            bail!("without the agents' work too, {fault}");
        }
        self.site.log.write(b"[Setup passes on the base. It gets one more try with the work.]\n");
        let workspace = self.site.open(self.cache, self.class, checkout, kept).await?;
        match &workspace.setup_fault {
            Some(fault) if self.site.stop.is_cancelled() => bail!("{fault}"),
            _ => Ok(workspace),
        }
    }

    /// With nothing kept, since `setup` would otherwise be taken as done.
    pub async fn fault_on(&self, checkout: Checkout) -> Result<Option<Text>> {
        let unheard = Log::default();
        Ok(self.site.logging_to(&unheard).open(self.cache, self.class, checkout, Kept::Emptied).await?.setup_fault)
    }

    /// Those of setup's inputs that `tree` has changed.
    pub async fn changed_inputs(&self, tree: TreeId) -> Result<Vec<RepoPath>> {
        let (span, inputs) = (Span { base: self.root_tree().await?, tree }, setup_inputs(self.site.settings)?);
        let paths = self.cache.with(move |store| changed_files(store, span)).await?.into_iter().map(|file| file.path);
        Ok(paths.filter(|path| inputs.is_match(path.as_str())).take(limits::FILE_HINTS).collect())
    }

    async fn root_tree(&self) -> Result<TreeId> {
        let root = self.root;
        self.cache.with(move |store| tree_of(store, root)).await
    }
}
