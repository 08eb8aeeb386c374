//! A subtask's state, and the work that its turns produce.

use std::sync::Arc;

use crate::plan::{AgentName, Identity, SubtaskPlan};
use crate::run::{
    BlobId, ChildRunId, CommitId, DirectiveId, HostId, JobId, Patch, RepoPath, RoundNo, SubtaskNo, Time, TreeId,
};
use crate::support::keyword::keywords;
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct Subtask {
    pub definition: Arc<SubtaskPlan>,
    pub status: SubtaskStatus,
    /// Those of the plan, then any gained through conflicts.
    pub depends_on: Vec<SubtaskNo>,
    /// None until the roster is known.
    pub agent: Option<AgentName>,
    pub locked_out: Vec<AgentName>,
    pub recovery_attempts: u32,
    pub turns: u32,
    pub failures_in_a_row: u32,
    /// Why the last turn failed, or why the subtask is left out.
    pub last_failure: Option<Text>,
    /// It gets no more turns until a person acts.
    pub given_up: bool,
    pub child_run: Option<ChildRunId>,
    /// Present while the next turn may continue the child run.
    pub conversation: Option<Conversation>,
    pub work: Option<Arc<Work>>,
    /// The files of a turn that did not finish. The next turn starts from them.
    pub draft: Option<Span>,
    /// The directives that no turn has consumed.
    pub instructions: Vec<DirectiveId>,
    /// The turn under way.
    pub job: Option<JobId>,
    /// What its author waits to be told.
    pub question: Option<Text>,
    /// A person has taken it out of the plan. Its last files are then its draft.
    pub dropped: bool,
    /// Present if it is a person's own commit.
    pub pushed: Option<Arc<Pushed>>,
}

/// A person's commit, as a subtask that no agent touches unless a person asks.
#[derive(Clone, Debug, PartialEq)]
pub struct Pushed {
    pub id: Option<CommitId>,
    pub author: Identity,
    pub message: Text,
    pub patch: Patch,
    /// It was made on this round, after the commit `follows` if it is not the first.
    pub round: RoundNo,
    pub follows: Option<SubtaskNo>,
}

keywords! {
    pub enum SubtaskStatus {
        Pending = "pending",
        Dispatched = "dispatched",
        Running = "running",
        AssembleReady = "assemble_ready",
        /// It changed nothing.
        Completed = "completed",
        Failed = "failed",
        /// Its author has a question.
        Asking = "asking",
        Dropped = "dropped",
    }
}

impl SubtaskStatus {
    pub fn is_ready(self) -> bool {
        matches!(self, Self::AssembleReady | Self::Completed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversation {
    pub host: HostId,
    pub last_used: Time,
}

/// A change, as the trees before and after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub base: TreeId,
    pub tree: TreeId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Work {
    pub span: Span,
    /// The run's base commit when the turn was dispatched.
    pub root: CommitId,
    /// Its direct dependencies at that time, and their trees.
    pub depends_on: Vec<SubtaskNo>,
    pub built_on: Vec<TreeId>,
    /// A rename is here under both names.
    pub files: Vec<FileChange>,
    pub discarded: Vec<Discarded>,
    /// The parts of it that a person asked for or made, oldest first.
    pub requested: Vec<Span>,
    pub undone: Vec<Undone>,
    pub author: AgentName,
    /// The author's last message.
    pub summary: Text,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileChange {
    pub path: RepoPath,
    /// None when the file was deleted.
    pub blob: Option<BlobId>,
    /// The subtask's base had no such file.
    pub is_new: bool,
}

/// One side of a conflict, of which the resolution kept nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Discarded {
    pub path: RepoPath,
    pub side: Side,
    /// The first of the lines that it added. Empty for a file that is not text.
    pub lines: Vec<Text>,
}

/// A hunk that was changed for a person, and that a later revision has put back.
#[derive(Clone, Debug, PartialEq)]
pub struct Undone {
    pub path: RepoPath,
    /// The start of the change that is lost, as in a diff. Empty for a file that is not text.
    pub lines: Vec<Text>,
}

keywords! {
    pub enum Side {
        /// What the subtask is built on: other subtasks, or the target.
        Base = "base",
        /// The subtask's own earlier work.
        Own = "own",
    }
}

/// One subtask's work, as a step in building a larger tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layer {
    pub subtask: SubtaskNo,
    pub span: Span,
}

impl Subtask {
    pub fn new(definition: SubtaskPlan, depends_on: Vec<SubtaskNo>) -> Self {
        Self {
            definition: Arc::new(definition),
            status: SubtaskStatus::Pending,
            depends_on,
            agent: None,
            locked_out: Vec::new(),
            recovery_attempts: 0,
            turns: 0,
            failures_in_a_row: 0,
            last_failure: None,
            given_up: false,
            child_run: None,
            conversation: None,
            work: None,
            draft: None,
            instructions: Vec::new(),
            job: None,
            question: None,
            dropped: false,
            pushed: None,
        }
    }

    /// What its next turn starts from.
    pub fn earlier_work(&self) -> Option<Span> {
        self.draft.or(self.work.as_ref().map(|work| work.span))
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.work.iter().flat_map(|work| &work.files).map(|file| &file.path)
    }

    /// A person has asked for more: it gets three new tries.
    pub(crate) fn revive(&mut self) {
        self.given_up = false;
        self.failures_in_a_row = 0;
    }
}
