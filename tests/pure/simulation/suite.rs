//! A suite with single results, whose tests break, flake, come and go with the contents of the files.

use fastrand::Rng;
use reconvene::run::*;

use super::Simulation;
use super::setup::{FILES, SHARED};
use crate::pure::world::git::ABSENT;
use crate::pure::world::suite::{Tests, tested};

impl Simulation {
    pub fn run_suite(&mut self, check: &Check) -> Finding {
        let base = self.tests_of(self.world.git.tree_of(check.base));
        let mut here = self.tests_of(check.tree);
        if self.chance(self.odds.flake) {
            let place = self.rng.usize(..here.len());
            here[place].1 = if here[place].1 == TestStatus::Passed { TestStatus::Failed } else { here[place].1 };
        }
        let mut finding = tested(&self.world.run, check, here, base);
        if let Some(report) = finding.tests.as_mut().and_then(std::sync::Arc::get_mut) {
            report
                .failures
                .iter_mut()
                .for_each(|failure| failure.flaked_before = u32::from(self.seed.is_multiple_of(7)));
        }
        finding
    }

    fn tests_of(&self, tree: TreeId) -> Tests {
        use TestStatus::{Absent, Failed, Passed, Skipped};
        let draw = |path: &str| {
            let blob = self.world.git.read(tree, path);
            let is_work = blob as usize > FILES.len() - SHARED;
            is_work.then(|| Rng::with_seed(self.seed ^ u64::from(blob)).u8(..100))
        };
        let on_base = |place: usize| Rng::with_seed(!self.seed ^ place as u64).u8(..100);
        let mut tests = Tests::new();
        for (place, path) in FILES.into_iter().enumerate() {
            let status = match (draw(path), on_base(place)) {
                (Some(draw), _) if draw < self.odds.fault => Failed,
                (Some(97), _) => Skipped,
                (Some(98..), _) => Absent,
                (None | Some(..60), base) if base < self.odds.red_base => Failed,
                // The work brings this test with it.
                (None, 70..) => Absent,
                _ => Passed,
            };
            tests.push((format!("t{place}"), status, FILES[(place + on_base(place) as usize % 2) % 9].to_owned()));
        }
        let clashing = FILES.into_iter().filter_map(draw).filter(|draw| (80..95).contains(draw)).count();
        let has_news = self.world.git.read(tree, "NEWS") != ABSENT && self.seed.is_multiple_of(5);
        for (name, fails) in [(["pair", "whole"][self.seed as usize % 2], clashing >= 2), ("news", has_news)] {
            tests.push((name.into(), if fails { Failed } else { Passed }, String::new()));
        }
        tests
    }
}
