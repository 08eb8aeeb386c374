//! Short labels for states and times. Whole sentences are in `narrate`.

use chrono::Utc;
use reconvene::narrate::{self, Tone};
use reconvene::run::{
    CardReason, FailureMark, Risk, RiskKind, Run, RunState, RunStatus, Severity, Stage, SubtaskStatus, Time,
};
use reconvene::support::text::count;

/// A few words with the icon and colour that `look` names in the style sheet.
pub struct Badge {
    pub look: &'static str,
    pub words: String,
}

impl Badge {
    pub fn new(look: &'static str, words: impl Into<String>) -> Self {
        Self { look, words: words.into() }
    }

    pub fn toned((tone, words): (Tone, impl Into<String>)) -> Self {
        let look = match tone {
            Tone::Plain => "plain",
            Tone::Good => "good",
            Tone::Bad => "bad",
            Tone::Notable => "notable",
        };
        Self::new(look, words)
    }
}

pub fn status(state: &RunState) -> Badge {
    let (look, words) = match (state.stage(), state.status()) {
        (Stage::Prepare, _) => ("busy", "Preparing"),
        (Stage::Turns, _) => ("busy", "Agents at work"),
        (Stage::Assemble, _) => ("busy", "Assembling"),
        (Stage::Gates, _) => ("busy", "Running the gates"),
        (Stage::Steering, _) => ("busy", "Weighing the feedback"),
        (Stage::Review, _) => ("notable", "Awaiting review"),
        (Stage::Merge, _) => ("busy", "Delivering"),
        (Stage::PullRequest, _) => ("notable", "In a pull request"),
        (Stage::Scribe, _) => ("busy", "Writing notes"),
        (Stage::Done, RunStatus::Completed) => ("good", "Delivered"),
        (Stage::Done, RunStatus::Declined) => ("ended", "Declined"),
        (Stage::Done, _) => ("ended", "Stopped"),
    };
    Badge::new(look, words)
}

/// Whether approving the current round takes accepting something.
pub fn has_risks(run: &Run) -> bool {
    run.state.round.is_some_and(|round| !run.risks(round).is_empty())
}

pub fn card(reason: CardReason, has_risks: bool) -> Badge {
    match reason {
        CardReason::GatesPassed if has_risks => Badge::new("notable", "The gates passed, but the work has a risk"),
        reason => Badge::toned(narrate::card(reason)),
    }
}

pub fn subtask(status: SubtaskStatus) -> Badge {
    let (look, words) = match status {
        SubtaskStatus::Pending => ("plain", "waiting"),
        SubtaskStatus::Dispatched => ("plain", "queued"),
        SubtaskStatus::Running => ("busy", "running"),
        SubtaskStatus::AssembleReady => ("good", "ready"),
        SubtaskStatus::Completed => ("good", "changed nothing"),
        SubtaskStatus::Failed => ("bad", "failed"),
        SubtaskStatus::Asking => ("notable", "asking"),
        SubtaskStatus::Dropped => ("ended", "dropped"),
    };
    Badge::new(look, words)
}

pub fn severity(severity: Severity) -> Badge {
    match severity {
        Severity::Advisory => Badge::new("notable", "advises"),
        Severity::RequestChanges => Badge::new("bad", "requested changes"),
        Severity::Blocking => Badge::new("bad", "blocked the work"),
    }
}

pub fn failure(mark: FailureMark) -> Badge {
    Badge::toned((narrate::failure_tone(mark), mark.as_str()))
}

pub fn risk(risk: &Risk) -> &'static str {
    match risk.kind {
        RiskKind::RaiRed => "The safety gate said RED",
        RiskKind::SafetyUnchecked => "Safety was not checked",
        RiskKind::BlockingFeedback => "Blocking feedback stands",
        RiskKind::MissingSubtasks => "Subtasks are missing",
        RiskKind::ProtectedFilesChanged => "Protected files were changed",
        RiskKind::TestsDropped => "Tests no longer run",
        RiskKind::FlakyGate => "A gate passed only on its second run",
        RiskKind::WorkDiscarded => "One side of a conflict was dropped",
        RiskKind::RequestUndone => "A change that a person asked for was undone",
    }
}

/// How long ago, such as `3 hours`.
pub fn age(time: &Time) -> String {
    match (Utc::now() - time).num_minutes().max(0) as usize {
        0 => "under a minute".to_owned(),
        minutes @ ..60 => count(minutes, "minute"),
        minutes @ ..2_880 => count(minutes / 60, "hour"),
        minutes => count(minutes / 1_440, "day"),
    }
}

/// The last part of a repository's address.
pub fn repo_name(address: &str) -> &str {
    let path = address.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
    path.rsplit(['/', ':']).next().unwrap_or(address)
}

/// The text in pieces, each with whether it stood between backticks.
pub fn ticked(text: &str) -> Vec<(&str, bool)> {
    if text.matches('`').count() % 2 == 1 {
        return vec![(text, false)];
    }
    text.split('`').zip([false, true].into_iter().cycle()).collect()
}
