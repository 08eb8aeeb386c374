//! Checking a tree with the gates.

pub(crate) mod check;
pub(crate) mod gates;
pub(crate) mod protect;
