//! Finding the work at fault, by running a failed gate on parts of it.

pub(crate) mod evidence;
pub(crate) mod experiment;
pub(crate) mod inquiry;
pub(crate) mod search;
pub(crate) mod suspects;
