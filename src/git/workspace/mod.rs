//! A job's files: checking them out, and saving what a turn made of them.

pub(crate) mod commit;
pub(crate) mod copy;
pub(crate) mod job_repository;
pub(crate) mod lock;
pub(crate) mod setup_mark;
pub(crate) mod slot;
pub(crate) mod status;
pub(crate) mod submodule;
pub(crate) mod untracked;
pub(crate) mod write;
