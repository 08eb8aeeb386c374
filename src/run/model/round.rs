//! An assembled tree with its gate results.

use std::sync::Arc;

use crate::run::{CommitId, FileChange, GateNo, GateResult, Layer, SubtaskNo, Time, TreeId, Work};

#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    pub base: CommitId,
    pub tree: TreeId,
    /// The work in it, in merge order.
    pub included: Arc<[(SubtaskNo, Arc<Work>)]>,
    /// In the order of the configuration. A round that was cancelled lacks some.
    pub results: Vec<GateResult>,
    /// Whether a rejection sent it back.
    pub rejected: bool,
    pub created_at: Time,
}

impl Round {
    pub(crate) fn new(base: CommitId, tree: TreeId, included: Arc<[(SubtaskNo, Arc<Work>)]>, created_at: Time) -> Self {
        Self { base, tree, included, results: Vec::new(), rejected: false, created_at }
    }

    pub fn result(&self, gate: GateNo) -> Option<&GateResult> {
        self.results.iter().find(|result| result.gate == gate)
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
