//! One file for each command, whose doc comments are its help.

pub(crate) mod approve;
pub(crate) mod checkout;
pub(crate) mod completions;
pub(crate) mod decline;
pub(crate) mod demo;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod down;
pub(crate) mod events;
pub(crate) mod init;
pub(crate) mod list;
pub(crate) mod logs;
pub(crate) mod migrate;
pub(crate) mod notes;
pub(crate) mod open;
pub(crate) mod plan;
pub(crate) mod preview;
pub(crate) mod prune;
pub(crate) mod push;
pub(crate) mod request_changes;
pub(crate) mod run;
pub(crate) mod status;
pub(crate) mod steer;
pub(crate) mod token;
pub(crate) mod up;
pub(crate) mod wait;
