//! A run, its card and its events, as text.

use console::style;

use super::output::{table, toned};
use crate::narrate::{self, Tone};
use crate::run::view::{CardView, FailureView, GateView, RoundView, RunView, SubtaskView, UsageView, Waiting};
use crate::run::{CardReason, Event, Question, RunStatus, Source, SubtaskStatus};
use crate::support::text::{Text, count, list};

pub fn event(event: &Event) -> String {
    let (tone, words) = narrate::event(&event.kind);
    format!("{}  {}", style(event.timestamp.format("%H:%M:%S")).dim(), toned(tone, words))
}

pub fn run(view: &RunView) -> String {
    let (run, id) = (&view.summary, view.summary.id.short());
    let state = match run.status {
        RunStatus::InProgress => format!("{}, at the stage {}", run.status, run.stage),
        status => status.to_string(),
    };
    let target = run.target.as_ref().map(|target| format!(", onto {target}")).unwrap_or_default();
    let labels = run.labels.iter().map(|(key, value)| format!("{}={}", key.headline(60), value.headline(60)));
    let facts = [
        ("run", Some(run.id.to_string())),
        ("page", run.url.clone()),
        ("status", Some(state)),
        ("queue", view.queue_place.map(|place| format!("place {place} in the merge queue"))),
        ("waiting", view.waiting.as_ref().map(waiting)),
        ("repo", Some(format!("{}{target}", run.repo))),
        ("author", view.author.as_ref().map(ToString::to_string)),
        ("labels", Some(list(labels)).filter(|labels| !labels.is_empty())),
        ("tree", view.tree_hash.map(|tree| format!("{tree} (round {})", run.round))),
        (
            "budget",
            (run.round > 0)
                .then(|| format!("{} of {} revisions used", run.steering_iterations, view.max_plan_iterations)),
        ),
        ("cost", Some(narrate::usage(run.usage))),
        ("commit", run.merged_commit.map(String::from)),
        ("request", run.pull_request_url.as_ref().map(Text::to_string)),
    ];
    let facts = facts.into_iter().filter_map(|(name, value)| Some([style(name).dim().to_string(), value?]));
    let mut parts = vec![format!("{}\n{}", style(run.goal.headline(200)).bold(), table("  ", facts))];
    parts.extend(section("Subtasks", table("  ", view.subtasks.iter().map(subtask))));
    parts.extend(section("Gates", table("  ", view.gates.iter().map(gate))));
    parts.extend(section("Failures", view.gates.iter().flat_map(failures).collect::<Vec<_>>().join("\n")));
    let notices = view.notices.iter().map(|notice| [toned(Tone::Notable, notice.kind), notice.detail.to_string()]);
    parts.extend(section("Notices", table("  ", notices)));
    let question = |Question { subtask_id, question, .. }: &Question| {
        let answer = format!("reconvene steer {id} answer --subtask {subtask_id} -m \"your answer\"");
        format!("  {}\n{}\n    {}", toned(Tone::Notable, subtask_id), indented(question, "    "), style(answer).dim())
    };
    parts.extend(section("Questions", view.questions.iter().map(question).collect::<Vec<_>>().join("\n")));
    match &view.review {
        Some(open) => parts.extend(card(&id, open)),
        None if run.status == RunStatus::InProgress => parts.extend(section("Next", format!("  reconvene wait {id}"))),
        None => {}
    }
    parts.join("\n\n")
}

fn section(title: &str, body: String) -> Option<String> {
    (!body.is_empty()).then(|| format!("{}\n{body}", style(title).bold()))
}

fn indented(text: &str, indent: &str) -> String {
    text.trim_end().lines().map(|line| format!("{indent}{line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn subtask(subtask: &SubtaskView) -> [String; 6] {
    let (tone, files) = match subtask.status {
        SubtaskStatus::AssembleReady => (Tone::Good, count(subtask.files.len(), "file")),
        SubtaskStatus::Completed => (Tone::Good, "changed nothing".to_owned()),
        SubtaskStatus::Failed => (Tone::Bad, String::new()),
        SubtaskStatus::Asking => (Tone::Notable, String::new()),
        SubtaskStatus::Dropped | SubtaskStatus::Pending | SubtaskStatus::Dispatched | SubtaskStatus::Running => {
            (Tone::Plain, String::new())
        }
    };
    let files = if subtask.has_unfinished_work { "unfinished work is kept".to_owned() } else { files };
    let mut author = subtask.assigned_agent.as_ref().map(ToString::to_string).unwrap_or_default();
    if let Some(person) = &subtask.pushed_by {
        author = person.name().to_owned();
    }
    if !subtask.locked_out_agents.is_empty() {
        author += &format!(" (locked out: {})", list(&subtask.locked_out_agents));
    }
    [
        subtask.id.to_string(),
        toned(tone, subtask.status),
        author,
        count(subtask.turns as usize, "turn"),
        files,
        spent(subtask.usage),
    ]
}

fn gate(gate: &GateView) -> [String; 4] {
    let (tone, said) = gate.verdict.map_or((Tone::Plain, "has no result yet"), narrate::verdict);
    [
        gate.name.to_string(),
        gate.kind.to_string(),
        toned(tone, format!("{said}{}", if gate.flaky { " (flaky)" } else { "" })),
        gate.tests.as_ref().map_or_else(|| spent(gate.usage), narrate::test_counts),
    ]
}

/// Each with the first line of its message. `--json` has all of it.
fn failures(gate: &GateView) -> Vec<String> {
    let Some(tests) = &gate.tests else { return Vec::new() };
    let failure = |FailureView { name, message, mark, .. }: &FailureView| {
        let mark = toned(narrate::failure_tone(*mark), format!("{mark:5}"));
        format!("  {mark}  {}: {name}\n         {}", gate.name, message.headline(160)).trim_end().to_owned()
    };
    let rest = (tests.failed as usize).saturating_sub(tests.failures.len());
    let rest = (rest > 0 && !tests.failures.is_empty()).then(|| format!("  and {rest} more in {}", gate.name));
    tests.failures.iter().map(failure).chain(rest).collect()
}

/// Nothing where nothing was reported: the run's own line says "unknown".
fn spent(usage: UsageView) -> String {
    if usage.cost_usd.is_some() || usage.input_tokens.is_some() { narrate::usage(usage) } else { String::new() }
}

fn waiting(waiting: &Waiting) -> String {
    match waiting.until {
        Some(until) => format!("until {} UTC: {}", until.format("%F %T"), waiting.reason),
        None => waiting.reason.to_string(),
    }
}

fn round(round: &RoundView) -> [String; 4] {
    let gates = round.gates.iter().map(gate).map(|[name, _, said, _]| format!("{name} {said}"));
    let risks = list(round.risks.iter().map(|risk| risk.kind));
    [round.round.to_string(), round.tree_hash.short(), list(gates), toned(Tone::Bad, risks)]
}

fn card(id: &str, card: &CardView) -> Vec<String> {
    let entries = card.feedback.iter().map(|entry| {
        let remark = match (&entry.question, entry.source) {
            (Some(question), _) => format!(", answering: {}", question.headline(120)),
            _ if entry.disputes.is_some() => ", disagreeing".to_owned(),
            _ if entry.dismissed => format!(", finding {}, dismissed", entry.directive),
            (None, Source::Rubberduck | Source::Rai) => format!(", finding {}", entry.directive),
            (None, _) => String::new(),
        };
        let heading = format!("round {}, {} ({}){remark}", entry.round, entry.sender.headline(60), entry.source);
        let evidence =
            entry.evidence.iter().map(|it| format!("\n    {}", toned(Tone::Notable, it))).collect::<String>();
        format!("  {}{evidence}\n{}", style(heading).dim(), indented(&entry.feedback, "    "))
    });
    let omitted = Some(card.feedback_omitted).filter(|&n| n > 0).map(|n| format!("  ({n} older entries are left out)"));
    let risks =
        card.risks.iter().map(|risk| format!("  {}\n{}", toned(Tone::Bad, risk.kind), indented(&risk.detail, "    ")));
    let (tone, why) = narrate::card(card.reason);

    let mut next = vec![format!("reconvene open {id}")];
    if card.reason == CardReason::SetupFailed {
        next.push("reconvene up    # lets the private stack's worker see a new PATH or key".to_owned());
    }
    next.extend(card.reason.invites_retry().then(|| format!("reconvene steer {id} retry")));
    if card.plan.is_some() {
        next.extend([
            format!("reconvene plan --run {id} -o plan.toml    # to read it whole, or edit it"),
            format!("reconvene steer {id} start"),
        ]);
    }
    if card.reason == CardReason::Dispute
        && let Some(held) = card.feedback.iter().rfind(|entry| matches!(entry.source, Source::Rubberduck | Source::Rai))
    {
        next.extend(
            (!held.dismissed).then(|| {
                format!("reconvene steer {id} dismiss --finding {}    # sides with the author", held.directive)
            }),
        );
        next.push(format!("reconvene steer {id} retry    # after a dismissal, has the rest reviewed again"));
    }
    if card.reason == CardReason::PushRejected {
        next.push(format!("reconvene push {id}    # once you have committed a fix"));
    }
    if let Some(tree) = card.tree_hash.filter(|_| card.reason != CardReason::Question) {
        let risks: String = card.risks.iter().map(|risk| format!(" --accept-risk {}", risk.kind)).collect();
        let since =
            card.since_round.map(|round| format!("    # since round {round}, which you last saw; --full for all"));
        next.extend([
            format!("reconvene diff {id}{}", since.unwrap_or_default()),
            format!("reconvene approve {id} --tree {}{risks}", tree.short()),
        ]);
    }
    next.extend([format!("reconvene request-changes {id} -m \"what to change\""), format!("reconvene decline {id}")]);
    let parts = [
        section("Feedback so far", omitted.into_iter().chain(entries).collect::<Vec<_>>().join("\n")),
        section(
            "Rounds (approve takes --round)",
            table("  ", card.rounds.iter().filter(|_| card.rounds.len() > 1).map(round)),
        ),
        section("Risks", risks.collect::<Vec<_>>().join("\n")),
        section(&toned(tone, format!("{why} ({})", card.reason)), indented(&card.detail, "  ")),
        section("Next", indented(&next.join("\n"), "  ")),
    ];
    parts.into_iter().flatten().collect()
}
