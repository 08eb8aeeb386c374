//! Checking a tree with the gates.

pub(crate) mod gates;
pub(crate) mod protect;
