//! A person's own commits. Each is a subtask on top of the round that it was made on, and no agent rewrites it unasked.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::plan::{AgentName, SubtaskId, SubtaskPlan};
use crate::run::step::Step;
use crate::run::{
    ApplySpec, CardReason, CommitId, Conflict, Directive, DirectiveId, DirectiveStatus, EventKind, OwnCommit, Pushed,
    Refusal, RefusalKind, RoundNo, Run, Saved, Source, Steer, SubtaskNo, Verb,
};
use crate::support::text::{Text, list};

impl Run {
    /// None once the subtask has its work, and for one that is an agent's.
    pub(crate) fn commit_to_apply(&self, subtask: SubtaskNo) -> Option<ApplySpec> {
        let pushed = self.subtasks[subtask].pushed.as_ref().filter(|_| self.subtasks[subtask].work.is_none())?;
        let (round, parent) =
            (&self.rounds[pushed.round], pushed.follows.and_then(|it| self.subtasks[it].earlier_work()));
        Some(ApplySpec { subtask, root: round.base, onto: parent.map_or(round.tree, |parent| parent.tree) })
    }

    /// The subtask that a person's commit has become, unless that was dropped.
    pub fn subtask_of(&self, commit: Option<CommitId>) -> Option<SubtaskNo> {
        let commit = Some(commit?);
        self.live_subtasks().find(|&it| self.subtasks[it].pushed.as_ref().is_some_and(|pushed| pushed.id == commit))
    }

    /// The round's subtasks on which no other of them depends.
    fn tips(&self, round: RoundNo) -> Vec<SubtaskNo> {
        let included = || self.rounds[round].subtasks().copied().filter(|&it| !self.subtasks[it].dropped);
        let covered: BTreeSet<_> = included().flat_map(|it| &self.subtasks[it].depends_on).collect();
        included().filter(|it| !covered.contains(it)).collect()
    }
}

impl Step<'_> {
    pub(crate) fn push(&mut self, act: Directive, steer: &Steer) -> Result<DirectiveId, Refusal> {
        self.require_card()?;
        self.run.require_room_for(steer.commits.len())?;
        let hash = steer.tree_hash.clone().unwrap_or_default();
        let Some((round, _)) = self.run.rounds.iter().rfind(|(_, round)| round.tree.is(&hash)) else {
            let message = format!("no round has the tree {hash}; commit on top of what `reconvene checkout` gives");
            return Err(RefusalKind::TreeMismatch.because(message));
        };
        if steer.commits.iter().all(|commit| self.run.subtask_of(commit.id).is_some()) {
            return Err(RefusalKind::Invalid.because("the run has all of these commits; commit your change first"));
        }
        let named = self.take_commits(round, &steer.commits);
        let id = self.record_steer(Directive { named, ..act }, Verb::Push, DirectiveStatus::Applied);
        self.resume();
        Ok(id)
    }

    /// Gives the subtasks that they have become.
    pub(crate) fn take_commits(&mut self, round: RoundNo, commits: &[OwnCommit]) -> Vec<SubtaskNo> {
        let taken: HashSet<_> = self.run.subtasks.values().map(|subtask| subtask.definition.id.clone()).collect();
        let mut free = (1..)
            .filter_map(|count| format!("push-{count}").parse::<SubtaskId>().ok())
            .filter(|id| !taken.contains(id));
        let (mut named, mut follows) = (Vec::new(), None);
        for OwnCommit { id: commit, author, message, patch } in commits.iter().cloned() {
            if let Some(known) = self.run.subtask_of(commit) {
                follows = Some(known);
                continue;
            }
            let Some(id) = free.next() else { break };
            let (number, title) = (self.run.subtasks.next_id(), Some(message.headline(200).into()));
            let prompt = format!("{} made this commit, which is in your files:\n\n{message}", author.name()).into();
            let below = follows.map_or_else(|| self.run.tips(round), |earlier| vec![earlier]);
            let (depends_on, role) = (self.run.subtask_ids(&below), self.run.usual_role());
            self.run.add_subtasks(vec![SubtaskPlan { id, title, prompt, depends_on, role, agent: None }]);
            self.run.subtasks[number].pushed =
                Some(Arc::new(Pushed { id: commit, author, message, patch, round, follows }));
            named.push(number);
            follows = Some(number);
        }
        self.assign_first_authors();
        named
    }

    pub(crate) fn commit_applied(&mut self, commit: &ApplySpec, saved: &Saved) {
        let Some(pushed) = self.announce_commit(commit.subtask, None) else { return };
        let work = self.run.work_of(
            commit.subtask,
            (commit.root, &AgentName::person()),
            saved,
            &pushed.message.shortened(2_000),
        );
        self.run.subtasks[commit.subtask].work = Some(Arc::new(work));
    }

    /// The rest goes on without it.
    pub(crate) fn commit_not_applied(&mut self, number: SubtaskNo, why: Text) {
        self.announce_commit(number, Some(why.clone()));
        let subtask = &mut self.run.subtasks[number];
        (subtask.given_up, subtask.last_failure) = (true, Some(why));
    }

    pub(crate) fn commit_conflicts(&mut self, Conflict { subtask, paths }: &Conflict) {
        let why = format!(
            "this commit conflicts with the revised work in {}. To have an agent fit it, request changes to `{}`. Or \
             drop it, and make it again on a new checkout",
            list(paths),
            self.run.definition(*subtask).id
        );
        self.commit_not_applied(*subtask, why.into());
    }

    fn announce_commit(&mut self, number: SubtaskNo, error: Option<Text>) -> Option<Arc<Pushed>> {
        let (pushed, subtask_id) = (self.run.subtasks[number].pushed.clone()?, self.run.definition(number).id.clone());
        self.emit(EventKind::Pushed { subtask_id, author: pushed.author.clone(), error });
        Some(pushed)
    }

    /// Takes people's commits out of the findings' scopes. Gives the card instead if that would leave a finding with
    /// nobody, or if the round is one that a push has made.
    pub(crate) fn spare_commits(&mut self, findings: &[DirectiveId]) -> Option<(CardReason, Text)> {
        let run = &*self.run;
        let changes_the_work = |act: &&Directive| {
            act.is_request_for_changes()
                || matches!(act.verb(), Some(Verb::Push | Verb::Amend | Verb::Redirect | Verb::Add | Verb::Drop))
        };
        let led_to_this_round =
            |act: &Directive| act.verb() == Some(Verb::Push) && Some(RoundNo(act.round.0 + 1)) == run.state.round;
        // A conflict with the target is not the push's doing.
        let is_just_pushed = run.directives.values().rfind(changes_the_work).is_some_and(led_to_this_round)
            && findings.iter().any(|&id| run.directives[id].source() != Source::Coordinator);
        let of_agents = |&id: &DirectiveId| -> Vec<_> {
            run.directives[id].implicated.iter().copied().filter(|&it| run.subtasks[it].pushed.is_none()).collect()
        };
        let scopes: Vec<_> = findings.iter().map(of_agents).collect();
        if is_just_pushed || scopes.iter().any(Vec::is_empty) {
            let senders =
                list(findings.iter().map(|&id| format!("`{}`", run.directives[id].sender)).collect::<BTreeSet<_>>());
            let detail = format!(
                "With a person's own commits in it, the work is rejected by {senders}. No agent was sent. Push a fix, \
                 drop the commit, or request changes to have an agent mend it."
            );
            return Some((CardReason::PushRejected, detail.into()));
        }
        findings.iter().zip(scopes).for_each(|(&id, scope)| self.run.directives[id].implicated = scope);
        None
    }
}
