//! Which decisions, cards and endings the seeds have reached.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use reconvene::run::*;

use crate::pure::world::fixtures::keyword;

const DECISIONS: &[(Direction, &[&str])] = &[
    (Direction::Advisory, &["advisory", "stale_feedback"]),
    (Direction::InPlaceSteer, &["resumable", "merge_conflict", "turn_failed", "setup_broken"]),
    (
        Direction::DispatchFresh,
        &[
            "strict_lockout",
            "single_eligible_agent",
            "guidance",
            "turn_failed",
            "in_place_unresumable",
            "merge_conflict",
            "setup_broken",
        ],
    ),
    (Direction::Proceed, &["merge_conflict"]),
];

/// What experiments can show, by words that only its evidence has.
const EVIDENCE: &[&str] = &[
    "alone",
    "what that depends on",
    "fail only together",
    "changed only tests",
    "sent back for this gate before",
    "at its last revision",
    "twice has not helped",
    "fails on the base too",
    "could not be run",
    "do not agree",
    "separate causes",
    "is rebuilt on",
    "what it is built on has",
    "The test `",
    "is flaky, and came with",
    "Other failures of the base are left",
];

type Key = (&'static str, &'static str);

/// Everything that should be reached, with how often it was.
pub struct Coverage(BTreeMap<Key, u64>);

impl Default for Coverage {
    fn default() -> Self {
        let mut keys: Vec<Key> = Vec::new();
        for (direction, rationales) in DECISIONS {
            keys.extend(rationales.iter().map(|&rationale| (direction.as_str(), rationale)));
        }
        // A signal can join any card, so every card's reason is also a rationale of `proceed`.
        keys.extend(
            CardReason::ALL.iter().flat_map(|reason| [("card", reason.as_str()), ("proceed", reason.as_str())]),
        );
        keys.extend(SteeringKind::ALL.iter().map(|kind| ("steering", kind.as_str())));
        keys.extend(["question", "dispute"].map(|said| ("author", said)));
        keys.extend(["applied", "left out"].map(|result| ("commit", result)));
        keys.extend(CancelReason::ALL.iter().map(|reason| ("turn cancelled", reason.as_str())));
        keys.extend(FailureReason::ALL.iter().map(|reason| ("turn failed", reason.as_str())));
        keys.extend(FallbackReason::ALL.iter().map(|reason| ("scope fallback", reason.as_str())));
        keys.extend(RiskKind::ALL.iter().map(|risk| ("accepted risk", risk.as_str())));
        keys.extend(ExperimentKind::ALL.iter().map(|kind| ("experiment", kind.as_str())));
        keys.extend(Observation::ALL.iter().map(|observed| ("observed", observed.as_str())));
        keys.extend(EVIDENCE.iter().map(|&words| ("evidence", words)));
        keys.extend([("gate", "flaky"), ("card", "the target is at fault")]);
        keys.extend(PreviewStatus::ALL.iter().map(|status| ("preview", status.as_str())));
        keys.extend(NoticeKind::ALL.iter().map(|kind| ("notice", kind.as_str())));
        let endings = [RunStatus::Completed, RunStatus::Declined, RunStatus::Stopped];
        keys.extend(endings.map(|ending| ("ending", ending.as_str())));
        Self(keys.into_iter().map(|key| (key, 0)).collect())
    }
}

impl Coverage {
    fn count(&mut self, group: &str, name: &str) {
        let entry = self.0.iter_mut().find(|(key, _)| **key == (group, name));
        *entry.unwrap_or_else(|| panic!("{group}: {name} is not on the list of what can be reached")).1 += 1;
    }

    fn count_evidence(&mut self, evidence: &str) {
        EVIDENCE.iter().filter(|words| evidence.contains(**words)).for_each(|words| self.count("evidence", words));
    }

    pub fn add(&mut self, timeline: &[Event]) {
        for event in timeline {
            match &event.kind {
                EventKind::Decision(decision) => self.count(decision.decision.as_str(), keyword(decision)),
                EventKind::ReviewRequested { detail, .. } if detail.starts_with("The target is at fault") => {
                    self.count("card", "the target is at fault");
                }
                EventKind::ReviewRequested { reason, .. } => self.count("card", reason.as_str()),
                EventKind::TurnCancelled { reason, .. } => self.count("turn cancelled", reason.as_str()),
                EventKind::TurnFailed { reason, .. } => self.count("turn failed", reason.as_str()),
                EventKind::ScopeFallback { reason, evidence, .. } => {
                    self.count("scope fallback", reason.as_str());
                    self.count_evidence(evidence.as_deref().unwrap_or_default());
                }
                EventKind::BlameResolved { evidence, .. } => self.count_evidence(evidence),
                EventKind::ExperimentCompleted { experiment, observed, .. } => {
                    self.count("experiment", experiment.as_str());
                    self.count("observed", observed.as_str());
                }
                EventKind::GateCompleted { flaky: true, .. } => self.count("gate", "flaky"),
                EventKind::Approved { accepted_risks, .. } => {
                    accepted_risks.iter().for_each(|risk| self.count("accepted risk", risk.as_str()));
                }
                EventKind::Steering { kind, .. } => self.count("steering", kind.as_str()),
                EventKind::Asked { .. } => self.count("author", "question"),
                EventKind::Disputed { .. } => self.count("author", "dispute"),
                EventKind::Pushed { error, .. } => {
                    self.count("commit", if error.is_some() { "left out" } else { "applied" })
                }
                EventKind::Preview { status, .. } => self.count("preview", status.as_str()),
                EventKind::Notice(notice) => self.count("notice", notice.kind.as_str()),
                EventKind::RunCompleted { .. } => self.count("ending", RunStatus::Completed.as_str()),
                EventKind::Declined { .. } => self.count("ending", RunStatus::Declined.as_str()),
                EventKind::Stopped { .. } => self.count("ending", RunStatus::Stopped.as_str()),
                _ => {}
            }
        }
    }

    pub fn missed(&self) -> Vec<String> {
        self.0.iter().filter(|&(_, &count)| count == 0).map(|((group, name), _)| format!("{group}: {name}")).collect()
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|((group, name), count)| writeln!(f, "{count:>10}  {group}: {name}"))
    }
}
