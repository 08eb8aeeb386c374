//! An assembled tree with its gate results.

use std::sync::Arc;

use crate::run::{
    CommitId, Experiment, FileChange, GateNo, GateResult, Layer, SubtaskNo, Time, TreeId, Work, match_hints,
};
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    pub base: CommitId,
    pub tree: TreeId,
    /// The work in it, in merge order.
    pub included: Arc<[(SubtaskNo, Arc<Work>)]>,
    /// In the order of the configuration. A round that was cancelled lacks some.
    pub results: Vec<GateResult>,
    /// Those that were started beside their gate, until its result takes them in.
    pub early_experiments: Vec<(GateNo, Experiment)>,
    /// Whether a rejection sent it back.
    pub rejected: bool,
    pub created_at: Time,
}

impl Round {
    pub(crate) fn new(base: CommitId, tree: TreeId, included: Arc<[(SubtaskNo, Arc<Work>)]>, created_at: Time) -> Self {
        Self { base, tree, included, results: Vec::new(), early_experiments: Vec::new(), rejected: false, created_at }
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

    /// The subtasks that changed a file which any of these hints means, in merge order.
    pub(crate) fn authors_at(&self, hints: &[Text]) -> Vec<SubtaskNo> {
        if hints.is_empty() {
            return Vec::new();
        }
        let paths = match_hints(hints, self.files().map(|file| &file.path));
        let authors = self.included.iter().filter(|(_, work)| work.files.iter().any(|file| paths.contains(&file.path)));
        authors.map(|(subtask, _)| *subtask).collect()
    }

    /// Whether the result's `TARGET_FILES` line names any of the work.
    pub(crate) fn is_hinted_at(&self, result: &GateResult) -> bool {
        !self.authors_at(result.finding.target_files.as_deref().unwrap_or_default()).is_empty()
    }
}
