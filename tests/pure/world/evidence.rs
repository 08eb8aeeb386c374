//! What the core claims from experiments, checked against what the workers reported of them.

use std::collections::BTreeSet;

use reconvene::plan::{GateKind, SubtaskId};
use reconvene::run::*;
use reconvene::support::text::Text;

use super::Change;
use super::git::{ABSENT, Git};

#[derive(Default)]
pub(super) struct Notebook {
    /// Each experiment that ran to an end, and whether it found no new failure.
    reports: Vec<(Check, Variation, bool)>,
    /// Each watched test that an experiment did not see fail.
    clear: Vec<(Check, Text)>,
    last_looked: Option<RoundNo>,
}

impl Notebook {
    pub fn enter(&mut self, change: &Change, git: &Git) {
        let &Change { before, run, input, events } = change;
        if let Input::Finish { outcome: Outcome::Checked(of, finding), .. } = input
            && let CheckReason::Experiment(variation) = &of.reason
        {
            self.reports.push((Check::clone(of), variation.clone(), Observation::of(finding).is_clean()));
            let first = before.result_behind(of).and_then(|result| result.finding.tests.as_ref());
            for (place, test) in first.into_iter().flat_map(|report| report.to_watch()).enumerate() {
                let status = finding.tests.as_ref().and_then(|report| report.watched.get(place).copied());
                self.clear.extend((status != Some(TestStatus::Failed)).then(|| (Check::clone(of), test.name.clone())));
            }
        }
        if run.state.human_review_round_trips != before.state.human_review_round_trips {
            self.last_looked = run.state.round;
        }
        assert_eq!(run.last_looked(), self.last_looked, "the card would open on the wrong diff");
        run.rounds.changed().for_each(|(_, round)| check_design(run, round));
        for event in events {
            match &event.kind {
                EventKind::BlameResolved { gate, subtask_ids, evidence, .. } => {
                    let (gate, _) = run.gates().find(|(_, it)| it.name == *gate).expect("an unknown gate");
                    self.check_blame(run, gate, subtask_ids, evidence);
                }
                EventKind::Approved { round, accepted_risks, .. } => {
                    let is_named = accepted_risks.contains(&RiskKind::ProtectedFilesChanged);
                    self.check_protection(run, &run.rounds[*round], git, is_named);
                }
                _ => {}
            }
        }
    }

    fn reported(&self, gate: GateNo, round: &Round) -> impl Iterator<Item = (&Variation, bool)> {
        let about_it = move |of: &Check| (of.gate, of.base, of.tree) == (gate, round.base, round.tree);
        self.reports.iter().filter(move |(of, ..)| about_it(of)).map(|(_, variation, passed)| (variation, *passed))
    }

    /// Nobody is spared on a guess: the base passes, and so does some tree that holds all the work that is spared.
    ///
    /// With single results, that holds of each test which the evidence says is broken by those who are sent back.
    fn check_blame(&self, run: &Run, gate: GateNo, blamed: &[SubtaskId], evidence: &str) {
        let round = run.round().expect("blame with no round");
        // One of a pair is also let off when it has no revision left.
        let is_spent = |it: SubtaskNo| run.subtasks[it].recovery_attempts >= run.config.steering.max_recovery_attempts;
        let blamed: BTreeSet<_> =
            run.subtasks.ids().filter(|&it| blamed.contains(&run.definition(it).id) || is_spent(it)).collect();
        let revised = &blamed | &run.dependents_of(&blamed);
        let spared = || round.included.iter().filter(|(it, work)| !revised.contains(it) && !work.files.is_empty());
        let passing = || self.reported(gate, round).filter(|(_, passed)| *passed).map(|(variation, _)| variation);
        let clears_them = |it: &Variation| spared().all(|(subtask, _)| it.subtasks().contains(subtask));
        let failures: Vec<_> = round.result(gate).into_iter().flat_map(GateResult::failures).collect();
        for (failure, _) in failures.iter().filter(|(it, _)| evidence.contains(&format!("`{}` passes", it.test.name))) {
            let mut runs = self.clear.iter().filter(|(of, name)| of.tree == round.tree && *name == failure.test.name);
            let is_cleared = runs.any(|(of, _)| matches!(&of.reason, CheckReason::Experiment(it) if clears_them(it)));
            assert!(is_cleared, "promise 9: work was spared with which the test was never seen not to fail");
        }
        if failures.is_empty() {
            assert!(passing().any(|it| it.kind() == ExperimentKind::Base), "blame, though the base never passed");
            assert!(passing().any(clears_them), "promise 9: work was spared that never passed");
        }
    }

    /// The risk is named exactly when a gate passed on changed protected files, and has not passed without them.
    fn check_protection(&self, run: &Run, round: &Round, git: &Git, is_named: bool) {
        let protected: &[_] =
            if run.config.steering.protect.is_some() { &["README.md"] } else { &["tests/old.rs", "check.sh"] };
        let on_base = |path| git.read(git.tree_of(round.base), path);
        let differs =
            protected.iter().any(|path| on_base(path) != ABSENT && on_base(path) != git.read(round.tree, path));
        let is_unproven = |result: &GateResult| {
            run.gate(result.gate).kind == GateKind::BuildTest
                && !run.gate(result.gate).advisory
                && result.finding.verdict == Verdict::Pass
                && !self.reported(result.gate, round).any(|report| report == (&Variation::Restored, true))
        };
        let is_risky = differs && round.results.iter().any(is_unproven);
        assert!(is_named || !is_risky, "promise 8: protected_files_changed was never accepted");
        let is_touched = round.files().any(|file| protected.contains(&file.path.as_str()));
        assert!(!is_named || is_touched, "a risk, though no protected file changed");
    }
}

/// Experiments are few, each is run once, and none lacks work that it is built on.
fn check_design(run: &Run, round: &Round) {
    let halvings = round.included.len().next_power_of_two().ilog2() as usize;
    for result in &round.results {
        let searches = result.finding.tests.as_ref().map_or(1, |report| 2 * report.to_watch().count().max(1));
        assert!(result.experiments.len() <= 3 + searches * (4 + 3 * (4 * halvings + 3)), "too many experiments");
        let Some((newest, earlier)) = result.experiments.split_last() else { continue };
        assert_eq!(run.gate(result.gate).kind, GateKind::BuildTest, "an experiment on a reviewer");
        assert!(run.config.steering.blame || newest.variation == Variation::Restored, "blame is off");
        assert!(earlier.iter().all(|it| it.variation != newest.variation), "an experiment was repeated");
        let subset = newest.variation.subtasks();
        let is_there = |dependency: &SubtaskNo| {
            subset.contains(dependency)
                || round.included.iter().any(|(it, work)| it == dependency && work.files.is_empty())
        };
        let mut work = round.included.iter().filter(|(subtask, _)| subset.contains(subtask));
        assert!(work.all(|(_, work)| work.depends_on.iter().all(is_there)), "a subset lacks a dependency");
    }
}
