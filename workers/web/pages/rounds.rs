//! Each round, with what its gates found and the feedback that it drew.

use reconvene::narrate;
use reconvene::plan::Gate;
use reconvene::run::view::TestsView;
use reconvene::run::{Feedback, FeedbackEntry, RoundNo, Run, Source, Stage};
use reconvene::support::text::list;

use super::words::{self, Badge};

pub struct GateLine<'a> {
    pub gate: &'a Gate,
    pub mark: Badge,
    pub is_flaky: bool,
    pub tests: Option<TestsView>,
}

pub fn gates<'a>(run: &'a Run, number: &RoundNo) -> Vec<GateLine<'a>> {
    let is_at_its_gates = run.state.stage() == Stage::Gates && run.state.round == Some(*number);
    let unstarted = run.unstarted_gates(*number);
    let line = |(place, gate): (_, &'a Gate)| {
        let result = run.rounds[*number].result(place);
        let mark = match result {
            Some(result) => Badge::toned(narrate::verdict(result.finding.verdict)),
            None if is_at_its_gates && unstarted.contains(&place) => Badge::new("plain", "waiting"),
            None if is_at_its_gates => Badge::new("busy", "running"),
            None if !gate.after.is_empty() => Badge::new("plain", "did not run"),
            None => Badge::new("plain", "did not finish"),
        };
        GateLine { gate, mark, is_flaky: result.is_some_and(|it| it.flaky), tests: result.and_then(TestsView::of) }
    };
    run.gates().map(line).collect()
}

/// The subtasks whose work is not that of the round before.
pub fn revised(run: &Run, number: &RoundNo) -> String {
    let new = run.revised_since(RoundNo(number.0 - 1), *number);
    list(new.map(|(subtask, work)| format!("{} by {}", run.definition(subtask).id, work.author)))
}

/// One piece of feedback.
pub struct Remark {
    pub entry: FeedbackEntry,
    pub mark: Badge,
    /// The subtasks that it was found to be about.
    pub about: String,
    pub is_open: bool,
    pub can_be_dismissed: bool,
}

/// Newest first, with the count of those that are left out.
pub fn feedback(run: &Run) -> (Vec<Remark>, usize) {
    let Feedback { entries, omitted } = run.feedback();
    let asked_last = entries.iter().rfind(|entry| entry.source == Source::HumanReview).map(|entry| entry.directive);
    let remark = |entry: FeedbackEntry| Remark {
        mark: match entry {
            FeedbackEntry { dismissed: true, .. } => Badge::new("ended", "dismissed"),
            FeedbackEntry { question: Some(_), .. } => Badge::new("plain", "answered"),
            FeedbackEntry { disputes: Some(_), .. } => Badge::new("notable", "disagrees"),
            _ => words::severity(entry.severity),
        },
        can_be_dismissed: !entry.dismissed && run.directives[entry.directive].is_a_reviewers(),
        about: list(run.subtask_ids(&run.directives[entry.directive].implicated)),
        is_open: !entry.dismissed && (Some(entry.round) >= run.state.round || Some(entry.directive) == asked_last),
        entry,
    };
    (entries.into_iter().rev().map(remark).collect(), omitted)
}
