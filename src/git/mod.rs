//! Git. libgit2 does objects, trees, merges and packs; the `git` program does whatever touches the user's repository.

mod bring;
mod cache;
mod commit;
mod history;
mod job_repository;
mod large;
mod lock;
mod merge;
mod moved_folders;
mod overlay;
mod pack;
mod program;
mod remote;
mod restore;
mod setup_mark;
mod slot;
mod strays;
mod submodule;
mod survey;
mod tree;
mod upkeep;
mod write;

pub use self::cache::RepoCache;
pub use self::commit::CommitRules;
pub use self::history::{COMMITTER_EMAIL, compare, diff, round_commits, stand_in_commit};
pub use self::merge::{Carried, Clash, carry, merge_layers};
pub use self::pack::{pack_commits, pack_spans};
pub use self::program::git;
pub use self::restore::put_back;
pub use self::slot::{Checkout, Slot, SlotClass};
pub use self::tree::{changed_files, conflict_markers_added, read_file, tree_of};
pub use self::upkeep::{Overgrown, Pruning, make_room, repack};
use crate::run::Oid;

impl From<git2::Oid> for Oid {
    fn from(oid: git2::Oid) -> Self {
        Self(oid.as_bytes().try_into().expect("the object store is SHA-1"))
    }
}

impl From<Oid> for git2::Oid {
    fn from(oid: Oid) -> Self {
        Self::from_bytes(&oid.0).expect("twenty bytes are a SHA-1")
    }
}

/// libgit2 blocks, and the async threads also carry the broker's heartbeats.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
