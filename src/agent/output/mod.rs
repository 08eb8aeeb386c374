//! Reading what an agent says: verdicts, marks, file names and limits.

pub(crate) mod complaint;
pub(crate) mod file_hint;
pub(crate) mod marks;
pub(crate) mod rate_limit;
pub(crate) mod reply;
pub(crate) mod retry_time;
pub(crate) mod verdict;
pub(crate) mod verdict_parser;
