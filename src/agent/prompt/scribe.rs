//! What the scribe is told.

use super::page::{Page, quoted};
use super::{Brief, LESSON_MARK};

impl Brief<'_> {
    pub fn scribe(&self) -> String {
        let mut page = Page::default();
        page.text(
            "A plan for the git repository in your current folder has been delivered. From the feedback that it got, draw \
             the lessons that would spare future authors in this repository the same corrections.",
        );
        page.section("The goal", quoted(&self.run.submission.goal));
        self.feedback(&mut page, None, quoted);
        self.standing_advice(&mut page, quoted);
        page.section(
            "Your answer",
            format!(
                "Write at most five lessons, each one sentence on a line of its own that starts with `{LESSON_MARK}`. Give only \
                 what will hold for other tasks too: conventions, traps, how to build and test. Repeat no known lesson, and \
                 include no secret. If there is nothing to learn, say so and write no such line."
            ),
        );
        page.0
    }
}
