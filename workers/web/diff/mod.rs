//! A round's changes, laid out for a page.

mod changes;
mod colours;
mod file;
mod lines;
