//! A run's events and cards in plain words, for the terminal and for pages.

use crate::plan::SubtaskId;
use crate::run::{
    CardReason, Decision, Direction, EventKind, ExperimentKind, FailureMark, FallbackReason, Observation,
    PreviewStatus, Rotation, SteeringKind, TurnRef, Verdict, view,
};
use crate::support::text::{Text, count, list};

/// How a line should strike the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Bad,
    /// The loop made a choice, or wants one.
    Notable,
}

const HEADLINE: usize = 160;

pub fn event(kind: &EventKind) -> (Tone, String) {
    use Tone::{Bad, Good, Notable, Plain};
    let who = |turn: &TurnRef| format!("{}: {}", turn.subtask_id, turn.assigned_agent);
    match kind {
        EventKind::Started { goal, .. } => (Plain, format!("started: {}", goal.headline(HEADLINE))),
        EventKind::Dispatched(turn) => {
            (Plain, format!("{}: turn {} is queued for {}", turn.subtask_id, turn.turn, turn.assigned_agent))
        }
        EventKind::Running(turn) => (Plain, format!("{} starts turn {}", who(turn), turn.turn)),
        EventKind::AssembleReady(ended) => {
            (Good, format!("{} changed {}", who(&ended.turn), count(ended.files_changed, "file")))
        }
        EventKind::Completed(ended) => (Good, format!("{} finished, and changed nothing", who(&ended.turn))),
        EventKind::Asked { turn, question } => (Notable, format!("{} asks{}", who(turn), saying(question))),
        EventKind::Disputed { turn, dispute, .. } => (Notable, format!("{} disagrees{}", who(turn), saying(dispute))),
        EventKind::Pushed { subtask_id, author, error: None } => {
            (Good, format!("{subtask_id}: {}'s commit is in", author.name()))
        }
        EventKind::Pushed { subtask_id, author, error: Some(error) } => {
            (Bad, format!("{subtask_id}: {}'s commit is left out{}", author.name(), saying(error)))
        }
        EventKind::PlanDrafted { subtasks } => {
            (Notable, format!("the plan is: {}", list(subtasks.iter().map(|it| &it.id))))
        }
        EventKind::Paused { turn, reason, until } => (
            Notable,
            format!(
                "{}: paused until {} UTC: {}",
                turn.subtask_id,
                until.format("%H:%M:%S"),
                reason.headline(HEADLINE)
            ),
        ),
        EventKind::SubtaskFailed(turn) => (Bad, format!("{}: given up until a person acts", turn.subtask_id)),
        EventKind::TurnFailed { turn, reason, evidence } => {
            (Bad, format!("{} failed ({reason}){}", who(turn), saying(&evidence.error)))
        }
        EventKind::TurnCancelled { turn, reason, .. } => {
            (Plain, format!("{}: turn {} is cancelled ({reason})", turn.subtask_id, turn.turn))
        }
        EventKind::AssemblyStarted { round, included_subtask_ids, .. } => {
            (Plain, format!("round {round}: assembling {}", count(included_subtask_ids.len(), "subtask")))
        }
        EventKind::GateCompleted { gate, round, flaky: true, .. } => {
            (Notable, format!("round {round}: the gate {gate} failed once and then passed, so it is flaky"))
        }
        EventKind::GateCompleted { gate, round, verdict, .. } => {
            let (tone, said) = self::verdict(*verdict);
            (tone, format!("round {round}: the gate {gate} {said}"))
        }
        EventKind::ExperimentCompleted { gate, round, experiment: kind, subtask_ids, observed } => {
            let said = match observed {
                Observation::Passed => "passes",
                Observation::Failed => "fails",
                Observation::OnlyOldFailures => "fails only as on the base",
                Observation::TimedOut => "times out",
                Observation::MetLimit => "meets a limit of the worker's",
                Observation::CouldNotRun => "could not run",
            };
            (Plain, format!("round {round}: experiment: {gate} {said} {}", experiment(*kind, subtask_ids)))
        }
        EventKind::BlameResolved { subtask_ids, experiments, evidence, .. } => (
            Notable,
            format!("after {}, the blame is on {}. {evidence}", count(*experiments, "experiment"), list(subtask_ids)),
        ),
        EventKind::RaiError { .. } => {
            (Bad, "the safety reviewer gave no readable verdict, which counts as RED".to_owned())
        }
        EventKind::SteeringReceived { source, feedback, .. } => {
            (Plain, format!("feedback from {source}{}", saying(feedback)))
        }
        EventKind::ScopeFallback { evidence: Some(evidence), .. } => {
            (Notable, format!("every subtask is implicated. {evidence}"))
        }
        EventKind::ScopeFallback { reason: FallbackReason::NoTargetFiles, .. } => {
            (Notable, "the feedback names no file, so every subtask is implicated".to_owned())
        }
        EventKind::ScopeFallback { named_files, .. } => {
            (Notable, format!("no subtask changed {}, so every subtask is implicated", list(named_files)))
        }
        EventKind::Decision(made) => (Notable, decision(made)),
        EventKind::ChangesRequested { implicated_subtask_ids: sent, dependent_subtask_ids: rebuilt, .. } => {
            let rebuilt =
                if rebuilt.is_empty() { String::new() } else { format!("; to be rebuilt on that: {}", list(rebuilt)) };
            (Notable, format!("sent back: {}{rebuilt}", list(sent)))
        }
        EventKind::ReviewRequested { reason, .. } => (Notable, format!("a card is open ({reason})")),
        EventKind::Steering { kind: SteeringKind::RequestChanges, sender, .. } => {
            (Notable, format!("{sender} requests changes, which refills the budget"))
        }
        EventKind::Steering { kind, sender, note, subtask_ids, finding, .. } => {
            let ids = if subtask_ids.is_empty() { "a subtask".to_owned() } else { list(subtask_ids) };
            let act = match (kind, finding) {
                (SteeringKind::Answer, _) => format!("answers {ids}"),
                (SteeringKind::Add, _) => format!("adds {ids}"),
                (SteeringKind::Drop, _) => format!("drops {ids}"),
                (SteeringKind::Push, _) => format!("pushes {}", count(subtask_ids.len(), "commit")),
                (SteeringKind::Start, _) => "starts the plan".to_owned(),
                (_, Some(finding)) => format!("dismisses finding {finding}"),
                _ if subtask_ids.is_empty() => format!("steers with {kind}"),
                _ => format!("steers with {kind} for {ids}"),
            };
            (Notable, format!("{sender} {act}{}", saying(note)))
        }
        EventKind::Preview { round, status: PreviewStatus::Failed, reason, .. } => {
            (Bad, format!("round {round}: the preview failed{}", reason.as_ref().map(saying).unwrap_or_default()))
        }
        EventKind::Preview { round, url: Some(url), .. } => (Plain, format!("round {round}: the preview is at {url}")),
        EventKind::Preview { round, status, .. } => (Plain, format!("round {round}: the preview is {status}")),
        EventKind::Notice(notice) => (Notable, notice.detail.headline(400)),
        EventKind::Approved { reviewer, round, .. } => (Good, format!("{reviewer} approves round {round}")),
        EventKind::Declined { reviewer, feedback, .. } => {
            (Bad, format!("{reviewer} declines the work{}", feedback.as_ref().map(saying).unwrap_or_default()))
        }
        EventKind::MergeStarted { .. } => (Plain, "delivering".to_owned()),
        EventKind::BatchChecked { gate, runs, narrowed, passed } => {
            let what = if *narrowed { "the tests that failed in" } else { "the gate" };
            let (runs, result) =
                (count(*runs as usize, "run"), if *passed { "no new failure" } else { "a new failure" });
            (Plain, format!("merge queue: {what} {gate}, on the first {runs}: {result}"))
        }
        EventKind::BatchJoined { lead_run_id } => {
            (Plain, format!("merge queue: it has passed in the batch of {}", lead_run_id.short()))
        }
        EventKind::InPullRequest { url, commit_hash, .. } => {
            (Good, format!("{} is in the pull request {url}", commit_hash.short()))
        }
        EventKind::MergeCompleted { commit_hash } => (Good, format!("delivered as {}", commit_hash.short())),
        EventKind::MergeFailed { reason } => (Bad, format!("not delivered{}", saying(reason))),
        EventKind::ScribeCompleted { reason: None, .. } => (Plain, "the scribe has written its notes".to_owned()),
        EventKind::ScribeCompleted { reason: Some(reason), .. } => {
            (Bad, format!("the scribe wrote no notes{}", saying(reason)))
        }
        EventKind::RunCompleted { .. } => (Good, "the run is complete".to_owned()),
        EventKind::Stopped { reason } => (Bad, format!("the run is stopped{}", saying(reason))),
    }
}

/// What an experiment ran its gate on.
pub fn experiment(kind: ExperimentKind, subtasks: &[SubtaskId]) -> String {
    match kind {
        ExperimentKind::Again => "on a second run".to_owned(),
        ExperimentKind::Base => "on the base".to_owned(),
        ExperimentKind::Subset => format!("with only {}", list(subtasks)),
        ExperimentKind::Narrowed if subtasks.is_empty() => "on the base, for the tests in question".to_owned(),
        ExperimentKind::Narrowed => format!("with only {}, for the tests in question", list(subtasks)),
        ExperimentKind::Restored => "with the protected files put back".to_owned(),
    }
}

fn saying(text: &Text) -> String {
    if text.is_blank() { String::new() } else { format!(": {}", text.headline(HEADLINE)) }
}

fn decision(made: &Decision) -> String {
    let why = made.rationale.split_once(": ").map_or(&made.rationale[..], |(_, why)| why);
    let hand_over = |rotation: &Rotation| {
        let Rotation { subtask_id, rotated_from, rotated_to, locked_out_roster } = rotation;
        let locked = if locked_out_roster.contains(rotated_from) { ", who is now locked out of it" } else { "" };
        format!("{rotated_to} takes {subtask_id} over from {rotated_from}{locked}")
    };
    match made.decision {
        Direction::Proceed => format!("a person is asked: {why}"),
        Direction::Advisory => format!("noted: {why}"),
        _ if !made.rotations.is_empty() => format!("hand-over: {}", list(made.rotations.iter().map(hand_over))),
        Direction::InPlaceSteer => format!("{} to be revised in place: {why}", list(&made.subtask_ids)),
        Direction::DispatchFresh => format!("{} to start a new conversation: {why}", list(&made.subtask_ids)),
    }
}

pub fn verdict(verdict: Verdict) -> (Tone, &'static str) {
    match verdict {
        Verdict::Pass => (Tone::Good, "passes"),
        Verdict::Advisory => (Tone::Notable, "passes, with advice"),
        Verdict::RequestChanges => (Tone::Bad, "requests changes"),
        Verdict::Blocking => (Tone::Bad, "blocks the work"),
        Verdict::Error => (Tone::Bad, "could not run"),
    }
}

/// Such as `118 passed, 2 failed`.
pub fn test_counts(tests: &view::TestsView) -> String {
    let counts = [(tests.passed, "passed"), (tests.failed, "failed"), (tests.skipped, "skipped")];
    let words = list(counts.iter().filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}")));
    if words.is_empty() { "no tests".to_owned() } else { words }
}

pub fn failure_tone(mark: FailureMark) -> Tone {
    match mark {
        FailureMark::New => Tone::Bad,
        FailureMark::Old => Tone::Plain,
        FailureMark::Flaky => Tone::Notable,
    }
}

/// Why a person is looking at the card.
pub fn card(reason: CardReason) -> (Tone, &'static str) {
    let why = match reason {
        CardReason::GatesPassed => return (Tone::Good, "The work is ready for your review"),
        CardReason::BudgetExhausted => "The agents could not satisfy the gates within their budget",
        CardReason::LockoutNoContext => "The work was rejected with nothing to go on",
        CardReason::RaiRed => "The safety gate stopped the work",
        CardReason::BlockingFeedback => "Blocking feedback stopped the work",
        CardReason::StaleFeedback => "Feedback arrived about an earlier tree",
        CardReason::TurnFailed => "Some subtasks could not be done",
        CardReason::GateError => "A gate could not run",
        CardReason::SetupFailed => "The run could not be set up",
        CardReason::MergeBlocked => "The approved work could not be delivered",
        CardReason::CostLimit => "The run has reached its cost limit",
        CardReason::BaseFailing => return (Tone::Notable, "A gate fails, but it fails without this work too"),
        CardReason::Question => return (Tone::Notable, "An author has a question"),
        CardReason::Dispute => return (Tone::Notable, "An author and a reviewer disagree"),
        CardReason::PlanReview => return (Tone::Notable, "A plan is drafted, and waits for you"),
        CardReason::PushRejected => "The work was rejected with a person's own commits in it",
        CardReason::NoChanges => return (Tone::Notable, "The agents changed nothing"),
    };
    (Tone::Bad, why)
}

impl CardReason {
    /// Whether the card is about something that `retry` runs again.
    pub fn invites_retry(self) -> bool {
        matches!(self, Self::TurnFailed | Self::GateError | Self::SetupFailed | Self::MergeBlocked | Self::CostLimit)
    }
}

/// What was spent, as far as the agents said.
pub fn usage(usage: view::UsageView) -> String {
    let cost = usage.cost_usd.map_or("unknown".to_owned(), |dollars| format!("${dollars:.2}"));
    match usage.input_tokens.zip(usage.output_tokens) {
        Some((input, output)) => format!("{cost} ({input} tokens in, {output} out)"),
        None => cost,
    }
}
