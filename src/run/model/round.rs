//! An assembled tree with its gate results.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::run::*;
use crate::support::keyword::keywords;
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    pub base: Oid,
    pub tree: Oid,
    /// The work in it, in merge order.
    pub included: Arc<[(SubtaskNo, Arc<Work>)]>,
    /// In the order of the configuration. A round that was cancelled lacks some.
    pub results: Vec<GateResult>,
    /// Whether a rejection sent it back.
    pub rejected: bool,
    pub created_at: Time,
}

impl Round {
    pub(crate) fn new(base: Oid, tree: Oid, included: Arc<[(SubtaskNo, Arc<Work>)]>, created_at: Time) -> Self {
        Self { base, tree, included, results: Vec::new(), rejected: false, created_at }
    }

    pub fn result(&self, gate: GateNo) -> Option<&GateResult> {
        self.results.iter().find(|result| result.gate == gate)
    }

    pub(crate) fn result_mut(&mut self, gate: GateNo) -> Option<&mut GateResult> {
        self.results.iter_mut().find(|result| result.gate == gate)
    }

    /// Each subtask's change, in merge order.
    pub fn layers(&self) -> impl Iterator<Item = Layer> {
        self.included.iter().map(|(subtask, work)| Layer { subtask: *subtask, span: work.span })
    }

    pub fn subtasks(&self) -> impl Iterator<Item = &SubtaskNo> {
        self.included.iter().map(|(subtask, _)| subtask)
    }

    /// Each subtask's changes, in merge order.
    pub fn files(&self) -> impl Iterator<Item = &FileChange> {
        self.included.iter().flat_map(|(_, work)| &work.files)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateResult {
    pub gate: GateNo,
    pub finding: Finding,
    /// It failed once and then passed on the same tree.
    pub flaky: bool,
    /// The further runs that the finding called for, oldest first.
    pub experiments: Vec<Experiment>,
}

impl GateResult {
    /// Whether running the gate again could add nothing.
    pub(crate) fn is_answered(&self) -> bool {
        self.finding.ground == Ground::Answer && self.experiments.iter().all(Experiment::has_answer)
    }
}

/// What one run of a gate found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub feedback: Text,
    /// None when there was no `TARGET_FILES` line.
    pub target_files: Option<Vec<Text>>,
    pub ground: Ground,
}

/// What a verdict rests on. Only an answer is kept for the next time that the tree comes up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    Answer,
    Timeout,
    /// The reviewer gave no verdict line, even when asked again.
    Unreadable,
    CouldNotRun,
    /// Its workspace could not be set up, or its reviewer is not installed or not signed in.
    NotSetUp,
}

impl From<&Failure> for Finding {
    fn from(failure: &Failure) -> Self {
        let ground = if failure.reason == FailureReason::SetupFailed { Ground::NotSetUp } else { Ground::CouldNotRun };
        Self { verdict: Verdict::Error, feedback: failure.evidence.error.clone(), target_files: None, ground }
    }
}

keywords! {
    pub enum Verdict {
        Pass = "pass",
        Advisory = "advisory",
        RequestChanges = "request-changes",
        Blocking = "blocking",
        Error = "error",
    }
}
