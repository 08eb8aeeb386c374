//! From feedback to a revision: its scope, the decision, and who writes next.

pub(crate) mod decision;
pub(crate) mod feedback;
pub(crate) mod hints;
pub(crate) mod lockout;
pub(crate) mod scope;
pub(crate) mod signal;
pub(crate) mod steer;
