//! Small pieces that know nothing of runs, and that any other folder may use.

pub(crate) mod flag;
pub mod http;
pub(crate) mod keyword;
pub mod limits;
pub mod output;
pub mod recent;
pub mod retry;
pub mod tasks;
pub mod text;
