//! Feedback in a prompt. What people have said comes first, and what they have set aside is left out.

use std::collections::HashSet;

use super::page::Page;
use super::{Brief, FEEDBACK_FILE};
use crate::run::{Directive, DirectiveId, DirectiveStatus, Feedback, FeedbackEntry, Run, Source, SubtaskNo, TurnSpec};
use crate::support::text::list;

pub(super) const NEWEST_FEEDBACK: usize = 16_000;
const MOST_ANSWERS: usize = 20;

impl Brief<'_> {
    /// For an author if there is a `turn`. `show` is applied to whatever a person or an agent wrote.
    pub(super) fn feedback(&self, page: &mut Page, turn: Option<&TurnSpec>, show: fn(&str) -> String) {
        let Feedback { mut entries, omitted } = self.run.feedback();
        entries.retain(|entry| entry.question.is_none() && !entry.dismissed);
        let newest = entries.last().map(|entry| entry.directive);
        let write = |page: &mut Page, entry: &FeedbackEntry| {
            let directive = &self.run.directives[entry.directive];
            let is_task = turn.is_some_and(|turn| turn.consumes.contains(&entry.directive));
            let mark = match turn {
                Some(_) if is_task => " (about your subtask: address this now)",
                Some(turn) if directive.implicated.contains(&turn.subtask) => " (about your subtask)",
                _ => "",
            };
            let is_at_length = is_task || Some(entry.directive) == newest;
            let text =
                if is_at_length { directive.feedback.shortened(NEWEST_FEEDBACK) } else { entry.feedback.clone() };
            page.text(format!("## {}{mark}", heading(self.run, directive)));
            entry.evidence.iter().for_each(|evidence| page.text(show(&format!("Experiments showed: {evidence}"))));
            page.text(show(if text.is_blank() { "It gave no reason." } else { &text }));
        };
        let (mut people, mut machines) = (self.answers(turn, show), Page::default());
        for entry in &entries {
            write(if entry.source == Source::HumanReview { &mut people } else { &mut machines }, entry);
        }
        if !people.0.is_empty() {
            let rank = "Where a check, a reviewer or the plan says otherwise, the person's word holds. Do not undo it.";
            page.section("What people have said", format!("{rank}\n\n{}", people.0));
        }
        page.section("Feedback from checks and agents", &machines.0);
        if !entries.is_empty() {
            let left_out =
                if omitted > 0 { format!("{omitted} older entries are left out here. ") } else { String::new() };
            page.text(format!("{left_out}The full texts are in {}.", self.folder.join(FEEDBACK_FILE).display()));
        }
    }

    /// An author gets those given to it and to the authors that it builds on.
    fn answers(&self, turn: Option<&TurnSpec>, show: fn(&str) -> String) -> Page {
        let (run, mut page) = (self.run, Page::default());
        let mut answers: Vec<_> = run.directives.iter().filter(|(_, directive)| directive.question.is_some()).collect();
        if let Some(turn) = turn.filter(|_| !answers.is_empty()) {
            let below = run.dependencies_of(turn.subtask);
            let concerns = |asker: &SubtaskNo| *asker == turn.subtask || below.contains(asker);
            answers.retain(|(_, answer)| answer.named.iter().any(concerns));
        }
        for (id, answer) in &answers[answers.len().saturating_sub(MOST_ANSWERS)..] {
            let is_task = turn.is_some_and(|turn| turn.consumes.contains(id));
            page.text(format!("## {}{}", heading(run, answer), if is_task { " (go on with this now)" } else { "" }));
            page.text(show(&exchange(answer, if is_task { NEWEST_FEEDBACK } else { 2_000 })));
        }
        page
    }
}

fn exchange(answer: &Directive, limit: usize) -> String {
    format!("Asked: {}\nAnswered: {}", answer.question.as_deref().unwrap_or_default(), answer.feedback.shortened(limit))
}

fn heading(run: &Run, directive: &Directive) -> String {
    let (round, sender, subtask) =
        (directive.round, directive.sender.name.headline(80), list(run.subtask_ids(&directive.named)));
    if directive.question.is_some() {
        format!("{sender} answers the author of {subtask}")
    } else if directive.verb().is_some()
        && directive.status == DirectiveStatus::Applied
        && directive.implicated.is_empty()
    {
        format!("{sender} to the planner, about an earlier draft of the plan")
    } else if directive.is_dispute() {
        format!("Round {round}, the author of {subtask} disagrees")
    } else {
        format!("Round {round}, {} from {sender} ({})", directive.severity(), directive.source())
    }
}

/// The contents of [`FEEDBACK_FILE`].
pub fn full_feedback(run: &Run) -> String {
    let dismissed: HashSet<DirectiveId> = run.dismissals().map(|(finding, _)| finding).collect();
    let mut page = Page::default();
    for directive in run.all_feedback().into_iter().filter(|id| !dismissed.contains(id)).map(|id| &run.directives[id]) {
        page.text(format!("## {}", heading(run, directive)));
        directive.evidence.iter().for_each(|evidence| page.text(&**evidence));
        page.text(if directive.question.is_some() {
            exchange(directive, usize::MAX)
        } else {
            directive.feedback.to_string()
        });
    }
    page.0
}
