//! Everything that is said to agents. `tests/pure/prompts` has each prompt as they read it.

mod author;
mod feedback;
mod outline;
mod page;
mod planner;
mod reviewer;
mod scribe;

use std::path::Path;

pub use self::author::Situation;
pub use self::feedback::full_feedback;
pub use self::outline::full_plan;
use self::page::{Page, bullets};
pub use self::planner::Assignment;
pub use self::reviewer::ask_again;
use crate::plan::{Agent, Gate};
use crate::run::Run;
use crate::support::text::Text;

/// In the brief folder: every piece of feedback, uncut.
pub const FEEDBACK_FILE: &str = "feedback.md";
/// In the brief folder: the whole change under review.
pub const DIFF_FILE: &str = "changes.diff";
/// In the brief folder: every subtask's prompt, uncut.
pub const PLAN_FILE: &str = "plan.md";
/// In the brief folder: how the work that a subtask is built on has changed since its last turn.
pub const BENEATH_FILE: &str = "beneath.diff";
/// What starts each of the scribe's lessons.
pub const LESSON_MARK: &str = "LESSON:";

/// What every prompt of a job can draw on.
pub struct Brief<'a> {
    pub run: &'a Run,
    pub agent: &'a Agent,
    /// The folder with the full texts, as the agent sees it.
    pub folder: &'a Path,
    pub lessons: &'a [Text],
}

/// In the brief folder: all that a gate printed in the last round.
pub fn output_file(gate: &Gate) -> String {
    format!("{}.log", gate.name)
}

impl Brief<'_> {
    fn standing_advice(&self, page: &mut Page, show: fn(&str) -> String) {
        page.section("Lessons from earlier runs in this repository", show(&bullets(self.lessons)));
        page.section("Your standing instructions", show(self.agent.instructions.as_deref().unwrap_or_default()));
    }
}
