//! The promises that one step shows kept or broken. Those that need a memory are in the ledger.

use reconvene::run::*;

use super::Change;
use super::fixtures::keyword;
use super::git::Git;

pub(super) fn check(change: &Change) {
    no_work_vanishes(change);
    if change.before.state.status().has_ended() {
        return an_ended_run_takes_only_files(change);
    }
    no_dead_end(change);
    record_then_act(change);
    one_writer(change);
    bounded_autonomy(change);
    nothing_is_forgotten(change);
    every_directive_settles(change);
    a_preview_stands_aside(change);
    a_notice_decides_nothing(change);
}

pub(super) fn check_refusal(run: &Run, input: &Input, refusal: &Refusal) {
    if let (Some(_), Input::Review { review, .. }) = (run.state.card(), input) {
        let names_subtasks =
            matches!(&review.choice, Choice::RequestChanges { subtask_ids, .. } if !subtask_ids.is_empty());
        let is_plain = !names_subtasks && review.choice.tree().is_none() && review.round.is_none();
        assert!(!is_plain, "promise 4: a person was refused at a card: {refusal}");
    }
}

/// A new turn is built on the base commit plus exactly its transitive dependencies, and none of those is due.
pub(super) fn check_bases(change: &Change, git: &mut Git) {
    let run = change.run;
    for turn in change.new_turns() {
        let (below, root) = (run.dependencies_of(turn.subtask), git.tree_of(turn.root));
        let layer = |subtask| {
            let state: &Subtask = &run.subtasks[subtask];
            assert!(state.status.is_ready() && state.instructions.is_empty(), "a turn started on unfinished work");
            Layer { subtask, span: state.work.as_ref().expect("ready means that it has work").span }
        };
        let layers: Vec<_> = run.merge_order().into_iter().filter(|it| below.contains(it)).map(layer).collect();
        let given = git.merge_layers(turn.start.unwrap_or(root), &turn.layers, run);
        if let (Ok(given), Ok(wanted)) = (given, git.merge_layers(root, &layers, run)) {
            assert_eq!(given, wanted, "a turn's base is not its dependencies");
        }
    }
}

impl Change<'_> {
    pub fn new_turns(&self) -> impl Iterator<Item = &TurnSpec> {
        self.run.jobs.changed().filter(|&(id, _)| self.before.jobs.get(id).is_none()).filter_map(|(_, job)| job.turn())
    }

    fn decisions(&self) -> impl Iterator<Item = &Decision> {
        self.events.iter().filter_map(|event| match &event.kind {
            EventKind::Decision(decision) => Some(decision),
            _ => None,
        })
    }

    /// A merge of the pull request chooses a round too.
    pub fn is_approval(&self) -> bool {
        matches!(news(self.input), Some(RequestNews::Merged(_)))
            || matches!(self.input, Input::Review { review, .. } if matches!(review.choice, Choice::Approve { .. }))
    }

    /// The turn that this step took a finished result from.
    fn finished_turn(&self) -> Option<&TurnSpec> {
        let Input::Finish { attempt, outcome: Outcome::Turn(_, TurnResult::Worked { .. }), .. } = self.input else {
            return None;
        };
        self.run.jobs[attempt.job].turn()
    }
}

/// What was heard of the pull request, by a poll or by a delivery.
pub(super) fn news(input: &Input) -> Option<&RequestNews> {
    match input {
        Input::PullRequest(news) | Input::Finish { outcome: Outcome::Merge(_, MergeResult::Overtaken(news)), .. } => {
            Some(news)
        }
        _ => None,
    }
}

pub(super) fn is_a_persons(input: &Input) -> bool {
    match news(input) {
        Some(RequestNews::Open(seen)) => !seen.remarks.is_empty() || seen.branch.is_some(),
        Some(RequestNews::Merged(_) | RequestNews::Closed) => true,
        None => matches!(input, Input::Review { .. } | Input::Steer { .. }),
    }
}

fn an_ended_run_takes_only_files(&Change { before, run, events, .. }: &Change) {
    assert_eq!(run.state.status(), RunStatus::Stopped, "promise 1: an ended run changed");
    assert!(run.state == before.state && events.is_empty() && run.jobs.changed().count() == 0, "an ended run moved");
    for (number, subtask) in run.subtasks.changed() {
        assert_eq!(Subtask { draft: before.subtasks[number].draft, ..subtask.clone() }, before.subtasks[number]);
    }
}

/// Whatever files a turn reports are what the next one starts from.
fn no_work_vanishes(&Change { run, input, .. }: &Change) {
    let Input::Finish { attempt, outcome, .. } = input else { return };
    let left = match *outcome {
        Outcome::Turn(_, TurnResult::Worked { ref saved, .. }) => Some(saved.span),
        Outcome::Turn(
            _,
            TurnResult::Unfinished { draft, .. } | TurnResult::CutShort { draft, .. } | TurnResult::Asked { draft, .. },
        )
        | Outcome::RateLimited { draft, .. }
        | Outcome::HandedBack { draft } => draft,
        _ => None,
    };
    if let Some((turn, span)) = run.jobs[attempt.job].turn().zip(left) {
        assert_eq!(run.subtasks[turn.subtask].earlier_work(), Some(span), "promise 11: a turn's files were dropped");
    }
}

fn no_dead_end(&Change { before, run, input, .. }: &Change) {
    let is_a_persons_doing = match run.state.status() {
        RunStatus::InProgress | RunStatus::AwaitingReview => run.state.stage() != Stage::Done,
        RunStatus::InPullRequest => run.state.pull_request.is_some(),
        RunStatus::Completed | RunStatus::Declined
            if news(input).is_some_and(|it| !matches!(it, RequestNews::Open(_))) =>
        {
            true
        }
        RunStatus::Completed => matches!(before.state.stage(), Stage::Merge | Stage::Scribe),
        RunStatus::Declined => {
            matches!(input, Input::Review { review, .. } if matches!(review.choice, Choice::Decline { .. }))
        }
        RunStatus::Stopped => matches!(input, Input::Steer { steer, .. } if steer.kind == Verb::Stop),
    };
    assert!(is_a_persons_doing, "promise 1: the run ended by itself");
    let has_a_job = run.jobs.values().rev().any(|job| job.is_open() && !job.stands_aside());
    assert_eq!(has_a_job, run.state.status() == RunStatus::InProgress, "promise 1: jobs at {}", run.state.stage());
    let is_at_rest = || run.jobs.values().all(|job| !job.is_open() || job.is_preview());
    assert!(has_a_job || is_at_rest(), "promise 1: a card holds a worker");
    if before.state.card().is_some() && run.state.card().is_none() {
        assert!(is_a_persons(input), "promise 1: a card closed by itself");
    }
}

fn record_then_act(&Change { before, run, input, events }: &Change) {
    if let Input::Signal { .. } = input {
        let others = run.jobs.changed().filter(|(_, job)| *job.spec != JobSpec::Steer);
        assert_eq!(run.subtasks.changed().count() + others.count(), 0, "promise 2: a signal acted");
    }
    for (number, subtask) in run.subtasks.changed() {
        let known = before.subtasks.get(number).map_or(&[][..], |old| &old.instructions);
        for id in subtask.instructions.iter().filter(|id| !known.contains(id)) {
            let directive = &run.directives[*id];
            let is_its_own_decision = directive.verb().is_some() || directive.source() == Source::Coordinator;
            assert!(is_its_own_decision || before.directives.get(*id).is_some(), "promise 2: acted on unrecorded");
            let mut before_its_turn = events.iter().take_while(
                |event| !matches!(&event.kind, EventKind::Dispatched(turn) if turn.subtask_id == run.definition(number).id),
            );
            let is_announced = directive.verb().is_some()
                || before_its_turn
                    .any(|event| matches!(&event.kind, EventKind::Decision(d) if d.directive_ids.contains(id)));
            assert!(is_announced, "promise 2: work started before its decision");
        }
    }
}

fn one_writer(&Change { before, run, input, .. }: &Change) {
    let (job, status) = match *input {
        Input::Finish { attempt, .. }
        | Input::Lose { attempt }
        | Input::Candidate { attempt, .. }
        | Input::Notice { attempt, .. }
        | Input::PreviewListens { attempt, .. } => {
            assert_eq!(before.jobs[attempt.job].attempt, attempt.number, "promise 3: an old attempt was heard");
            (attempt.job, JobStatus::Running)
        }
        Input::Claim { job } | Input::Decide { job } | Input::Pause { job, .. } | Input::HostSilent { job } => {
            (job, JobStatus::Queued)
        }
        Input::Review { .. } => {
            return assert!(
                before.state.card().is_some() && run.state.card().is_none(),
                "promise 3: one decision a card"
            );
        }
        Input::Start => return assert!(before.state.last_sequence == 0, "promise 3: a run started twice"),
        Input::Batch { .. }
        | Input::PullRequest(_)
        | Input::Signal { .. }
        | Input::Steer { .. }
        | Input::StartPreview { .. }
        | Input::StopPreview => return,
    };
    assert_eq!(before.jobs[job].status, status, "promise 3: a transition was made twice");
    for (id, _) in run.jobs.changed() {
        assert!(before.jobs.get(id).is_none_or(Job::is_open), "promise 3: a finished job changed");
    }
}

/// The counters must be exactly what the decisions on the timeline add up to, unless a person has reset them.
fn bounded_autonomy(change: &Change) {
    let &Change { before, run, input, .. } = change;
    let limits = &run.config.steering;
    if run.state.human_review_round_trips != before.state.human_review_round_trips {
        assert!(is_a_persons(input), "promise 4: a machine refilled a budget");
        return assert_eq!(run.state.steering_iterations, 0, "promise 4: a person's request refilled nothing");
    }
    let is_revision =
        |d: &&Decision| matches!(keyword(d), "resumable" | "guidance" | "strict_lockout" | "single_eligible_agent");
    let is_conflict_pass =
        |d: &&Decision| matches!(keyword(d), "merge_conflict" | "setup_broken") && d.decision != Direction::Proceed;
    let charges = change.decisions().filter(|d| is_revision(d) || is_conflict_pass(d)).count() as u32;
    assert_eq!(
        run.state.steering_iterations,
        before.state.steering_iterations + charges,
        "promise 4: the plan's charge"
    );
    assert!(run.state.steering_iterations <= limits.max_plan_iterations.max(1), "promise 4: the plan's budget");

    for (number, subtask) in run.subtasks.changed() {
        let Some(old) = before.subtasks.get(number) else { continue };
        let naming = || change.decisions().filter(|decision| decision.subtask_ids.contains(&run.definition(number).id));
        let charged = old.recovery_attempts + naming().filter(is_revision).count() as u32;
        assert_eq!(subtask.recovery_attempts, charged, "promise 4: a subtask's charge");
        assert!(charged <= limits.max_recovery_attempts.max(1), "promise 4: a subtask's budget");
        let may_lock_out = naming().any(|decision| keyword(decision) == "strict_lockout");
        assert!(subtask.locked_out.starts_with(&old.locked_out), "a lockout was lifted");
        assert!(may_lock_out || subtask.locked_out == old.locked_out, "a lockout with no rejection");
    }
    for decision in change.decisions().filter(|decision| decision.decision == Direction::Proceed) {
        let by_person = decision.directive_ids.iter().any(|&id| run.directives[id].is_request_for_changes());
        assert!(!by_person, "promise 4: a person's request was not taken up");
    }
}

/// Only a person may set work or instructions aside: by approving an earlier round, by a drop or by a dismissal.
fn nothing_is_forgotten(change: &Change) {
    let &Change { before, run, .. } = change;
    for (number, subtask) in run.subtasks.changed().filter(|_| !change.is_approval()) {
        let Some(old) = before.subtasks.get(number) else { continue };
        if subtask.dropped {
            assert!(subtask.earlier_work().is_some() || old.earlier_work().is_none(), "promise 11: a drop lost files");
            continue;
        }
        let finished = change.finished_turn().filter(|turn| turn.subtask == number);
        let span = |of: &Subtask| of.work.as_ref().map(|work| work.span);
        let is_applied = old.work.is_none() && subtask.pushed.is_some();
        assert!(finished.is_some() || is_applied || span(subtask) == span(old), "promise 5: work was lost");
        assert!(finished.is_some() || subtask.draft.is_some() || old.draft.is_none(), "promise 5: a draft was lost");
        for id in old.instructions.iter().filter(|id| !subtask.instructions.contains(id)) {
            let is_dismissed = run.dismissals().any(|(finding, _)| finding == *id);
            let is_consumed = finished.is_some_and(|turn| turn.consumes.contains(id));
            assert!(is_consumed || is_dismissed, "promise 5: an instruction was lost");
        }
    }
    let mut turns = change.new_turns().peekable();
    if turns.peek().is_none() || run.directives.is_empty() {
        return;
    }
    let (told, Feedback { entries, omitted }) = (run.all_feedback(), run.feedback());
    assert!(entries.len() <= 32 && entries.len() + omitted == told.len(), "promise 5: feedback is unaccounted for");
    for (id, directive) in run.directives.iter() {
        assert!(directive.implicated.is_empty() || directive.is_queued() || told.contains(&id), "promise 5: feedback");
    }
    for turn in turns {
        let instructions = &run.subtasks[turn.subtask].instructions;
        let mut left_out = instructions.iter().filter(|id| !turn.consumes.contains(id));
        assert!(left_out.all(|&id| run.directives[id].verb().is_some()), "promise 5: a turn lacks an instruction");
    }
}

fn every_directive_settles(&Change { run, .. }: &Change) {
    for (id, directive) in run.directives.iter() {
        let may_stay = match directive.status {
            DirectiveStatus::Queued => run.state.status() == RunStatus::InProgress,
            DirectiveStatus::Executing => {
                let is_awaited = |&target: &SubtaskNo| run.subtasks[target].instructions.contains(&id);
                let is_cut_off = |card: &Card| {
                    matches!(card.reason, CardReason::SetupFailed | CardReason::CostLimit | CardReason::Question)
                };
                run.state.stage() != Stage::Done
                    && run.state.card().is_none_or(is_cut_off)
                    && directive.implicated.iter().any(is_awaited)
            }
            DirectiveStatus::Pending | DirectiveStatus::Deferred => false,
            DirectiveStatus::Applied | DirectiveStatus::Relayed | DirectiveStatus::Superseded => true,
        };
        assert!(may_stay, "promise 7: directive {id} is {} at {}", directive.status, run.state.stage());
    }
}

fn a_preview_stands_aside(&Change { before, run, input, .. }: &Change) {
    let is_its_own_step = match input {
        Input::Claim { job } => run.jobs[*job].is_preview(),
        Input::Finish { attempt, .. } | Input::Lose { attempt } => run.jobs[attempt.job].is_preview(),
        other => matches!(other, Input::StartPreview { .. } | Input::StopPreview | Input::PreviewListens { .. }),
    };
    if is_its_own_step {
        let rest = |state: &RunState| RunState { preview: None, last_sequence: 0, ..state.clone() };
        assert_eq!(rest(&run.state), rest(&before.state), "a preview moved the run");
        assert!(run.jobs.changed().all(|(_, job)| job.is_preview()), "a preview changed another job");
    } else if run.state.stage() != Stage::Done {
        assert!(!run.jobs.changed().any(|(_, job)| job.is_preview()), "the loop changed a preview");
    }
    if let Some(preview) = &run.state.preview {
        let is_live = matches!(preview.status, PreviewStatus::Starting | PreviewStatus::Ready);
        let open = run.jobs.ids_where(|job| job.is_open() && job.is_preview());
        assert_eq!(open, Vec::from_iter(is_live.then_some(preview.job)), "the preview's state is not its job's");
        assert!(!is_live || run.state.stage() != Stage::Done, "a preview outlived its run");
        assert!(preview.url.is_none() || run.jobs[preview.job].status == JobStatus::Running, "a dead address");
    }
}

fn a_notice_decides_nothing(&Change { before, run, input, .. }: &Change) {
    assert!(run.state.notices.starts_with(&before.state.notices), "a notice was forgotten");
    if let Input::Notice { notice, .. } = input {
        assert!(!before.state.notices.contains(notice), "a notice was repeated");
        let rest = |state: &RunState| RunState { notices: Vec::new(), last_sequence: 0, ..state.clone() };
        assert_eq!(rest(&run.state), rest(&before.state), "a notice moved the run");
        assert_eq!(run.jobs.changed().count() + run.subtasks.changed().count(), 0, "a notice moved the run");
    }
}
