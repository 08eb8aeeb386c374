//! Failures that the base has too, and when they are the work's to mend.

use std::sync::LazyLock;

use regex::Regex;

use crate::plan::Gate;
use crate::run::step::Step;
use crate::run::{
    CommitId, GateNo, GateResult, JobSpec, Observation, Round, RoundNo, Run, SubtaskNo, TestStatus, Variation, Verdict,
};
use crate::support::text::{Text, list};

/// Gets a gate's results on the base into the store that all runs share. The run never waits for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BaseCheck {
    pub gate: GateNo,
    pub base: CommitId,
}

/// A wrong guess costs one run of the command, or the time of one.
fn may_give_single_results(gate: &Gate) -> bool {
    static RUNNER: LazyLock<Regex> = LazyLock::new(|| {
        let signs = [
            r"\b(?:pytest|jest|vitest|nextest)\b|\s--test\b",
            r"\b(?:cargo|go|npm|pnpm|yarn|bun|make|just)\s[^;&|\n]*\btests?\b|\b(?:make|just) (?:check|ci)\b",
            // A script, going by its name.
            r"(?:tests?|\bci)\.sh\b|/(?:[\w-]*tests?|ci)(?:\s|$)",
        ];
        Regex::new(&signs.join("|")).expect("a valid pattern")
    });
    gate.report.is_some() || gate.command.as_ref().is_some_and(|command| RUNNER.is_match(&command.to_string()))
}

impl Step<'_> {
    /// Beside the first turns, so that no round waits for them.
    pub(crate) fn request_base_checks(&mut self, base: CommitId) {
        let gates = self.run.gates().filter(|(_, gate)| may_give_single_results(gate));
        for gate in gates.map(|(gate, _)| gate).collect::<Vec<_>>() {
            self.enqueue(JobSpec::Base(BaseCheck { gate, base }));
        }
    }

    pub(crate) fn cancel_base_checks(&mut self) {
        let open = self.run.jobs.ids_where(|job| job.is_open() && matches!(*job.spec, JobSpec::Base(_)));
        open.into_iter().for_each(|job| self.close(job));
    }
}

impl GateResult {
    /// Each failure that it names is the base's too. If it names none, it printed what it prints on the base.
    pub fn fails_only_as_the_base_does(&self) -> bool {
        let base = self.experiment(&Variation::BASE).filter(|base| base.observed == Some(Observation::Failed));
        let on_base = base.and_then(|base| base.signature.as_ref());
        self.has_failed()
            && if self.names_failures() {
                self.faults().next().is_none()
            } else {
                on_base.is_some() && on_base == self.finding.signature.as_ref()
            }
    }

    /// A test that also passes on the base when it is run again was not fixed by anyone.
    fn fixed_count(&self) -> u32 {
        let Some(report) = &self.finding.tests else { return 0 };
        let mut fixed = report.fixed_tests();
        if fixed.all(|(place, _)| self.was_on_the_base(place, TestStatus::Passed)) { 0 } else { report.fixed_count }
    }
}

impl Run {
    /// The gate has failed, but nobody is sent back for that.
    pub(crate) fn is_excused(&self, number: RoundNo, result: &GateResult) -> bool {
        let round = &self.rounds[number];
        if !result.has_failed() || round.is_hinted_at(result) || self.must_fix_the_base(round.base, result.gate) {
            return false;
        }
        if result.names_failures() {
            return result.fails_only_as_the_base_does() && !self.fixes_more(number, result);
        }
        let was_revised_for_it = self.earlier_results(number, result.gate).any(|(earlier, result)| {
            earlier.rejected && earlier.base == round.base && result.fails_only_as_the_base_does()
        });
        let base_fails = result.observed(&Variation::BASE) == Some(Observation::Failed);
        was_revised_for_it && result.fails_only_as_the_base_does()
            || base_fails && self.passed_before_the_target_moved(number, result.gate)
    }

    /// The round mends more of the base's failures than any round before it.
    pub(crate) fn fixes_more(&self, number: RoundNo, result: &GateResult) -> bool {
        let best = self.earlier_results(number, result.gate).map(|(_, earlier)| earlier.fixed_count()).max();
        result.fixed_count() > best.unwrap_or_default()
    }

    /// The configuration makes the base's failures part of the job, or a person who has seen them does.
    pub fn must_fix_the_base(&self, base: CommitId, gate: GateNo) -> bool {
        self.config.steering.fix_failing || self.asked_to_fix_the_base(base, gate).is_some()
    }

    /// The subtasks that the newest such request for changes sent back.
    pub(crate) fn asked_to_fix_the_base(&self, base: CommitId, gate: GateNo) -> Option<&[SubtaskNo]> {
        let showed_them = |round: &Round| {
            round.base == base && round.result(gate).is_some_and(GateResult::fails_only_as_the_base_does)
        };
        let mut requests = self.directives.values().filter(|it| it.is_request_for_changes() && it.tree_hash.is_some());
        Some(&requests.rfind(|request| self.rounds.get(request.round).is_some_and(showed_them))?.implicated)
    }

    fn earlier_results(&self, number: RoundNo, gate: GateNo) -> impl Iterator<Item = (&Round, &GateResult)> {
        let earlier = self.rounds.iter().filter(move |&(earlier, _)| earlier < number);
        earlier.filter_map(move |(_, round)| Some((round, round.result(gate)?)))
    }

    fn passed_before_the_target_moved(&self, number: RoundNo, gate: GateNo) -> bool {
        let round = &self.rounds[number];
        self.earlier_results(number, gate).any(|(earlier, result)| {
            earlier.base != round.base && earlier.layers().eq(round.layers()) && result.finding.verdict == Verdict::Pass
        })
    }

    /// The card's detail, if a gate fails for which nobody is sent back.
    pub(crate) fn describe_base_failures(&self, number: RoundNo) -> Option<Text> {
        let describe = |result: &GateResult| {
            let gate = &self.gate(result.gate).name;
            let lead = if self.passed_before_the_target_moved(number, result.gate) {
                format!("The target is at fault: the work passed `{gate}`, which now fails on the target alone")
            } else {
                format!("`{gate}` fails on the base too, and no new failure shows")
            };
            if result.names_failures() {
                format!("{lead}: {}.", list(result.old_failures().map(|failure| format!("`{}`", failure.test.name))))
            } else {
                format!("{lead}:\n{}", result.finding.feedback.shortened(2_000).trim())
            }
        };
        let excused = self.rounds[number].results.iter().filter(|result| self.is_excused(number, result));
        let lines: Vec<_> = excused.map(describe).collect();
        let cure = "To have the agents mend this, request changes. For later runs, set `fix_failing = true` in \
                    `[steering]`, or give `reconvene run --fix-failing`.";
        (!lines.is_empty()).then(|| format!("{}\n{cure}", lines.join("\n")).into())
    }
}
