//! A run that goes on from its pull request: from comments, checks, a conflict, and people's commits.
//!
//! News says how the request stands, and not what has changed. So news that is lost, repeated or early does no harm.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::run::step::Step;
use crate::run::{
    Answer, Approval, CommitId, Delivered, Directive, DirectiveKind, DirectiveStatus, EventKind, Notice, NoticeKind,
    OwnCommit, Phase, RepoPath, SenderKind, Severity, Source, Stage, SubtaskNo, TreeId, Verb,
};
use crate::support::limits;
use crate::support::text::{Text, list};

#[derive(Clone, Debug, PartialEq)]
pub struct PullRequest {
    pub number: u32,
    pub url: Text,
    /// The last that was pushed.
    pub approval: Approval,
    /// The branch as the run knows it: its commit, that one's tree, and the target's commit that it is built on.
    pub head: CommitId,
    pub tree: TreeId,
    pub base: CommitId,
    /// The comments, failed checks and conflicts that have been acted on, and the run's own comments.
    pub heard: Vec<Text>,
    pub unanswered: Vec<OpenThread>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OpenThread {
    pub thread: Text,
    /// The last comment in it.
    pub comment: Text,
    /// Those whose authors are to answer it.
    pub subtasks: Vec<SubtaskNo>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RequestNews {
    Merged(CommitId),
    Closed,
    Open(Sighting),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sighting {
    /// The run's last event when the forge was asked. After another, the run may have commented or pushed.
    pub sequence: u64,
    pub branch: Option<BranchMove>,
    pub remarks: Vec<Remark>,
    /// On the branch's head.
    pub checks: Vec<FailedCheck>,
    /// The target's tip, and where the branch conflicts with it.
    pub conflict: Option<(CommitId, Vec<RepoPath>)>,
}

/// People have pushed to the branch.
#[derive(Clone, Debug, PartialEq)]
pub struct BranchMove {
    pub head: CommitId,
    pub tree: TreeId,
    pub base: CommitId,
    /// Empty if they have only brought it up to date with the target.
    pub commits: Vec<OwnCommit>,
}

/// A comment that asks for a change, from someone with write access.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub id: Text,
    pub thread: Text,
    pub author: Text,
    /// With where it stands, and the lines that it is about.
    pub text: Text,
    pub path: Option<Text>,
    /// The subtask that wrote its line, if one did.
    pub owner: Option<SubtaskNo>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FailedCheck {
    pub name: Text,
    pub output: Text,
    pub files: Vec<Text>,
    pub fails_on_the_target: bool,
}

impl PullRequest {
    fn key_of(&self, check: &FailedCheck) -> Text {
        format!("check {} {}", self.head, check.name).into()
    }
}

impl Step<'_> {
    fn request(&mut self) -> Option<&mut PullRequest> {
        self.run.state.pull_request.as_mut().map(Arc::make_mut)
    }

    pub(super) fn proposed(
        &mut self,
        approval: Approval,
        (number, url): (u32, &Text),
        head: CommitId,
        replies: &[Text],
    ) {
        let earlier = self.run.state.pull_request.iter().flat_map(|request| &request.heard);
        let (heard, Approval { base, tree, .. }) = (earlier.chain(replies).cloned().collect(), approval.clone());
        let request =
            PullRequest { number, url: url.clone(), approval, head, tree, base, heard, unanswered: Vec::new() };
        self.run.state.pull_request = Some(Arc::new(request));
        self.enter(Phase::InPullRequest);
        self.emit(EventKind::InPullRequest { number, url: url.clone(), commit_hash: head });
    }

    /// An approval has found the request otherwise than the run knew it.
    pub(super) fn overtaken(&mut self, approval: Approval, news: &RequestNews) {
        let RequestNews::Open(Sighting { branch, .. }) = news else { return self.request_ended(news) };
        if branch.as_ref().is_some_and(|moved| self.follow_branch(moved)) {
            self.emit(EventKind::MergeFailed { reason: "People have pushed to the pull request meanwhile.".into() });
            self.resume();
        } else {
            self.enter(Phase::Merge(approval));
        }
    }

    pub(crate) fn hear_from_forge(&mut self, news: &RequestNews) -> Answer {
        let state = &self.run.state;
        match news {
            // A delivery looks for itself.
            _ if state.pull_request.is_none()
                || matches!(state.stage(), Stage::Merge | Stage::Scribe | Stage::Done) =>
            {
                Answer::Ignored
            }
            RequestNews::Open(seen) if state.stage() == Stage::PullRequest && seen.sequence == state.last_sequence => {
                self.act_on(seen)
            }
            RequestNews::Open(_) => Answer::Ignored,
            RequestNews::Merged(_) | RequestNews::Closed => {
                self.request_ended(news);
                Answer::Done
            }
        }
    }

    fn request_ended(&mut self, news: &RequestNews) {
        let Some(request) = self.run.state.pull_request.clone() else { return };
        let RequestNews::Merged(commit) = *news else {
            self.enter(Phase::Declined);
            let feedback = Some("The pull request was closed.".into());
            return self.emit(EventKind::Declined {
                reviewer: "the forge".into(),
                tree_hash: Some(request.tree),
                feedback,
            });
        };
        if self.run.state.stage() != Stage::PullRequest {
            let round = request.approval.round;
            let detail =
                format!("The pull request was merged as of round {round}. What the run did after that is not in it.");
            self.add_notice(Notice::new(NoticeKind::MergedEarly, commit.short(), detail));
            self.cancel_open_jobs();
            self.restore(round);
        }
        self.delivered(Delivered {
            approval: request.approval.clone(),
            commit,
            pull_request_url: Some(request.url.clone()),
        });
    }

    /// People come first. Whatever is left is still so after their round, if it matters then.
    fn act_on(&mut self, seen: &Sighting) -> Answer {
        let known = self.run.state.pull_request.as_ref().map(|request| request.head);
        let has_commits = seen.branch.as_ref().is_some_and(|moved| self.follow_branch(moved));
        let Some(request) = self.run.state.pull_request.clone() else { return Answer::Ignored };
        let heard: HashSet<_> = request.heard.iter().collect();
        let remarks: Vec<_> = seen.remarks.iter().filter(|remark| !heard.contains(&remark.id)).collect();
        let checks: Vec<_> = seen.checks.iter().filter(|check| !heard.contains(&request.key_of(check))).collect();
        let conflict = seen.conflict.as_ref().map(|(tip, paths)| (Text::from(format!("conflict {tip}")), *tip, paths));
        let keys = if !remarks.is_empty() {
            self.take_remarks(&remarks);
            remarks.iter().map(|remark| remark.id.clone()).collect()
        } else if has_commits {
            self.resume();
            Vec::new()
        } else if let Some((key, tip, paths)) = conflict.filter(|(key, ..)| !heard.contains(key)) {
            self.conflicts_with_target(tip, paths);
            vec![key]
        } else if !checks.is_empty() {
            self.take_checks(&checks);
            checks.iter().map(|check| request.key_of(check)).collect()
        } else {
            return if known == Some(request.head) { Answer::Ignored } else { Answer::Done };
        };
        self.request().into_iter().for_each(|request| request.heard.extend_from_slice(&keys));
        Answer::Done
    }

    /// True if it has brought commits into the run.
    fn follow_branch(&mut self, &BranchMove { head, tree, base, ref commits }: &BranchMove) -> bool {
        let Some(request) = self.request().filter(|request| request.head != head) else { return false };
        let made_on = request.tree;
        (request.head, request.tree, request.base) = (head, tree, base);
        let round = self.run.rounds.ids().rfind(|&it| self.run.rounds[it].tree == made_on).or(self.run.state.round);
        let Some((round, last)) = round.zip(commits.last()) else { return false };
        let (named, sender) = (self.take_commits(round, commits), SenderKind::Forge.named(last.author.name()));
        if named.is_empty() {
            return false;
        }
        let act = Directive::new(self.run, DirectiveKind::Steer(Verb::Push), sender, Text::default());
        self.record_steer(Directive { named, ..act }, Verb::Push, DirectiveStatus::Applied);
        true
    }

    fn take_remarks(&mut self, remarks: &[&Remark]) {
        let authors: BTreeSet<_> = remarks.iter().map(|remark| &remark.author).collect();
        let feedback = remarks.iter().map(|remark| &*remark.text).collect::<Vec<_>>().join("\n\n");
        let named: BTreeSet<_> = remarks.iter().filter_map(|remark| remark.owner).collect();
        let files: BTreeSet<_> =
            remarks.iter().filter(|it| it.owner.is_none()).filter_map(|it| it.path.clone()).collect();
        let files = (!files.is_empty()).then(|| files.into_iter().take(limits::FILE_HINTS).collect());
        let feedback = Text::from(feedback).shortened(limits::FEEDBACK_BYTES);
        let id =
            self.request_changes(&SenderKind::Forge.named(list(authors)), feedback, named.into_iter().collect(), files);
        let implicated = self.run.directives[id].implicated.clone();
        let Some(request) = self.request() else { return };
        for Remark { id, thread, owner, .. } in remarks {
            let subtasks = owner.map_or_else(|| implicated.clone(), |owner| vec![owner]);
            request.unanswered.retain(|open| open.thread != *thread);
            request.unanswered.push(OpenThread { thread: thread.clone(), comment: id.clone(), subtasks });
        }
    }

    fn take_checks(&mut self, checks: &[&FailedCheck]) {
        for FailedCheck { name, output, files, fails_on_the_target } in checks {
            if *fails_on_the_target {
                let detail = format!("The check `{name}` fails on the pull request, and on the target's tip as well.");
                self.add_notice(Notice::new(NoticeKind::CheckFailsOnTarget, name.clone(), detail));
                continue;
            }
            let (kind, sender) = (
                DirectiveKind::Signal(Source::BuildTest, Severity::RequestChanges),
                SenderKind::Forge.named(name.clone()),
            );
            let feedback = format!("The check `{name}` has failed on the pull request.\n\n{output}").into();
            let target_files = (!files.is_empty()).then(|| files.iter().take(limits::FILE_HINTS).cloned().collect());
            self.store_signal(Directive { target_files, ..Directive::new(self.run, kind, sender, feedback) });
        }
        if checks.iter().any(|check| !check.fails_on_the_target) {
            self.await_decision();
        }
    }
}
