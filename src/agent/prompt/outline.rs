//! The plan, as authors and reviewers are shown it.

use std::collections::BTreeSet;

use super::page::{Page, bullets};
use crate::run::{Run, SubtaskNo, Verb};
use crate::support::text::list;

pub(super) const PLAN_LINES: usize = 40;

/// A line for each subtask, with the files that it has changed so far. Of a long plan, those near `focus`.
pub(super) fn outline(run: &Run, focus: Option<SubtaskNo>) -> String {
    let near =
        focus.into_iter().flat_map(|focus| [focus].into_iter().chain(run.subtasks[focus].depends_on.iter().copied()));
    let mut shown: BTreeSet<_> = near.take(PLAN_LINES).collect();
    shown.extend(run.live_subtasks().take(PLAN_LINES - shown.len()));
    let line = |&number: &SubtaskNo| {
        let (planned, files) = (run.definition(number), list(run.subtasks[number].paths()));
        let task = planned.title.as_ref().filter(|title| !title.is_blank()).unwrap_or(&planned.prompt).headline(160);
        match label(run, number) {
            label if Some(number) == focus => format!("{label}: yours"),
            label if files.is_empty() => format!("{label}: {task}"),
            label => format!("{label}: {task} [has changed {files}]"),
        }
    };
    let rest =
        Some(run.live_subtasks().count() - shown.len()).filter(|&rest| rest > 0).map(|rest| format!("and {rest} more"));
    let dropped = run.subtasks.values().filter(|subtask| subtask.dropped).map(|subtask| subtask.definition.id.as_str());
    let from_the_draft = run.directives.values().filter(|act| act.verb() == Some(Verb::Drop) && act.named.is_empty());
    let is_gone = |id: &&str| run.definitions().all(|planned| planned.id.as_str() != *id);
    let dropped = Some(list(dropped.chain(from_the_draft.map(|act| &*act.feedback).filter(is_gone))))
        .filter(|ids| !ids.is_empty());
    let dropped = dropped.map(|ids| format!("A person has dropped {ids}. That part of the goal is no longer wanted."));
    bullets(shown.iter().map(line).chain(rest).chain(dropped))
}

fn label(run: &Run, number: SubtaskNo) -> String {
    let subtask = &run.subtasks[number];
    let after = Some(list(run.subtask_ids(&subtask.depends_on))).filter(|ids| !ids.is_empty());
    let remark = match (&subtask.pushed, after) {
        (Some(_), _) => " (a person's own commit)".to_owned(),
        (None, after) => after.map(|ids| format!(" (after {ids})")).unwrap_or_default(),
    };
    format!("{}{remark}", subtask.definition.id)
}

/// The contents of [`PLAN_FILE`](super::PLAN_FILE).
pub fn full_plan(run: &Run) -> String {
    let mut page = Page::default();
    for subtask in run.live_subtasks() {
        page.section(&label(run, subtask), &*run.definition(subtask).prompt);
    }
    page.0
}
