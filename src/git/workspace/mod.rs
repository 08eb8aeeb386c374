//! A job's files: checking them out, and saving what a turn made of them.

pub(crate) mod choice;
pub(crate) mod commit;
pub(crate) mod copy;
pub(crate) mod job_repository;
pub(crate) mod left_out;
pub(crate) mod lock;
pub(crate) mod rescue;
pub(crate) mod setup_mark;
pub(crate) mod slot;
pub(crate) mod staged;
pub(crate) mod status;
pub(crate) mod submodule;
pub(crate) mod untracked;
pub(crate) mod write;
