//! The ways in which a turn ends. Each emits exactly one ending event.

use std::sync::Arc;

use crate::plan::AgentName;
use crate::run::steering::decision::PendingDecision;
use crate::run::step::Step;
use crate::run::{
    Answer, Attempt, CancelReason, CardReason, CommitId, Conversation, Cost, Direction, EventKind, Evidence, Failure,
    FailureReason, HostId, Job, JobId, JobStatus, Outcome, Phase, Run, Saved, Span, SubtaskNo, TurnEnded, TurnRef,
    TurnResult, TurnSpec, Work,
};
use crate::support::text::Text;

const TRIES: u32 = 3;

impl Run {
    /// On what the subtask depends on now.
    pub(crate) fn work_of(
        &self,
        subtask: SubtaskNo,
        (root, author): (CommitId, &AgentName),
        saved: &Saved,
        summary: &Text,
    ) -> Work {
        let (Saved { span, files, discarded, requested, undone }, subtask) = (saved.clone(), &self.subtasks[subtask]);
        let (depends_on, built_on) = (subtask.depends_on.clone(), self.dependency_trees(subtask).collect());
        let (author, summary) = (author.clone(), summary.clone());
        Work { span, root, depends_on, built_on, files, discarded, requested, undone, author, summary }
    }

    pub(crate) fn turn_ref(&self, turn: &TurnSpec) -> TurnRef {
        TurnRef {
            subtask_id: self.definition(turn.subtask).id.clone(),
            child_run_id: turn.child_run,
            assigned_agent: turn.agent.clone(),
            turn: turn.turn,
        }
    }
}

impl Step<'_> {
    pub(crate) fn turn_finished(&mut self, job: JobId, turn: &TurnSpec, result: &TurnResult) {
        match result {
            TurnResult::Worked { saved, summary, dispute, host } => {
                let work = self.run.work_of(turn.subtask, (turn.root, &turn.agent), saved, summary);
                self.turn_worked(job, turn, Work { built_on: turn.built_on.clone(), ..work }, *host);
                dispute.iter().for_each(|dispute| self.dispute(turn, dispute));
            }
            TurnResult::Asked { question, dispute, draft, host } => {
                self.keep_draft(job, *draft);
                self.remember_conversation(turn, *host);
                self.ask(turn, question);
                dispute.iter().for_each(|dispute| self.dispute(turn, dispute));
            }
            TurnResult::Unfinished { failure, draft, host } => {
                self.keep_draft(job, *draft);
                host.iter().for_each(|&host| self.remember_conversation(turn, host));
                self.turn_failed(turn, failure);
            }
            TurnResult::SetupBroken { fault, inputs } => self.setup_broken(turn, fault, inputs),
            TurnResult::CutShort { draft, host } => {
                self.keep_draft(job, *draft);
                self.turn_cut_short(turn, *host);
            }
            TurnResult::Unresumable { detail, draft } => {
                self.keep_draft(job, *draft);
                self.turn_unresumable(turn, detail);
            }
            TurnResult::Conflicted { conflicts } => self.base_conflicted(turn, conflicts),
        }
    }

    fn turn_worked(&mut self, job: JobId, turn: &TurnSpec, work: Work, host: HostId) {
        let ended = TurnEnded {
            turn: self.run.turn_ref(turn),
            files_changed: work.files.len(),
            cost_usd: self.run.jobs[job].usage.cost.map(Cost::usd),
            input_tokens: self.run.jobs[job].usage.input_tokens,
            output_tokens: self.run.jobs[job].usage.output_tokens,
        };
        self.emit(if work.files.is_empty() { EventKind::Completed(ended) } else { EventKind::AssembleReady(ended) });
        self.remember_conversation(turn, host);
        let subtask = &mut self.run.subtasks[turn.subtask];
        subtask.instructions.retain(|id| !turn.consumes.contains(id));
        subtask.work = Some(Arc::new(work));
        subtask.draft = None;
        if !subtask.given_up {
            subtask.failures_in_a_row = 0;
            subtask.last_failure = None;
        }
    }

    /// Its instructions stay unconsumed, so the next turn gets them along with the redirect.
    fn turn_cut_short(&mut self, turn: &TurnSpec, host: Option<HostId>) {
        self.turn_cancelled(turn, CancelReason::Redirected, None);
        if let Some(host) = host {
            self.remember_conversation(turn, host);
        }
    }

    pub(crate) fn turn_cancelled(&mut self, turn: &TurnSpec, reason: CancelReason, cause: Option<&Text>) {
        let evidence = cause.map(|cause| Evidence { error: cause.clone(), attempts: Vec::new() });
        self.emit(EventKind::TurnCancelled { turn: self.run.turn_ref(turn), reason, evidence });
    }

    /// A `stop` ends the run before its turns have saved their files. Those are all that an ended run still takes.
    pub(crate) fn keep_draft_of_stopped(&mut self, attempt: Attempt, outcome: &Outcome) -> Answer {
        let draft = outcome.files_left();
        let job = self.run.jobs.get(attempt.job).filter(|job| job.attempt == attempt.number);
        let is_news = |turn: &TurnSpec| {
            let subtask = &self.run.subtasks[turn.subtask];
            subtask.turns == turn.turn && draft.is_some() && draft != subtask.earlier_work()
        };
        if self.run.state.phase != Phase::Stopped || !job.and_then(Job::turn).is_some_and(is_news) {
            return Answer::Ignored;
        }
        self.keep_draft(attempt.job, draft);
        Answer::Done
    }

    pub(crate) fn keep_draft(&mut self, job: JobId, draft: Option<Span>) {
        if let Some(subtask) = self.run.jobs[job].turn().map(|turn| turn.subtask).filter(|_| draft.is_some()) {
            self.run.subtasks[subtask].draft = draft;
        }
    }

    pub(crate) fn turn_failed(&mut self, turn: &TurnSpec, failure: &Failure) {
        let Failure { reason, evidence } = failure.clone();
        let (number, error) = (turn.subtask, evidence.error.clone());
        self.emit(EventKind::TurnFailed { turn: self.run.turn_ref(turn), reason, evidence });
        if reason == FailureReason::SetupFailed {
            return self.halt(CardReason::SetupFailed, error);
        }
        let subtask = &mut self.run.subtasks[number];
        subtask.failures_in_a_row += 1;
        subtask.last_failure = Some(error);
        let failures = subtask.failures_in_a_row;
        // The conversation itself may be the trouble, as when it has outgrown the model.
        if failures > 1 {
            subtask.conversation = None;
        }
        if failures >= TRIES || matches!(reason, FailureReason::LostTooOften | FailureReason::PausedTooLong) {
            subtask.given_up = true;
            return self.emit(EventKind::SubtaskFailed(self.run.turn_ref(turn)));
        }
        let stand_in = self.run.next_author(number).filter(|_| failures == TRIES - 1);
        let rotations = stand_in.and_then(|agent| self.hand_over(number, agent)).into_iter().collect();
        let why = format!("turn_failed: {reason}; try {} of {TRIES} starts from its files", failures + 1);
        let direction = self.go_on_in_place(&[number]);
        self.announce(PendingDecision { subtasks: vec![number], rotations, ..PendingDecision::new(direction, why) });
    }

    pub(crate) fn host_silent(&mut self, id: JobId) -> Answer {
        let job = self.run.jobs.get(id).filter(|job| job.status == JobStatus::Queued);
        let Some(turn) = job.and_then(Job::turn).filter(|turn| turn.resume_on.is_some()).cloned() else {
            return Answer::Ignored;
        };
        self.close(id);
        self.turn_unresumable(&turn, &"the host that has the conversation is silent".into());
        Answer::Done
    }

    fn turn_unresumable(&mut self, turn: &TurnSpec, detail: &Text) {
        self.turn_cancelled(turn, CancelReason::Unresumable, Some(detail));
        self.start_over(turn.subtask, &detail.headline(200));
    }

    /// The same author goes on in a new child run, visibly and at no charge.
    pub(crate) fn start_over(&mut self, number: SubtaskNo, cause: &str) {
        self.run.subtasks[number].conversation = None;
        self.announce(PendingDecision {
            directives: self.run.subtasks[number].instructions.clone(),
            subtasks: vec![number],
            ..PendingDecision::new(Direction::DispatchFresh, format!("in_place_unresumable: {cause}"))
        });
    }

    fn remember_conversation(&mut self, turn: &TurnSpec, host: HostId) {
        let config = &self.run.config;
        let resumable =
            config.steering.keep_sessions && config.agent(&turn.agent).is_some_and(|agent| agent.can_resume());
        self.run.subtasks[turn.subtask].conversation = resumable.then_some(Conversation { host, last_used: self.now });
    }

    /// For turns that are no rejection: in their conversations if all have one, and otherwise all in new ones.
    pub(crate) fn go_on_in_place(&mut self, subtasks: &[SubtaskNo]) -> Direction {
        if subtasks.iter().all(|&subtask| self.has_live_conversation(subtask)) {
            return Direction::InPlaceSteer;
        }
        subtasks.iter().for_each(|&subtask| self.run.subtasks[subtask].conversation = None);
        Direction::DispatchFresh
    }

    pub(crate) fn has_live_conversation(&self, number: SubtaskNo) -> bool {
        self.run.subtasks[number].conversation.is_some_and(|conversation| {
            (self.now - conversation.last_used).to_std().unwrap_or_default()
                < self.run.config.steering.session_retention.0
        })
    }
}
