//! No author's work vanishes.

mod as_git_would;
mod clocks;
mod conflicts;
mod setup;
mod staging;
mod unfinished;

use super::repositories::{checks, one_turn, passes_at_once, strict};
use crate::harness::*;

/// The details of the run's notices of one kind.
pub(super) fn notices(run: &Value, kind: &str) -> Vec<String> {
    let all = run["notices"].as_array().unwrap().iter();
    all.filter(|notice| notice["kind"] == kind).map(|notice| text(&notice["detail"])).collect()
}

const KEEPS_ITS_PROMPT: &str = r#"cat > "$SHARED/prompt-$RECONVENE_SUBTASK-$RECONVENE_TURN""#;
