//! The agents that Reconvene knows by name: how each is started and signed in.

pub(crate) mod launch;
pub(crate) mod login;
pub(crate) mod login_file;
pub mod opencode;
pub(crate) mod table;
