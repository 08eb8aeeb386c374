//! The merge queue. The run at its head leads a batch: it has its own work gated with that of those behind it.
//!
//! A batch never rejects a run. It lands what has passed, and leaves the run that broke it to be judged alone.
//! Sizes here count runs from the head, the leader included.

use crate::plan::Deliver;
use crate::run::step::Step;
use crate::run::{
    Answer, Approval, Check, CheckReason, CommitId, Delivered, EventKind, Experiment, FailureMark, GateResult, Ground,
    JobId, JobSpec, JobStatus, MOST_WATCHED, Phase, Run, RunId, TestStatus, Time, TreeId, Variation, Verdict,
};
use crate::support::text::Text;

/// Finding the run that breaks a larger batch costs more than a second batch would.
pub const MOST_IN_A_BATCH: usize = 16;

/// How an approval goes through the queue.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Queueing {
    /// It may lead a batch, or join one.
    #[default]
    Open,
    Alone,
    /// Alone too: with it, a batch first failed, on this tree.
    Suspected(TreeId),
    Leading(Batch),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub followers: Vec<Member>,
    /// The most runs that have passed every whole command together.
    pub proven: u32,
    /// The most runs that do not show the sought failure.
    pub cleared: u32,
    /// The fewest runs that have failed together.
    pub failing: Option<u32>,
    /// The failure whose cause is being looked for.
    pub sought: Option<GateResult>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub run: RunId,
    pub approved_at: Time,
    /// Its merge job, under which the batch's gate runs are logged.
    pub job: JobId,
    /// Its work on top of all that is before it.
    pub tree: TreeId,
    /// The failures that its approver saw, as a gate's and a test's name.
    pub seen: Vec<(Text, Text)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BatchNews {
    /// This run is about to push the commit, which ends with the member's work.
    Candidate(RunId, CommitId),
    Landed(CommitId),
    Suspected(TreeId),
}

enum Next {
    /// Every whole command, on so many runs.
    Prove(u32),
    /// Only for the sought failure.
    Search(u32),
    Land,
    /// The leader is the first that fails.
    Leave,
}

impl Batch {
    pub fn new(followers: Vec<Member>) -> Self {
        Self { followers, proven: 0, cleared: 0, failing: None, sought: None }
    }

    /// The followers among so many runs.
    fn among(&self, size: u32) -> &[Member] {
        &self.followers[..(size as usize).saturating_sub(1)]
    }

    pub fn landing(&self) -> &[Member] {
        self.among(self.proven)
    }

    pub fn suspect(&self) -> Option<&Member> {
        self.among(self.failing?).last()
    }

    /// The followers whose work is in the tree that is being checked.
    pub fn under_check(&self) -> &[Member] {
        if let Next::Prove(size) | Next::Search(size) = self.next() { self.among(size) } else { &[] }
    }

    fn next(&self) -> Next {
        match self.failing {
            None if self.proven == 0 => Next::Prove(self.followers.len() as u32 + 1),
            Some(failing) if failing > self.cleared + 1 => Next::Search(self.cleared.midpoint(failing)),
            Some(_) if self.cleared == 0 => Next::Leave,
            Some(_) if self.cleared > self.proven => Next::Prove(self.cleared),
            _ => Next::Land,
        }
    }
}

impl Approval {
    pub fn batch(&self) -> Option<&Batch> {
        if let Queueing::Leading(batch) = &self.queueing { Some(batch) } else { None }
    }
}

impl Run {
    /// Whether the runs behind it may be gated with it.
    pub fn may_lead(&self) -> bool {
        self.seen_failures().is_some() && !self.command_gates().is_empty()
    }

    /// None unless it waits for its turn, and may go with `leader`. The tree is still its own round's.
    pub fn as_a_follower_of(&self, leader: &Run) -> Option<Member> {
        let (job, approval) = self.waiting_approval()?;
        let gates = |run: &Run| run.command_gates().into_iter().map(|gate| run.gate(gate).clone()).collect::<Vec<_>>();
        let (ours, theirs) = (&self.config, &leader.config);
        let is_alike = (&self.repo, &self.state.target, gates(self))
            == (&leader.repo, &leader.state.target, gates(leader))
            && (&ours.workspace, &ours.network) == (&theirs.workspace, &theirs.network);
        let (approved_at, tree) = (approval.started_at, self.rounds[approval.round].tree);
        Some(Member { run: self.id, approved_at, job, tree, seen: self.seen_failures().filter(|_| is_alike)? })
    }

    fn waiting_approval(&self) -> Option<(JobId, &Approval)> {
        let (Phase::Merge(approval), &[job]) = (&self.state.phase, &self.open_jobs()[..]) else { return None };
        (*self.jobs[job].spec == JobSpec::Merge && self.jobs[job].status == JobStatus::Queued)
            .then_some((job, approval))
    }

    /// None if it must go alone. So it must if a failure that its approver saw could not be told from another.
    fn seen_failures(&self) -> Option<Vec<(Text, Text)>> {
        let is_open = |it: &&Approval| matches!(it.queueing, Queueing::Open | Queueing::Leading(_));
        let round =
            &self.rounds[self.state.approval().filter(is_open).filter(|it| it.deliver == Deliver::Merge)?.round];
        let mut seen = Vec::new();
        for result in
            self.command_gates().into_iter().filter_map(|gate| round.result(gate)).filter(|it| !it.has_passed())
        {
            if !result.names_failures() {
                return None;
            }
            let gate = Text::from(self.gate(result.gate).name.as_str());
            seen.extend(result.failures().map(|(failure, _)| (gate.clone(), failure.test.name.clone())));
        }
        Some(seen)
    }

    /// The places of the failures that neither the target has nor one of these runs' approvers saw.
    fn unaccounted_for(&self, followers: &[Member], result: &GateResult) -> Vec<usize> {
        let (own, gate) = (self.seen_failures().unwrap_or_default(), self.gate(result.gate).name.as_str());
        let seen = || own.iter().chain(followers.iter().flat_map(|member| &member.seen));
        let new = result.failures().enumerate().filter(|(_, (_, mark))| *mark != FailureMark::Old);
        let unseen = new.filter(|(_, (it, _))| !seen().any(|(of, name)| **of == *gate && *name == it.test.name));
        unseen.map(|(place, _)| place).collect()
    }

    fn breaks_a_batch(&self, followers: &[Member], result: &GateResult) -> bool {
        let is_named = result.finding.ground == Ground::Answer && result.names_failures();
        !(result.has_passed() || is_named && self.unaccounted_for(followers, result).is_empty())
    }

    /// The places of the sought failure's tests that can be run by themselves.
    fn narrowed_to(&self, batch: &Batch) -> Vec<usize> {
        let Some(sought) = &batch.sought else { return Vec::new() };
        let can_be_run = |place: usize| sought.failures().nth(place).is_some_and(|(it, _)| it.test.selector.is_some());
        let places = self.unaccounted_for(&batch.followers, sought).into_iter();
        places.filter(|&place| place < MOST_WATCHED && can_be_run(place)).collect()
    }
}

impl Step<'_> {
    pub(super) fn go_on_with_batch(&mut self, approval: &Approval, batch: &Batch) {
        let (gates, reason) = match (batch.next(), &batch.sought) {
            (Next::Land, _) => {
                self.enqueue(JobSpec::Merge);
                return;
            }
            (Next::Leave, _) => {
                return self.enter(Phase::Merge(Approval {
                    queueing: Queueing::Suspected(approval.tree),
                    ..approval.clone()
                }));
            }
            (Next::Search(_), Some(sought)) if self.run.narrowed_to(batch).is_empty() => {
                (vec![sought.gate], CheckReason::Delivery)
            }
            (Next::Search(_), Some(sought)) => (vec![sought.gate], CheckReason::BatchSearch),
            (Next::Prove(_) | Next::Search(_), _) => (self.run.command_gates(), CheckReason::Delivery),
        };
        let tree = batch.under_check().last().map_or(approval.tree, |member| member.tree);
        for gate in gates {
            self.request_check(Check {
                gate,
                round: approval.round,
                base: approval.base,
                tree,
                reason: reason.clone(),
            });
        }
    }

    pub(super) fn batch_checked(&mut self, mut approval: Approval, check: &Check, result: GateResult) {
        let Some(mut batch) = approval.batch().cloned() else { return };
        if result.finding.verdict == Verdict::Error {
            self.cancel_open_jobs();
            return self.merge_blocked(approval, result.finding.feedback);
        }
        let (size, narrowed) = (batch.under_check().len() as u32 + 1, check.reason.is_narrowed());
        let has_failed = if narrowed {
            let shown = Experiment::finished(Variation::Again, &result.finding);
            self.run.narrowed_to(&batch).into_iter().any(|place| shown.status(place) == TestStatus::Failed)
        } else {
            self.run.breaks_a_batch(batch.under_check(), &result)
        };
        let gate = self.run.gate(check.gate).name.clone();
        self.emit(EventKind::BatchChecked { gate, runs: size, narrowed, passed: !has_failed });

        if has_failed {
            self.cancel_open_jobs();
            if let Next::Prove(_) = batch.next() {
                // What was cleared of an earlier failure may well have this one.
                (batch.cleared, batch.sought) = (batch.proven, Some(result));
            }
            batch.failing = Some(size);
        } else if self.run.open_jobs().is_empty() {
            if matches!(batch.next(), Next::Prove(_)) || !narrowed && self.run.command_gates().len() == 1 {
                batch.proven = size;
            }
            batch.cleared = size;
        } else {
            return;
        }
        approval.queueing = Queueing::Leading(batch);
        self.enter(Phase::Merge(approval));
    }

    pub(crate) fn hear_from_batch(&mut self, approved_at: Time, news: &BatchNews) -> Answer {
        let waiting = self.run.waiting_approval().filter(|(_, approval)| approval.started_at == approved_at);
        let Some(mut approval) = waiting.map(|(_, approval)| approval.clone()) else { return Answer::Ignored };
        match *news {
            BatchNews::Candidate(_, commit) if approval.candidates.contains(&commit) => {}
            BatchNews::Candidate(lead_run_id, commit) => {
                self.emit(EventKind::BatchJoined { lead_run_id });
                approval.candidates.push(commit);
            }
            BatchNews::Landed(commit) if approval.candidates.contains(&commit) => {
                self.cancel_open_jobs();
                self.delivered(Delivered { approval, commit, pull_request_url: None });
                return Answer::Done;
            }
            BatchNews::Suspected(tree) if approval.queueing == Queueing::Open => {
                approval.queueing = Queueing::Suspected(tree)
            }
            BatchNews::Landed(_) | BatchNews::Suspected(_) => return Answer::Ignored,
        }
        // Its job stays as it is, so the phase is not entered anew.
        self.run.state.phase = Phase::Merge(approval);
        Answer::Done
    }
}
