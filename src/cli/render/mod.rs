//! What the terminal shows.

pub(crate) mod live;
pub(crate) mod output;
pub(crate) mod show;
