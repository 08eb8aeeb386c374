//! Reconvene's library, which the two programs share. It is not a public interface.
//!
//! Imports point one way: `cli` and the workers use the adapters, and the adapters use `run`, which is pure.

pub mod agent;
pub mod broker;
pub mod cli;
pub mod forge;
pub mod git;
pub mod home;
pub mod narrate;
pub mod plan;
pub mod pool;
pub mod run;
pub mod sandbox;
pub mod settings;
pub mod stack;
pub mod store;
pub mod suite;
pub mod support;
pub mod wire;
pub mod workspace;
