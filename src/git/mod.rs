//! Git. libgit2 does objects, trees, merges and packs; the `git` program does whatever touches the user's repository.

mod history;
mod local;
mod merge;
mod objects;
mod program;
mod remote;
mod workspace;

pub use self::history::commits::{
    contains, earlier_delivery, is_a_delivery, is_untouched, revision_commit, round_commits, stand_in_commit,
    subtask_commits,
};
pub use self::history::committer::Committer;
pub use self::history::message::names_run;
pub use self::local::LocalRepo;
pub use self::merge::discarded::discarded;
pub use self::merge::owner::owner_of;
pub use self::merge::restore::put_back;
pub use self::merge::three_way::{Carried, Clash, Contested, carry, merge_layers};
pub use self::merge::undone::undone;
pub use self::objects::cache::RepoCache;
pub use self::objects::diff::{compare, diff};
pub use self::objects::gc::{Overgrown, Pruning, make_room, repack};
pub use self::objects::pack::{pack_commits, pack_spans};
pub use self::objects::tree::{changed_files, conflict_markers_added, read_file, tree_of};
pub use self::program::{git, patch_between};
pub use self::remote::BaseGone;
pub use self::workspace::commit::{CommitRules, Snapshot};
pub use self::workspace::left_out::is_build_output;
pub use self::workspace::slot::{Checkout, Kept, Slot, SlotClass};
use crate::run::{BlobId, CommitId, TreeId};

macro_rules! same_as_libgit2 {
    ($($name:ident),+) => {$(
        impl From<git2::Oid> for $name {
            fn from(oid: git2::Oid) -> Self {
                Self(oid.as_bytes().try_into().expect("the object store is SHA-1"))
            }
        }

        impl From<$name> for git2::Oid {
            fn from(id: $name) -> Self {
                Self::from_bytes(&id.0).expect("twenty bytes are a SHA-1")
            }
        }
    )+};
}

same_as_libgit2!(BlobId, CommitId, TreeId);

/// libgit2 blocks, and the async threads also carry the broker's heartbeats.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
