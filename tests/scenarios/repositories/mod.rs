//! Real repositories and unruly agents.
