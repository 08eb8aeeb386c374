//! A worker's object store for one repository, and the trees, commits and packs in it.

pub(crate) mod attributes;
pub(crate) mod cache;
pub(crate) mod diff;
pub(crate) mod gc;
pub(crate) mod lfs;
pub(crate) mod pack;
pub(crate) mod tree;
