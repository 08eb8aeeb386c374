//! Test reports, and the output of a gate that has none.

use reconvene::run::TestStatus::{self, Failed, Passed, Skipped};
use reconvene::suite::formats::junit::Writer;
use reconvene::suite::formats::{go, jest, junit, libtest, sarif};
use reconvene::suite::output::{failure_lines, missing_program, signature};
use reconvene::suite::{Results, compare};

use super::*;

const FRAGMENTS: &[&str] = &[
    "\n",
    "é[",
    "<testsuite name='s'>",
    "</testsuite>",
    "<testcase name='a.js' classname='c' file='/a.js'>",
    "</testcase>",
    "<failure message='&#0;'>&amp;&x;<![CDATA[x]]>",
    "</failure>",
    "     Running tests/a.rs (target/a-0123456789abcdef)\n",
    "test a ... ok\n",
    "\nfailures:\n    a\n",
    "test result: ok. 99999999999999999999 passed; 18446744073709551615 failed; 1 ignored",
    "=== RUN   TestA/b\n",
    "--- FAIL: TestA (0.00s)\n",
    "FAIL\tpackage\t0.1s\n",
    "not ok 1",
    "sh: x: not found\n",
];

fn statuses(results: &Results) -> Vec<(String, TestStatus)> {
    results.cases.iter().map(|(name, case)| (name.to_string(), case.status)).collect()
}

fn in_each_format(tests: &[(String, TestStatus)]) -> [Results; 4] {
    let each = |line: &dyn Fn(&str, usize) -> String| -> Vec<_> {
        let place = |status| [Passed, Failed, Skipped].iter().position(|it| it == status).unwrap();
        tests.iter().map(|(name, status)| line(name, place(status))).collect()
    };
    let xml = each(&|name, n| {
        format!("<testcase classname='p' name='{name}'>{}</testcase>", ["", "<error/>", "<skipped/>"][n])
    });
    let json = each(&|name, n| {
        format!(r#"{{"ancestorTitles":[],"title":"{name}","status":"{}"}}"#, ["passed", "failed", "todo"][n])
    });
    let go = each(&|name, n| format!("=== RUN   {name}\nsaid--- {}: {name} (0.00s)\n", ["PASS", "FAIL", "SKIP"][n]));
    let rust = each(&|name, n| format!("test {name} ... {}\n", ["ok", "FAILED", "ignored, why"][n])).concat();
    let failed = each(&|name, n| if n == 1 { format!("    {name}\n") } else { String::new() }).concat();
    let summary = format!("test result: ok. {} passed; 0 failed; 0 ignored", tests.len());
    let json =
        format!(r#"{{"testResults":[{{"name":"/w/p","status":"passed","assertionResults":[{}]}}]}}"#, json.join(","));
    [
        junit::read(&format!("<testsuite>\r\n{}</testsuite>", xml.concat()), Writer::Unknown, "/w").unwrap(),
        jest::read(&json, "/w").unwrap(),
        go::read(&format!("{}ok  \tp\t0.1s\n", go.concat())).unwrap(),
        libtest::read(&format!("   Doc-tests p\n{rust}\nfailures:\n\nfailures:\n{failed}\n{summary}")).unwrap(),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_bytes_give_results_or_an_error_and_names_of_one_short_line(bytes in jumble(FRAGMENTS)) {
        let text = String::from_utf8_lossy(&bytes);
        let xml = [Writer::Pytest, Writer::Nextest, Writer::Node, Writer::Unknown].map(|it| junit::read(&text, it, "/").ok());
        let others = [jest::read(&text, "/").ok(), sarif::read(&text, "/").ok(), go::read(&text), libtest::read(&text)];
        for results in xml.iter().chain(&others).flatten() {
            prop_assert!(results.cases.keys().all(|name| name.len() <= 300 && !name.contains(char::is_control)));
            prop_assert!(compare(results, true, Some(results), &[]).dropped.is_empty());
        }
        prop_assert!(failure_lines(&text).len() < 6_000);
        prop_assert!(missing_program(127, &text).is_none_or(|name| text.contains(&*name)));
    }

    #[test]
    fn each_format_gives_back_the_tests_that_were_written_in_it(
        tests in prop::collection::btree_map("[A-Z][a-z_]{0,8}", select(vec![Passed, Failed, Skipped]), 1..12),
    ) {
        let tests = Vec::from_iter(tests);
        let expected: Vec<_> = tests.iter().map(|(name, status)| (format!("p::{name}"), *status)).collect();
        for results in in_each_format(&tests) {
            prop_assert_eq!((statuses(&results), results.has_gaps), (expected.clone(), false));
        }
    }

    #[test]
    fn a_signature_ignores_durations_times_and_temporary_paths_and_nothing_else(a in 0..9_999u32, b in 0..9_999u32) {
        let output = |n: u32, failed: u32| {
            format!("2027-01-0{}T10:{:02}:00.{n}Z\n== {failed} failed in {n}.5s ==\n  duration_ms: {n}.1\n({n} ms) /tmp/x{n}/y\n", n % 9, n % 60)
        };
        prop_assert_eq!(signature(1, &output(a, 1)), signature(1, &output(b, 1)));
        prop_assert_ne!(signature(1, &output(a, 1)), signature(1, &output(a, 2)));
        prop_assert_ne!(signature(1, &output(a, 1)), signature(2, &output(a, 1)));
    }
}

#[test]
fn other_parameters_are_no_change_of_names() {
    let read = |names: &[&str]| in_each_format(&Vec::from_iter(names.iter().map(|it| (it.to_string(), Passed))));
    for (format, before, after) in [(0, &["a[1]", "a[2]"], "a[3]"), (2, &["A/one", "A/two"], "A")] {
        let report = compare(&read(&[after])[format], true, Some(&read(before)[format]), &[]);
        assert_eq!((report.dropped, report.renamed), (vec![], vec![]));
    }
}

#[test]
fn a_line_that_a_tests_own_output_broke_apart_drops_no_test() {
    let read = |line| libtest::read(&format!("   Doc-tests p\n{line}\ntest result: ok. 1 passed; 0 failed; 0 ignored"));
    let report = compare(&read("test a ... hello\nok").unwrap(), true, read("test a ... ok").as_ref(), &[]);
    assert!(report.dropped.is_empty());
}

#[test]
fn a_skip_that_was_read_is_a_dropped_test_though_other_lines_were_not() {
    let read = |line| libtest::read(&format!("   Doc-tests p\n{line}\ntest result: ok. 9 passed; 0 failed; 0 ignored"));
    let report = compare(&read("test a ... ignored").unwrap(), true, read("test a ... ok").as_ref(), &[]);
    assert_eq!(report.dropped, ["p::a".into()]);
}

#[test]
fn a_warning_with_which_the_base_passes_excuses_nothing() {
    let warned = sarif::read(r#"{"runs": [{"results": [{"ruleId": "R1"}]}]}"#, "/").unwrap();
    let report = compare(&warned, false, Some(&Results { are_of_a_pass: true, ..warned.clone() }), &[]);
    assert_eq!((report.failed, report.failures), (1, vec![]));
}

#[test]
fn a_crash_or_a_package_that_does_not_build_is_a_failure_though_no_test_says_so() {
    let crashed = libtest::read("   Doc-tests p\ntest a ... ok\nerror: test failed\n").unwrap();
    assert_eq!(statuses(&crashed), [("p".into(), Failed), ("p::a".into(), Passed)]);
    let unbuilt = go::read("FAIL\tp [build failed]\n=== RUN   TestA\npanic: no\nFAIL\tq\t0.1s\n").unwrap();
    assert_eq!(statuses(&unbuilt), [("p".into(), Failed), ("q::TestA".into(), Failed)]);
}

#[test]
fn a_report_of_a_hundred_thousand_failures_is_kept_as_fifty_with_each_files_first() {
    let case = |n| format!("<testcase classname='c{}' name='t{n}'><failure>no</failure></testcase>", n / 99_999);
    let xml = format!("<testsuite>{}</testsuite>", (0..100_000).map(case).collect::<String>());
    let report = compare(&junit::read(&xml, Writer::Unknown, "/").unwrap(), false, None, &[]);
    assert_eq!((report.failed, report.failures.len(), &*report.failures[1].test.name), (100_000, 50, "c1::t99999"));
}
