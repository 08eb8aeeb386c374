//! A round's changes, laid out for a page.

pub(crate) mod changes;
mod colours;
pub(crate) mod file;
mod lines;
pub(crate) mod span;
