//! The card, and what a person can do with it.

pub(crate) mod card;
pub(crate) mod choice;
pub(crate) mod notice;
pub(crate) mod preview;
pub(crate) mod risks;
