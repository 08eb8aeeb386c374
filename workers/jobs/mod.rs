//! The body of each kind of job.

mod apply;
mod assemble;
mod base;
mod check;
mod command_gate;
pub mod dispatch;
mod draft;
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
