//! A gate's own `report` and `rerun`, and reports that cannot be trusted.

use super::*;

/// Runs the tests that it is handed, or all three, and notes each call.
const RUNNER: &str = r#"echo "$*" >> "$SHARED/calls"
[ $# -gt 0 ] || set -- 'it::a b' it::c 'it::<i>d'
mkdir -p out; status=0
for name; do
    name=${name#it::} body=
    if [ "$name" = 'a b' ] && [ -e fault ]; then body='<failure message="&lt;script>x&lt;/script> &#27;[2J"/>' status=1; fi
    echo "<testsuite><testcase classname='it' name='$(echo "$name" | sed 's/</\&lt;/')'>$body</testcase></testsuite>" > "out/$name.xml"
done
exit $status"#;

#[test]
fn a_gate_with_report_and_rerun_is_traced_by_the_failing_test_and_its_words_stay_text() {
    let world = World::new();
    world.repo.commit(&[("run.sh", RUNNER)]);
    let gate = tests("sh run.sh") + "report = 'out/*.xml'\nrerun = 'sh run.sh'\n[steering]\nmax_plan_iterations = 1";
    let run = world.submit(&[&subtasks("a b c"), &authors("b1) touch fault;;"), &gate]);
    let card = run.card("steering_budget_exhausted");
    assert_eq!((turns(&card), failures(&card["gates"][0])), (json!([1, 2, 1]), vec!["it::a b new".into()]));
    let calls = world.told("calls");
    assert_eq!(calls.lines().filter(|call| *call != "it::a b").collect::<Vec<_>>(), [""; 3]);
    assert!(!run.cli("status", &[]).ok().contains('\x1b'));

    let browser = Browser::start();
    browser.visit(&text(&run.cli("open", &["--json"]).json()["url"]));
    browser.wait_for("#failures-tests", "2 passed, 1 failed");
    browser.click("#failure-tests-1 summary");
    browser.wait_for("#failure-tests-1 .output", "<script>x</script>");
    assert_eq!(browser.text("#failure-tests-1 .chip"), "new");
}

#[test]
fn a_linters_findings_go_to_their_files_authors_with_no_experiment() {
    let world = World::new();
    world.repo.commit(&[("old.txt", "one 1\n")]);
    let lint = r#"for file in $(grep -L 'one 2' old.txt b.txt 2> /dev/null); do
            printf '{"ruleId":"R1","message":{"text":"It is short."},"locations":[{"physicalLocation":{"artifactLocation":{"uri":"file://%s"}}}]}\n' "$PWD/$file"
        done | paste -sd, | sed 's/.*/{"runs":[{"results":[&]}]}/' > lint.sarif; exit 1"#;
    let run = world.submit(&[&subtasks("a b c"), &authors(""), &tests(lint), "report = 'lint.sarif'"]);
    let card = run.card("base_failing");
    let first = &card["review"]["rounds"][0]["gates"][0];
    assert_eq!(failures(first), ["b.txt::R1 It is short. new", "old.txt::R1 It is short. old"]);
    assert_eq!((turns(&card), &first["experiments"]), (json!([1, 2, 1]), &json!(0)));
}

#[test]
fn a_report_that_is_missing_stale_huge_malformed_or_no_plain_file_gives_no_single_results_and_passes_nothing() {
    let world = World::new();
    let good = "<testsuite><testcase name='it'/></testsuite>";
    world.repo.commit(&[("out/report.xml", good)]);
    let outside = world.folder().join("outside");
    std::fs::create_dir(&outside).unwrap();
    let future = std::time::SystemTime::now() + PATIENCE * 10;
    std::fs::write(outside.join("report.xml"), good).unwrap();
    std::fs::File::open(outside.join("report.xml")).unwrap().set_modified(future).unwrap();
    let cases = [
        ("true".to_owned(), "wrote no file"),
        ("rm out/*; mkfifo out/report.xml".into(), "wrote no file"),
        (format!("rm -r out; ln -s {} out", outside.display()), "wrote no file"),
        (format!("ln -sf {}/report.xml out", outside.display()), "wrote no file"),
        ("truncate -s 65M out/report.xml".into(), "more than 64 MiB"),
        ("echo '<testsuite><testcase>' > out/report.xml".into(), "ends in the middle"),
        ("yes '<testsuite>' | head -200000 > out/report.xml".into(), "nested"),
    ];
    for (script, why) in cases {
        let gate = tests(&format!("{script}; echo wrong; exit 1")) + "report = 'out/*.xml'";
        let run = world.submit(&[
            &subtasks("a"),
            &authors(""),
            &gate,
            "\n[steering]\nmax_plan_iterations = 0\nblame = false",
        ]);
        assert_eq!(run.card("steering_budget_exhausted")["gates"][0]["tests"], Value::Null, "{script}");
        assert_contains(run.cli("logs", &["tests"]).ok(), why);
    }
    let lying = tests(&format!("echo \"{good}\" > out/new.xml; ! test -e a.txt")) + "report = 'out/*.xml'";
    let card = world.submit(&[&subtasks("a"), &authors(""), &lying]).card("steering_budget_exhausted");
    assert_eq!(card["gates"][0]["tests"]["passed"], 1);
}
