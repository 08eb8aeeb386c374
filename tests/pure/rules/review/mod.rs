//! The card, and what a person can do with it.

mod card;
mod preview;
mod risks;

use super::*;
