//! A stored signal or steer.

use crate::plan::GateKind;
use crate::run::*;
use crate::support::keyword::keywords;
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct Directive {
    /// None for a signal.
    pub verb: Option<Verb>,
    pub source: Source,
    pub severity: Severity,
    pub status: DirectiveStatus,
    /// The gate, person or system that sent it.
    pub sender: Text,
    pub feedback: Text,
    /// What experiments showed of who is at fault.
    pub evidence: Option<Text>,
    /// The round that it was judged with.
    pub round: RoundNo,
    pub tree_hash: Option<Text>,
    /// The subtasks that it names.
    pub named: Vec<SubtaskNo>,
    pub target_files: Option<Vec<Text>>,
    /// Worked out once, at the decision. Recovery uses this and never guesses again.
    pub implicated: Vec<SubtaskNo>,
}

keywords! {
    pub enum Source {
        HumanReview = "human-review",
        Rai = "rai",
        Rubberduck = "rubberduck",
        BuildTest = "build-test",
        Agent = "agent",
        Coordinator = "coordinator",
        Step = "step",
    }
}

impl From<GateKind> for Source {
    fn from(kind: GateKind) -> Self {
        match kind {
            GateKind::BuildTest => Self::BuildTest,
            GateKind::Rubberduck => Self::Rubberduck,
            GateKind::Rai => Self::Rai,
        }
    }
}

keywords! {
    pub enum Severity {
        Advisory = "advisory",
        RequestChanges = "request-changes",
        Blocking = "blocking",
    }
}

keywords! {
    pub enum DirectiveStatus {
        Pending = "pending",
        /// It awaits a decision.
        Queued = "queued",
        Executing = "executing",
        Applied = "applied",
        /// It is stored, and awaits a coordinator.
        Deferred = "deferred",
        /// It was a steer, and became a request for changes.
        Relayed = "relayed",
        /// The run ended first.
        Superseded = "superseded",
    }
}

keywords! {
    pub enum Verb {
        Send = "send",
        Amend = "amend",
        Redirect = "redirect",
        Retry = "retry",
        Stop = "stop",
    }
}

impl Directive {
    /// A signal about the whole of `run`'s current round.
    pub(crate) fn signal(run: &Run, source: Source, severity: Severity, sender: Text, feedback: Text) -> Self {
        Self {
            verb: None,
            source,
            severity,
            status: DirectiveStatus::Pending,
            sender,
            feedback,
            evidence: None,
            round: run.state.round.unwrap_or(RoundNo(1)),
            tree_hash: None,
            named: Vec::new(),
            target_files: None,
            implicated: Vec::new(),
        }
    }

    pub fn is_queued(&self) -> bool {
        self.status == DirectiveStatus::Queued
    }

    pub fn is_request_for_changes(&self) -> bool {
        self.source == Source::HumanReview && self.verb.is_none()
    }

    /// A rejection may lock its authors out; guidance never does.
    pub fn is_rejection(&self) -> bool {
        self.severity == Severity::RequestChanges && !matches!(self.source, Source::Coordinator | Source::Step)
    }
}
