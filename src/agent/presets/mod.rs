//! The agents that Reconvene knows by name: how each is started and signed in.

pub(crate) mod advice;
pub(crate) mod claude;
pub(crate) mod gemini;
pub(crate) mod hooks;
pub(crate) mod launch;
pub(crate) mod login;
pub(crate) mod login_file;
pub mod opencode;
pub(crate) mod settings;
pub(crate) mod state;
pub(crate) mod table;
