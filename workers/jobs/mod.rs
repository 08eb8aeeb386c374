//! The body of each kind of job.

pub(crate) mod assemble;
pub(crate) mod experiment;
pub(crate) mod gate;
pub(crate) mod merge;
pub(crate) mod prepare;
pub(crate) mod preview;
pub(crate) mod scribe;
pub(crate) mod turn;
pub(crate) mod workspace;
