//! What is written into a pull request. Whatever an agent may have written is set as code, and can act on nothing.

use std::sync::LazyLock;

use reconvene::narrate;
use reconvene::run::view::TestsView;
use reconvene::run::{Approval, CommitId, GateResult, OpenThread, RoundNo, Run, SubtaskNo, Work};
use reconvene::support::text::Text;
use regex::Regex;

/// GitHub takes 65,536 characters. Of those, subtasks get this many.
const ROOM_FOR_SUBTASKS: usize = 30_000;
const MOST_ANSWERERS: usize = 12;

pub fn description(run: &Run, approval: &Approval, web_url: Option<&str>) -> String {
    let round = &run.rounds[approval.round];
    let mut parts = vec![run.submission.goal.shortened(8_000).trim().to_owned(), "## Subtasks".to_owned()];
    let (mut room, listed) = (ROOM_FOR_SUBTASKS, parts.len());
    parts.extend(round.included.iter().map(|(number, work)| subtask(run, *number, work)).take_while(|part| {
        room = room.saturating_sub(part.len());
        room > 0
    }));
    parts.extend(
        Some(round.included.len() + listed - parts.len())
            .filter(|&rest| rest > 0)
            .map(|rest| format!("And {rest} more.")),
    );

    let gates: String = round.results.iter().map(|result| gate(run, result)).collect();
    parts.push(format!("## Gates\n\n{}", if gates.is_empty() { "None are configured." } else { gates.trim_end() }));
    if !approval.accepted_risks.is_empty() {
        parts.push("## Risks that were accepted".to_owned());
        parts.extend(
            run.risks(approval.round).iter().map(|risk| format!("`{}`\n\n{}", risk.kind, fenced(&risk.detail, 1_500))),
        );
    }
    let link = web_url.map_or(format!("run `{}`", run.id), |url| {
        format!("[run {}]({}/runs/{})", run.id.short(), url.trim_end_matches('/'), run.id)
    });
    parts.push(format!("---\n\nThis is round {} of Reconvene's {link}. A line comment, or a review that requests changes, goes to the agents.", approval.round));
    parts.join("\n\n")
}

fn subtask(run: &Run, number: SubtaskNo, work: &Work) -> String {
    let (planned, pushed) = (run.definition(number), &run.subtasks[number].pushed);
    let author = if pushed.is_some() { "a person's own commit".to_owned() } else { format!("by `{}`", work.author) };
    let title = planned.title.as_ref().filter(|_| pushed.is_none()).unwrap_or(&planned.prompt).headline(200);
    let words = if pushed.is_some() { work.summary.clone() } else { format!("{title}\n\n{}", work.summary).into() };
    format!("`{}`, {author}\n\n{}", planned.id, fenced(&words, 1_500))
}

fn gate(run: &Run, result: &GateResult) -> String {
    let counts = TestsView::of(result).map(|tests| format!(" ({})", narrate::test_counts(&tests))).unwrap_or_default();
    format!("- `{}` {}{counts}\n", run.gate(result.gate).name, narrate::verdict(result.finding.verdict).1)
}

pub fn answer_mark(run: &Run, open: &OpenThread) -> String {
    format!("<!-- reconvene {} answers {} -->", run.id, open.comment)
}

/// The rounds are the one that was commented on, and the one that is now approved.
pub fn answer(run: &Run, (earlier, now): (RoundNo, RoundNo), open: &OpenThread, head: CommitId) -> String {
    let revised: Vec<_> = run.revised_since(earlier, now).map(|(subtask, _)| subtask).collect();
    let answerers = run.rounds[now].included.iter().filter(|(subtask, _)| open.subtasks.contains(subtask));
    let words = |(subtask, work): &(SubtaskNo, std::sync::Arc<Work>)| {
        let change =
            if revised.contains(subtask) { format!("was revised in {head}") } else { "is unchanged".to_owned() };
        let is_new = run.rounds[earlier].included.iter().all(|(it, old)| it != subtask || old.summary != work.summary);
        let has_spoken = !work.summary.is_blank() && (is_new || revised.contains(subtask));
        let said =
            has_spoken.then(|| format!(" Its author, `{}`, says:\n\n{}", work.author, fenced(&work.summary, 2_000)));
        format!("`{}` {change}.{}\n\n", run.definition(*subtask).id, said.unwrap_or_default())
    };
    let words: String = answerers.take(MOST_ANSWERERS).map(words).collect();
    format!("{}{}", if words.is_empty() { "That work was taken out.\n\n" } else { &words }, answer_mark(run, open))
}

/// A squash merge makes a commit's message of the text, fences and all. So a word joiner also breaks each reference.
fn fenced(words: &Text, limit: usize) -> String {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)([@#!]|gh-|/issues/|/pulls?/|<!-)([\w-])").expect("a valid pattern"));
    let words = words.shortened(limit);
    let longest = words.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", REFERENCE.replace_all(words.trim(), "${1}\u{2060}${2}"))
}
