//! Merging trees, with no checkout.

pub(crate) mod discarded;
pub(crate) mod hunks;
pub(crate) mod moved_folders;
pub(crate) mod overlay;
pub(crate) mod owner;
pub(crate) mod restore;
pub(crate) mod three_way;
pub(crate) mod undone;
