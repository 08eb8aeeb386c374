//! Notices: what a person should know of a run, though it decides nothing and needs no acceptance.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::run::step::Step;
use crate::run::{Answer, Attempt, EventKind, GateResult};
use crate::support::keyword::keywords;
use crate::support::text::{Text, list};

/// A job can ask for any number of hosts, so a run keeps only the first notices of each kind.
pub const MOST_NOTICES: usize = 32;

keywords! {
    pub enum NoticeKind {
        /// A job was refused a host.
        BlockedHost = "blocked_host",
        /// A test that the base has too failed, and then passed on the same tree.
        FlakyTest = "flaky_test",
        /// So did a gate with no single results, on the tree that was delivered.
        FlakyGate = "flaky_gate",
        /// Names of tests are gone, and at least as many are new.
        TestsRenamed = "tests_renamed",
        /// An author wrote files that are not part of its work, such as ignored ones.
        FilesLeftOut = "files_left_out",
        /// A conflict in a lock file was settled by keeping one side.
        WorkDiscarded = "work_discarded",
        /// The local target lacks commits of the branch that it tracks.
        TargetBehind = "target_behind",
        /// A prompt names a file that is in the checkout, and not in the base commit.
        UntrackedFile = "untracked_file",
        /// The base commit is no longer in the target's history.
        BaseRewritten = "base_rewritten",
        /// The delivered branch conflicts with the target.
        BranchConflicts = "branch_conflicts",
        /// The delivered branch is only in the local clone.
        BranchNotPushed = "branch_not_pushed",
        /// The target's history had the approved work already, so nothing was pushed.
        AlreadyDelivered = "already_delivered",
        /// A check of the pull request fails on the target's tip as well.
        CheckFailsOnTarget = "check_fails_on_target",
        /// The pull request was merged while the run had newer work, or was making some.
        MergedEarly = "merged_early",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub kind: NoticeKind,
    /// What it is about: for `blocked_host`, `HOST:PORT`, and otherwise a test, gate, file, branch or commit. A run has one notice of a kind about each subject.
    pub subject: Text,
    /// What happened, and the cure.
    pub detail: Text,
}

impl Notice {
    pub fn new(kind: NoticeKind, subject: impl Into<Text>, detail: impl Into<Text>) -> Self {
        Self { kind, subject: subject.into(), detail: detail.into() }
    }
}

impl Step<'_> {
    pub(crate) fn notice(&mut self, attempt: Attempt, notice: &Notice) -> Answer {
        if self.run.is_current(attempt) { self.add_notice(notice.clone()) } else { Answer::Ignored }
    }

    pub(crate) fn add_notice(&mut self, notice: Notice) -> Answer {
        let known = || self.run.state.notices.iter().filter(|it| it.kind == notice.kind);
        if known().any(|it| it.subject == notice.subject) || known().count() >= MOST_NOTICES {
            return Answer::Ignored;
        }
        self.run.state.notices.push(notice.clone());
        self.emit(EventKind::Notice(notice));
        Answer::Done
    }

    /// Only for a tree that a card shows, since a later round may bring the names back.
    pub(crate) fn notice_renamed_tests(&mut self) {
        let Some(round) = self.run.state.round else { return };
        let notice = |result: &GateResult| {
            let names = &result.finding.tests.as_ref().filter(|report| !report.renamed.is_empty())?.renamed;
            let gate = &self.run.gate(result.gate).name;
            let detail = format!(
                "In round {round}, `{gate}` no longer has {}. At least as many names are new, so this may be a renaming.",
                list(names)
            );
            Some(Notice::new(NoticeKind::TestsRenamed, gate.as_str(), detail))
        };
        for notice in self.run.rounds[round].results.iter().filter_map(notice).collect::<Vec<_>>() {
            self.add_notice(notice);
        }
    }
}
