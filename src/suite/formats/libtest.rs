//! What `cargo test` prints, which on stable Rust is all that it gives.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::prefix;
use crate::run::{Runner, TestStatus};
use crate::suite::{Case, CaseKind, Results};

static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?m)^ +(?:Running (?:unittests )?\S.* \((?:.*/)?([\w-]+)-[0-9a-f]{16}\)|Doc-tests ([\w-]+))$";
    Regex::new(pattern).expect("a valid pattern")
});
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^test result: \w+\. ([0-9]+) passed; ([0-9]+) failed; ([0-9]+) ignored").expect("a valid pattern")
});
/// What libtest and rustdoc add to a test's name.
static REMARKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?: \(line [0-9]+\))?(?: - (?:should panic|compile|compile fail))?$").expect("a valid pattern")
});

/// None if no test target ran.
pub fn read(output: &str) -> Option<Results> {
    let targets: Vec<_> = TARGET.captures_iter(output).collect();
    let ends = targets.iter().skip(1).map(|next| next.get_match().start()).chain([output.len()]);
    let mut results = Results::default();
    for (target, end) in targets.iter().zip(ends) {
        let name = target.get(1).or(target.get(2))?.as_str();
        read_target(prefix(name), &output[target.get_match().end()..end], &mut results);
    }
    (!targets.is_empty()).then_some(results)
}

fn read_target(target: &str, output: &str, results: &mut Results) {
    let (lines, report) = output.split_once("\nfailures:\n").unwrap_or((output, ""));
    let mut add = |name: &str, status, message: &str| {
        let name = REMARKS.replace(name, "");
        // Rustdoc splits a filter at spaces, so a doctest is asked for by its item.
        let filter =
            name.split(" - ").filter(|part| !part.is_empty()).last().unwrap_or_default().trim_end_matches(" -");
        results.add(
            &format!("{target}::{name}"),
            Case::new(CaseKind::Test, status, message).run_by(Runner::Cargo, "", filter),
        );
    };
    let mut read = 0;
    for (name, result) in lines.lines().filter_map(|line| line.strip_prefix("test ")?.split_once(" ... ")) {
        let status = match result {
            "ok" => TestStatus::Passed,
            _ if result.starts_with("ignored") => TestStatus::Skipped,
            _ => continue,
        };
        add(name, status, "");
        read += 1;
    }
    // What a test prints can break its line apart, so failures are taken from the list at the end.
    let (outputs, list) = report.rsplit_once("\nfailures:\n").unwrap_or(("", report));
    let messages: HashMap<_, _> = outputs.split("\n---- ").filter_map(|it| it.split_once(" stdout ----\n")).collect();
    for name in list.lines().map_while(|line| line.strip_prefix("    ")) {
        add(name, TestStatus::Failed, messages.get(name).unwrap_or(&""));
        read += 1;
    }
    // Doctests that were merged and those that were not each have a summary.
    let counts = SUMMARY.captures_iter(output).flat_map(|summary| summary.extract::<3>().1);
    let counted = counts.map(|count| count.parse().unwrap_or(0)).reduce(usize::saturating_add);
    results.has_gaps |= counted.is_some_and(|counted| counted != read);
    if counted.is_none() && (read > 0 || output.contains("\nerror: test failed")) {
        results.add(target, Case::new(CaseKind::Group, TestStatus::Failed, output));
    }
}
