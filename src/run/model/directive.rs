//! A stored signal, steer or request for changes.

use crate::plan::GateKind;
use crate::run::{DirectiveId, RoundNo, Run, Sender, SenderKind, SubtaskNo};
use crate::support::keyword::keywords;
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct Directive {
    pub kind: DirectiveKind,
    pub status: DirectiveStatus,
    pub sender: Sender,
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
    /// What an answer answers.
    pub question: Option<Text>,
    /// What a dispute or a dismissal is about.
    pub findings: Vec<DirectiveId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DirectiveKind {
    /// From a gate, the loop itself or another system.
    Signal(Source, Severity),
    /// A person's decision on a card.
    RequestForChanges,
    /// An operator's act.
    Steer(Verb),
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
        /// To an author's question.
        Answer = "answer",
        /// A new subtask.
        Add = "add",
        /// A subtask, with its work.
        Drop = "drop",
        /// A reviewer's finding.
        Dismiss = "dismiss",
        /// A person's own commits.
        Push = "push",
        /// A drafted plan.
        Start = "start",
    }
}

impl Directive {
    /// About the whole of `run`'s current round, and awaiting a decision.
    pub(crate) fn new(run: &Run, kind: DirectiveKind, sender: Sender, feedback: Text) -> Self {
        Self {
            kind,
            status: DirectiveStatus::Queued,
            sender,
            feedback,
            evidence: None,
            round: run.state.round.unwrap_or(RoundNo(1)),
            tree_hash: None,
            named: Vec::new(),
            target_files: None,
            implicated: Vec::new(),
            question: None,
            findings: Vec::new(),
        }
    }

    /// Changes that a part of the loop itself asks for.
    pub(crate) fn from_coordinator(run: &Run, part: &str, feedback: Text) -> Self {
        let kind = DirectiveKind::Signal(Source::Coordinator, Severity::RequestChanges);
        Self::new(run, kind, SenderKind::Coordinator.named(part), feedback)
    }

    pub fn source(&self) -> Source {
        match self.kind {
            DirectiveKind::Signal(source, _) => source,
            DirectiveKind::RequestForChanges | DirectiveKind::Steer(_) => Source::HumanReview,
        }
    }

    pub fn severity(&self) -> Severity {
        match self.kind {
            DirectiveKind::Signal(_, severity) => severity,
            DirectiveKind::RequestForChanges | DirectiveKind::Steer(Verb::Amend | Verb::Redirect) => {
                Severity::RequestChanges
            }
            DirectiveKind::Steer(_) => Severity::Advisory,
        }
    }

    pub fn verb(&self) -> Option<Verb> {
        if let DirectiveKind::Steer(verb) = self.kind { Some(verb) } else { None }
    }

    pub fn is_queued(&self) -> bool {
        self.status == DirectiveStatus::Queued
    }

    pub fn is_request_for_changes(&self) -> bool {
        self.kind == DirectiveKind::RequestForChanges
    }

    /// A reviewer's judgement, as against a command's result or a person's word.
    pub fn is_a_reviewers(&self) -> bool {
        matches!(self.source(), Source::Rubberduck | Source::Rai)
    }

    pub fn is_dispute(&self) -> bool {
        self.sender.kind == SenderKind::Author
    }

    /// A rejection may lock its authors out; guidance never does.
    pub fn is_rejection(&self) -> bool {
        self.severity() == Severity::RequestChanges && !matches!(self.source(), Source::Coordinator | Source::Step)
    }
}
