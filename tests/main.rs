//! The whole suite, as one program.

mod pure;
