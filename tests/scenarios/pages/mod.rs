//! The pages, as a reviewer uses them.
