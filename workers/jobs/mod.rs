//! The body of each kind of job.

mod assemble;
mod base;
mod check;
mod command_gate;
pub mod dispatch;
mod experiment;
mod merge;
mod prepare;
mod preview;
mod reviewer;
mod rewrites;
mod scribe;
mod setup;
mod turn;
mod workspace;
