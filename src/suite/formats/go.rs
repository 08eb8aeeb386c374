//! What `go test -v` prints. `-json` would change what the rest of a gate's command reads.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::prefix;
use crate::run::{Runner, TestStatus};
use crate::suite::{Case, CaseKind, Results};

/// It need not start its line, since a test's own output may lack a line feed.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?:=== (?:RUN|PAUSE|CONT|NAME) +(\S+)|--- (PASS|FAIL|SKIP): (\S+) \([0-9.]+s\))$";
    Regex::new(pattern).expect("a valid pattern")
});
static PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(ok  |FAIL|\?   )\t(\S+)[\t ]").expect("a valid pattern"));

/// The tests of the package that is being printed.
#[derive(Default)]
struct Package<'a> {
    /// With what each has printed. One that has started and not ended has no status.
    tests: BTreeMap<&'a str, (Option<TestStatus>, String)>,
    speaking: Option<&'a str>,
    /// All that no test printed, such as the compiler's errors.
    rest: String,
}

/// None if no package was tested, or if the output does not name the tests.
pub fn read(output: &str) -> Option<Results> {
    if !output.contains("=== RUN ") && !output.contains("[no test") {
        return None;
    }
    let (mut results, mut package) = (None, Package::default());
    for line in output.lines() {
        if let Some((_, [ending, name])) = PACKAGE.captures(line).map(|it| it.extract()) {
            std::mem::take(&mut package).end(prefix(name), ending == "FAIL", results.get_or_insert_default());
        } else {
            package.hear(line);
        }
    }
    results
}

impl<'a> Package<'a> {
    fn hear(&mut self, line: &'a str) {
        let Some(found) = TEST.captures(line) else {
            let text = self.speaking.map_or(&mut self.rest, |name| &mut self.tests.entry(name).or_default().1);
            return text.extend([line, "\n"].into_iter().filter(|_| !matches!(line, "PASS" | "FAIL")));
        };
        self.speaking = found.get(1).or(found.get(3)).map(|name| name.as_str());
        let status = found.get(2).map(|word| match word.as_str() {
            "PASS" => TestStatus::Passed,
            "SKIP" => TestStatus::Skipped,
            _ => TestStatus::Failed,
        });
        let known = &mut self.tests.entry(self.speaking.unwrap_or_default()).or_default().0;
        *known = status.max(*known);
    }

    fn end(self, package: &str, has_failed: bool, results: &mut Results) {
        let status =
            |known: Option<_>| known.unwrap_or(if has_failed { TestStatus::Failed } else { TestStatus::Passed });
        let failed = || self.tests.iter().filter(|(_, (known, _))| status(*known) == TestStatus::Failed);
        // A test fails with its subtests, and those say more.
        let parents = failed().flat_map(|(name, _)| name.match_indices('/').take(16).map(|(at, _)| &name[..at]));
        let parents: HashSet<_> = parents.collect();
        for (name, (known, text)) in self.tests.iter().filter(|(name, _)| !parents.contains(**name)) {
            let (top, kind) = name.split_once('/').map_or((*name, CaseKind::Test), |(top, _)| (top, CaseKind::Subtest));
            let case = Case::new(kind, status(*known), text).run_by(Runner::Go, "", top);
            results.add(&format!("{package}::{name}"), case);
        }
        if has_failed && failed().next().is_none() {
            results.add(package, Case::new(CaseKind::Group, TestStatus::Failed, &self.rest));
        }
    }
}
