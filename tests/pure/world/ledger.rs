//! The promises that span steps, checked against a record that is kept from inputs and events alone.

use reconvene::plan::{Deliver, GateKind, SubtaskId};
use reconvene::run::*;

use super::Change;
use super::git::Git;
use super::promises::{is_a_persons, news};

#[derive(Default)]
pub(super) struct Ledger {
    open_turns: Vec<(SubtaskId, u32)>,
    turns_since_a_person: usize,
    /// What workers have reported of whole trees.
    findings: Vec<(Check, Finding)>,
    /// The gates that an experiment has seen fail on a base.
    red_bases: Vec<(GateNo, CommitId)>,
    approved: Option<(RoundNo, Deliver)>,
    remarks: Vec<String>,
    /// Whether the approved round is on the target, whatever its worker reported.
    pub has_landed: bool,
}

fn is_whole(run: &Run, round: &Round) -> bool {
    run.live_subtasks().all(|live| round.subtasks().any(|&included| included == live))
}

impl Ledger {
    pub fn enter(&mut self, change: &Change) {
        let &Change { run, input, events, .. } = change;
        match input {
            Input::Review {
                review: CardDecision { choice: Choice::Approve { tree, accept_risks, deliver }, .. },
                ..
            } => self.approve(run, tree, accept_risks, *deliver),
            _ if news(input).is_some() && is_a_persons(input) => self.turns_since_a_person = 0,
            Input::Review { .. } => self.turns_since_a_person = 0,
            Input::Steer { steer, .. } if steer.kind != Verb::Send => self.turns_since_a_person = 0,
            Input::Finish { outcome: Outcome::Checked(check, finding), .. } if !matches!(&check.reason, CheckReason::Experiment(variation) if *variation != Variation::Again) =>
            {
                self.findings.push((Check::clone(check), finding.clone()));
            }
            Input::Finish { outcome: Outcome::Checked(check, finding), .. } if finding.verdict != Verdict::Pass => {
                let is_the_base = check.reason == CheckReason::Experiment(Variation::BASE);
                self.red_bases.extend(is_the_base.then_some((check.gate, check.base)));
            }
            _ => {}
        }
        self.check_order(change);
        if news(input).is_some() {
            self.hears_each_remark_once(change);
        }
        let changes_the_plan =
            matches!(input, Input::Steer { steer, .. } if matches!(steer.kind, Verb::Add | Verb::Drop | Verb::Push));
        if changes_the_plan || run.state.human_review_round_trips != change.before.state.human_review_round_trips {
            (self.approved, self.has_landed) = (None, false);
        }
        for event in events {
            self.one_ending_per_turn(&event.kind);
            self.prose_never_decides(change, &event.kind);
        }
        let under_way = run.subtasks.values().filter_map(|subtask| run.jobs[subtask.job?].turn()).count();
        assert_eq!(self.open_turns.len(), under_way, "promise 6: a turn has no ending");

        // For each charge a subtask gets three tries, two failed resumes and one base that is unfit. It may have
        // been under way when the person acted, and has its first turn for nothing.
        let passes = run.config.steering.max_plan_iterations as usize + 2;
        assert!(self.turns_since_a_person <= run.subtasks.len() * passes * 6, "promise 4: too many turns");
    }

    fn hears_each_remark_once(&mut self, &Change { before, run, input, .. }: &Change) {
        let Some(RequestNews::Open(seen)) = news(input) else { return };
        if run.state.human_review_round_trips != before.state.human_review_round_trips {
            let new: Vec<_> =
                seen.remarks.iter().map(|it| it.id.to_string()).filter(|id| !self.remarks.contains(id)).collect();
            assert!(
                new.iter().any(|id| !id.starts_with("re ")),
                "an old comment, or the run's own, started a revision"
            );
            self.remarks.extend(new);
        }
    }

    fn one_ending_per_turn(&mut self, kind: &EventKind) {
        let turn = match kind {
            EventKind::Dispatched(turn) => {
                assert!(self.open_turns.iter().all(|(id, _)| *id != turn.subtask_id), "promise 6: two turns at once");
                self.turns_since_a_person += 1;
                return self.open_turns.push((turn.subtask_id.clone(), turn.turn));
            }
            EventKind::AssembleReady(ended) | EventKind::Completed(ended) => &ended.turn,
            // It is a person who rewrites the target.
            EventKind::TurnCancelled { turn, reason: CancelReason::BaseRewritten, .. } => {
                self.turns_since_a_person = 0;
                turn
            }
            EventKind::TurnFailed { turn, .. }
            | EventKind::TurnCancelled { turn, .. }
            | EventKind::Asked { turn, .. } => turn,
            _ => return,
        };
        let open = self.open_turns.iter().position(|(id, number)| (id, *number) == (&turn.subtask_id, turn.turn));
        self.open_turns.swap_remove(open.expect("promise 6: a turn ended twice"));
    }

    fn reported(&self, gate: GateNo, base: CommitId, tree: TreeId) -> impl Iterator<Item = &Finding> {
        let about_it = move |spec: &Check| (spec.gate, spec.base, spec.tree) == (gate, base, tree);
        self.findings.iter().filter(move |(spec, _)| about_it(spec)).map(|(_, finding)| finding)
    }

    fn has_passed(&self, gate: GateNo, round: &Round) -> bool {
        self.reported(gate, round.base, round.tree)
            .any(|finding| finding.ground == Ground::Answer && finding.verdict <= Verdict::Advisory)
    }

    /// A card that a decision opens shows a tree that every gate has seen, and says what is so of it.
    fn check_card(&self, run: &Run, reason: CardReason) {
        use CardReason::{BaseFailing, CostLimit, GatesPassed, MergeBlocked, NoChanges, Question, SetupFailed};
        let Some(round) = run.round().filter(|_| !matches!(reason, SetupFailed | CostLimit | MergeBlocked | Question))
        else {
            return;
        };
        let mut ordered = run.gates().filter(|(_, gate)| !gate.after.is_empty());
        assert!(ordered.all(|(gate, _)| round.result(gate).is_some()), "a gate was kept from a card's tree");
        if matches!(reason, GatesPassed | BaseFailing | NoChanges) {
            assert_eq!(reason == NoChanges, round.files().next().is_none(), "no_changes");
            assert!(is_whole(run, round), "promise 9: gates passed on part of the work");
            let has_dropped = round.subtasks().any(|&subtask| run.subtasks[subtask].dropped);
            assert!(!has_dropped, "dropped work came to a card");
            let failing: Vec<_> = run.gates().filter(|(no, it)| !it.advisory && !self.has_passed(*no, round)).collect();
            assert!(failing.is_empty() || reason != GatesPassed, "promise 9: a gate never passed");
            for (gate, _) in failing {
                assert!(!run.config.steering.fix_failing, "a failure was excused, though it is part of the job");
                assert!(self.is_the_bases(gate, round), "a failure was excused that the base was never seen to have");
            }
        }
    }

    fn is_the_bases(&self, gate: GateNo, round: &Round) -> bool {
        let has_only_old = |it: &Finding| it.tests.as_ref().is_some_and(|report| report.has_only_old_failures());
        self.reported(gate, round.base, round.tree).any(has_only_old) || self.red_bases.contains(&(gate, round.base))
    }

    /// A gate that comes after a failed one runs only because a card is about to open.
    fn check_order(&self, &Change { before, run, .. }: &Change) {
        for (_, job) in run.jobs.changed().filter(|&(id, job)| before.jobs.get(id).is_none() && job.is_open()) {
            let JobSpec::Check(Check { gate, round, reason: CheckReason::Round, .. }) = *job.spec else { continue };
            let is_for_a_card = run.directives.values().any(|it| it.is_queued() && it.round == round)
                || run.rounds[round].results.iter().any(|it| it.finding.verdict == Verdict::Error)
                || !is_whole(run, &run.rounds[round]);
            for (earlier, config) in run.gates().filter(|(_, it)| run.gate(gate).after.contains(&it.name)) {
                let round = &run.rounds[round];
                let lets_it = config.advisory || self.has_passed(earlier, round) || self.is_the_bases(earlier, round);
                assert!(lets_it || is_for_a_card, "a gate ran before one that it comes after had passed");
            }
        }
    }

    fn prose_never_decides(&self, &Change { before, run, .. }: &Change, kind: &EventKind) {
        match kind {
            EventKind::ReviewRequested { reason, .. } => {
                assert!(*reason != CardReason::GatesPassed || run.round().is_some(), "promise 9: no round");
                // A change of the plan takes the pending decision first, and then closes its card.
                if run.state.card().is_some_and(|card| card.reason == *reason) {
                    self.check_card(run, *reason);
                }
            }
            EventKind::Decision(decision) => {
                let is_new = |id: &&DirectiveId| before.directives.get(**id).is_none_or(Directive::is_queued);
                for directive in decision.directive_ids.iter().filter(is_new).map(|&id| &run.directives[id]) {
                    let is_bare = directive.verb().is_none() && directive.named.is_empty();
                    let mut agents =
                        run.live_subtasks().filter(|&it| before.subtasks.get(it).is_some_and(|it| it.pushed.is_none()));
                    let is_narrowed =
                        !directive.implicated.is_empty() && agents.any(|it| !directive.implicated.contains(&it));
                    assert!(
                        !(is_bare && is_narrowed) || directive.target_files.is_some(),
                        "promise 9: a guessed scope"
                    );
                }
            }
            _ => {}
        }
    }

    fn approve(&mut self, run: &Run, tree: &str, accept_risks: &[RiskKind], deliver: Option<Deliver>) {
        let number = run.state.round.expect("promise 8: an approval with no round");
        let round = &run.rounds[number];
        assert!(round.tree.is(tree), "promise 8: another tree");
        let require = |risk: RiskKind, holds: bool| {
            assert!(!holds || accept_risks.contains(&risk), "promise 8: {risk} was never accepted");
        };
        require(RiskKind::MissingSubtasks, !is_whole(run, round));
        require(RiskKind::RequestUndone, round.included.iter().any(|(_, work)| !work.undone.is_empty()));
        require(RiskKind::WorkDiscarded, round.included.iter().any(|(_, work)| !work.discarded.is_empty()));
        for result in round.results.iter().filter(|it| !run.gate(it.gate).advisory) {
            let Finding { verdict, tests, .. } = &result.finding;
            let has_dropped = tests.as_ref().is_some_and(|report| !report.dropped.is_empty());
            require(RiskKind::TestsDropped, has_dropped && !accept_risks.contains(&RiskKind::ProtectedFilesChanged));
            let is_nameless = |it: &Finding| it.verdict != Verdict::Pass && it.tests.is_none();
            let mut runs = self.reported(result.gate, round.base, round.tree);
            let took_two = result.experiment(&Variation::Again).is_some() && runs.next().is_some_and(is_nameless);
            require(RiskKind::FlakyGate, *verdict == Verdict::Pass && took_two && runs.count() == 1);
        }
        for (gate, _) in run.gates().filter(|(_, gate)| gate.kind == GateKind::Rai) {
            let is_unchecked = self.reported(gate, round.base, round.tree).all(|f| f.ground == Ground::CouldNotRun);
            require(RiskKind::SafetyUnchecked, is_unchecked);
            for (spec, finding) in self.findings.iter().filter(|(spec, _)| spec.gate == gate) {
                let is_red = finding.verdict == Verdict::Blocking || finding.ground == Ground::Unreadable;
                let is_for_good = finding.target_files.is_none() && spec.round <= number;
                require(RiskKind::RaiRed, is_red && (is_for_good || spec.round == number));
            }
        }
        let approved = Some((number, deliver.unwrap_or(run.config.delivery.deliver)));
        self.has_landed &= self.approved == approved;
        self.approved = approved;
        self.turns_since_a_person = 0;
    }

    /// `tree` is about to be pushed as a commit on `base`.
    pub fn check_push(&self, run: &Run, git: &mut Git, base: CommitId, tree: TreeId) {
        let round = &run.rounds[self.approved.expect("promise 8: a push with no approval").0];
        let approved = Span { base: git.tree_of(round.base), tree: round.tree };
        assert_eq!(git.carry(git.tree_of(base), approved), (tree, Vec::new()), "promise 8: unapproved content");
        for (gate, config) in run.gates().filter(|(_, gate)| gate.kind == GateKind::BuildTest && base != round.base) {
            let passes = |finding: &Finding| finding.verdict == Verdict::Pass;
            let mut now = self.reported(gate, base, tree).peekable();
            let never_ran = round.result(gate).is_some_and(|was| was.finding.verdict == Verdict::Error);
            assert!(now.peek().is_some() || never_ran, "promise 8: a carried tree was not gated");
            let had_passed = round.result(gate).is_none_or(|was| passes(&was.finding));
            assert!(!had_passed || config.advisory || now.any(passes), "promise 8: a carried tree broke a gate");
        }
    }
}
