//! From feedback to a revision.

mod decision;
mod feedback;
mod lockout;
mod resuming;
mod scope;
mod signals;
mod steers;

use super::*;
