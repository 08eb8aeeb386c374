//! The body of each kind of job.

mod assemble;
mod check;
pub mod dispatch;
mod experiment;
mod merge;
mod prepare;
mod preview;
mod scribe;
mod turn;
mod workspace;
