//! Checking a tree with the gates.

pub(crate) mod base;
pub(crate) mod check;
pub(crate) mod flakes;
pub(crate) mod gates;
pub(crate) mod protect;
pub(crate) mod report;
pub(crate) mod signals;
