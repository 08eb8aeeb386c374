//! What a failed gate raises: one question for each test, or one for the whole command, and the experiments for each.

use std::sync::LazyLock;

use regex::Regex;

use super::search::{Doubt, Fault, Search, Subset, Unresolved};
use crate::plan::GateKind;
use crate::run::{
    Experiment, FailureMark, GateResult, MOST_WATCHED, Observation, Round, RoundNo, Run, SubtaskNo, Test, TestFailure,
    TestStatus, Variation,
};
use crate::support::text::Text;

/// Each costs two runs, so with more a plain search is as quick.
const MOST_GUESSES: usize = 2;
/// What looks like a failure comes first in a gate's feedback.
const FEEDBACK_TO_GUESS_FROM: usize = 4_000;

/// How much of the command an experiment runs.
#[derive(Clone, Copy)]
enum Extent {
    Whole,
    Narrowed,
}

impl Extent {
    fn on(self, subset: Subset) -> Variation {
        match self {
            Self::Whole => Variation::Only(subset),
            Self::Narrowed => Variation::Narrowed(subset),
        }
    }

    /// Whole runs are long, so few steps matter most. Narrowed ones are mostly a runner's start, so few runs do.
    fn parts(self) -> usize {
        match self {
            Self::Whole => 5,
            Self::Narrowed => 3,
        }
    }
}

pub(crate) enum Question<'a> {
    /// Whose work makes the command fail?
    Command,
    /// `place` is the test's among those that are watched.
    Test { place: usize, test: &'a Test, sought: Sought<'a> },
}

/// What the work that is sought did to a test.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sought<'a> {
    Broke(&'a TestFailure),
    Added,
    Fixed,
}

pub(crate) enum Reply {
    Found(Vec<Fault>),
    Needs(Vec<Variation>),
    Doubt(Doubt),
}

impl Sought<'_> {
    fn shows_in(self, status: TestStatus) -> bool {
        match self {
            Self::Broke(_) => status == TestStatus::Failed,
            Self::Added => status != TestStatus::Absent,
            Self::Fixed => status == TestStatus::Passed,
        }
    }
}

impl Run {
    /// A `build-test` gate has failed with no usable hint.
    pub(crate) fn calls_for_blame(&self, round: &Round, result: &GateResult) -> bool {
        self.gate(result.gate).kind == GateKind::BuildTest && result.has_failed() && !round.is_hinted_at(result)
    }

    pub(crate) fn needed_for_blame(&self, number: RoundNo, result: &GateResult) -> Vec<Variation> {
        let needs = |(_, reply)| if let Reply::Needs(variations) = reply { variations } else { Vec::new() };
        self.inquire(number, result).into_iter().flat_map(needs).collect()
    }

    pub(crate) fn inquire<'a>(&self, number: RoundNo, result: &'a GateResult) -> Vec<(Question<'a>, Reply)> {
        let round = &self.rounds[number];
        if !self.config.steering.blame || !self.calls_for_blame(round, result) {
            return Vec::new();
        }
        let inquiry = Inquiry { round, result };
        let ask = |question| match question {
            Question::Command => (question, inquiry.about_the_command()),
            Question::Test { place, test, sought } => (question, inquiry.about_a_test(place, test, sought)),
        };
        self.to_settle(number, result).into_iter().map(ask).collect()
    }

    fn to_settle<'a>(&self, number: RoundNo, result: &'a GateResult) -> Vec<Question<'a>> {
        let Some(report) = result.finding.tests.as_ref().filter(|_| result.names_failures()) else {
            return vec![Question::Command];
        };
        let mut questions = Vec::new();
        for (place, (failure, mark)) in result.failures().enumerate().take(MOST_WATCHED) {
            let sought = match mark {
                _ if !self.rounds[number].authors_at(failure.file.as_slice()).is_empty() => continue,
                FailureMark::New => Sought::Broke(failure),
                FailureMark::Flaky if failure.is_added() => Sought::Added,
                FailureMark::Flaky | FailureMark::Old => continue,
            };
            questions.push(Question::Test { place, test: &failure.test, sought });
        }
        if self.sends_back_old_failures(number, result) {
            let fixed = report.fixed_tests();
            questions.extend(fixed.map(|(place, test)| Question::Test { place, test, sought: Sought::Fixed }));
        }
        questions
    }

    pub(crate) fn sends_back_old_failures(&self, number: RoundNo, result: &GateResult) -> bool {
        result.old_failures().next().is_some()
            && (self.fixes_more(number, result) || self.must_fix_the_base(self.rounds[number].base, result.gate))
    }
}

struct Inquiry<'a> {
    round: &'a Round,
    result: &'a GateResult,
}

impl Inquiry<'_> {
    fn about_the_command(&self) -> Reply {
        let fails = |experiment: &Experiment| experiment.observed.is_some_and(|observed| !observed.is_clean());
        let reply = match self.look(&Variation::BASE, &fails) {
            Ok(Some(true)) => Reply::Doubt(Doubt::BaseFails),
            Ok(_) => {
                let feedback = &self.result.finding.feedback;
                let start = &feedback[..feedback.floor_char_boundary(FEEDBACK_TO_GUESS_FROM)];
                self.search(Extent::Whole, &fails, &self.likely(&[start]))
            }
            Err(doubt) => Reply::Doubt(doubt),
        };
        self.beside(&[Variation::Again, Variation::BASE], reply)
    }

    /// With narrowed runs if they can show it, and otherwise with the whole command.
    fn about_a_test(&self, place: usize, test: &Test, sought: Sought) -> Reply {
        let shows = |experiment: &Experiment| sought.shows_in(experiment.status(place));
        let failure = if let Sought::Broke(failure) = sought { Some(failure) } else { None };
        let scope = test.selector.as_ref().map_or("", |selector| &selector.scope);
        let likely = self.likely(&[scope, failure.map_or("", |failure| &failure.message)]);
        let search = |extent| match self.search(extent, &shows, &likely) {
            Reply::Found(faults) if !self.all_agree(extent, place, sought, &faults) => Reply::Doubt(Doubt::Disagree),
            reply => reply,
        };
        if failure.is_some_and(|failure| failure.flaked_before > 0) && self.result.observed(&Variation::Again).is_none()
        {
            return Reply::Needs(vec![Variation::Again]);
        }
        // The second run may have failed for other tests. If this one passed in it, any answer would be chance.
        let again = self.result.experiment(&Variation::Again);
        if failure.is_some() && again.is_some_and(|again| again.status(place) == TestStatus::Passed) {
            return Reply::Doubt(Doubt::Disagree);
        }
        let repeat = Variation::Narrowed(self.round.changed());
        let shown = self.finished(Extent::Narrowed).filter(|experiment| shows(experiment)).count();
        let is_first_step = repeat.subtasks().len() > 2 && self.finished(Extent::Narrowed).count() < 2;
        if test.selector.is_some() && matches!(self.look(&repeat, &shows), Ok(None | Some(true))) {
            match search(Extent::Narrowed) {
                Reply::Doubt(_) => {}
                // The whole work is tried again, unless its parts have shown that this is no chance failure.
                reply @ Reply::Found(_) if shown >= 3 => return reply,
                reply @ Reply::Needs(_) if shown >= 2 || is_first_step => return reply,
                reply => return self.beside(&[repeat], reply),
            }
        }
        self.beside(failure.map(|_| Variation::Again).as_slice(), search(Extent::Whole))
    }

    fn finished(&self, extent: Extent) -> impl Iterator<Item = &Experiment> {
        let is_wanted = move |it: &&Experiment| it.variation == extent.on(it.variation.subtasks().to_vec());
        self.result.experiments.iter().filter(|experiment| experiment.observed.is_some()).filter(is_wanted)
    }

    fn look(&self, variation: &Variation, shows: &dyn Fn(&Experiment) -> bool) -> Result<Option<bool>, Doubt> {
        match self.result.experiment(variation).filter(|experiment| experiment.observed.is_some()) {
            Some(experiment) if experiment.observed == Some(Observation::CouldNotRun) => Err(Doubt::CouldNotRun),
            experiment => Ok(experiment.map(shows)),
        }
    }

    fn search(&self, extent: Extent, shows: &dyn Fn(&Experiment) -> bool, likely: &[SubtaskNo]) -> Reply {
        match Search::new(self.round, &|subset| self.look(&extent.on(subset.clone()), shows), extent.parts())
            .faults(likely)
        {
            Ok(faults) => Reply::Found(faults),
            Err(Unresolved::Needs(subsets)) => {
                Reply::Needs(subsets.into_iter().map(|subset| extent.on(subset)).collect())
            }
            Err(Unresolved::Doubt(doubt)) => Reply::Doubt(doubt),
        }
    }

    /// The reply holds only once these have been run too.
    fn beside(&self, also: &[Variation], reply: Reply) -> Reply {
        let untried: Vec<_> = also.iter().filter(|it| self.result.observed(it).is_none()).cloned().collect();
        match reply {
            Reply::Needs(more) => Reply::Needs([untried, more].concat()),
            reply if untried.is_empty() => reply,
            _ => Reply::Needs(untried),
        }
    }

    /// A test that fails at random leads the search to someone too, but seldom fits every run that was made.
    fn all_agree(&self, extent: Extent, place: usize, sought: Sought, faults: &[Fault]) -> bool {
        self.finished(extent).all(|experiment| match experiment.status(place) {
            // It may be absent because a part does not build by itself.
            TestStatus::Absent => true,
            status => sought.shows_in(status) == Search::predicts(faults, experiment.variation.subtasks()),
        })
    }

    /// The authors of the files that these texts mention. A wrong guess costs time, and decides nothing.
    fn likely(&self, texts: &[&str]) -> Vec<SubtaskNo> {
        static PATH: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?-u)[\w./@+-]*\w\.[A-Za-z]{1,5}\b").expect("a valid pattern"));
        let paths: Vec<Text> =
            texts.iter().flat_map(|text| PATH.find_iter(text)).map(|it| it.as_str().into()).collect();
        let authors = self.round.authors_at(&paths);
        if authors.len() <= MOST_GUESSES { authors } else { Vec::new() }
    }
}
