//! Single tests' results: getting them out of a gate's command, reading them, and comparing them with the base's.
//!
//! All of it comes from untrusted code, so it is bounded, and it only informs: the exit status is the verdict.

mod collector;
mod compare;
pub mod formats;
mod narrowing;
pub mod output;
mod report_files;
mod results;

pub use self::collector::Collector;
pub use self::compare::compare;
pub use self::narrowing::rerun_words;
pub use self::results::{Case, CaseKind, Results};
