//! The merge queue.

use crate::harness::*;

const NO_MERGE: &str = "--roles=coordinator,turn,assemble,gate,web";

/// It fails on a tree that has both `trigger` and `bad`.
const OPAQUE: &str = r#"git rev-parse 'HEAD^{tree}' >> "$SHARED/gated"; echo "saw $(ls | wc -l) files"
    ! { test -e trigger && ls bad*; }"#;

/// Approves a run for each name, in order. Its one subtask writes the file of that name, up to a dash.
fn queued<'a>(world: &'a World, names: &[&str], gate: &str) -> Vec<Run<'a>> {
    let author = agent("one", "echo $RECONVENE_SUBTASK > ${RECONVENE_SUBTASK%-*}", "");
    let runs: Vec<_> = names.iter().map(|name| world.submit(&[&subtasks(name), &author, gate])).collect();
    runs.iter().for_each(|run| drop(run.card("gates_passed")));
    world.repo.commit(&[("trigger", "")]);
    runs.iter().for_each(|run| drop(run.cli("approve", &["--yes"]).ok()));
    std::fs::write(world.shared("gated"), "").unwrap();
    runs
}

fn gated(world: &World) -> Vec<String> {
    world.told("gated").lines().map(str::to_owned).collect()
}

#[test]
fn runs_that_wait_are_gated_once_and_land_in_order_each_with_its_own_commit() {
    let world = World::with_worker(&[NO_MERGE]);
    let runs = queued(&world, &["a", "b", "c", "d"], &tests(OPAQUE));
    assert_eq!(Value::from_iter(runs.iter().map(|run| run.status()["queue_place"].clone())), json!([1, 2, 3, 4]));
    assert_contains(runs[2].cli("status", &[]).ok(), "place 3 in the merge queue");
    assert_contains(&world.get(&format!("/runs/{}", runs[2].id)).1, "Place 3 in the merge queue");

    let _merge = world.start_worker("merge", &["--roles=merge"]);
    let commits: Vec<_> = runs.iter().map(|run| text(&run.wait()["merged_commit"])).collect();
    assert_eq!(world.repo.git(&["rev-list", "--reverse", "-4", "main"]), commits.join("\n"));
    assert_eq!(world.repo.history()[2..], ["a", "b", "c", "d"]);
    assert_eq!(gated(&world), [world.repo.git(&["rev-parse", "main^{tree}"])]);
    runs.iter().for_each(|run| assert_contains(run.cli("logs", &[]).ok(), "saw 6 files"));
}

#[test]
fn the_run_that_breaks_a_batch_and_one_that_conflicts_go_back_and_the_others_land() {
    let world = World::with_worker(&[NO_MERGE]);
    let gate = tests(OPAQUE) + "[steering]\nmax_plan_iterations = 0\n";
    let runs = queued(&world, &["a", "a-too", "b", "bad", "c", "d"], &gate);
    let _merge = world.start_worker("merge", &["--roles=merge"]);
    let statuses = Value::from_iter(runs.iter().map(|run| run.wait()["status"].clone()));
    assert_eq!(
        statuses,
        json!(["completed", "awaiting_review", "completed", "awaiting_review", "completed", "completed"])
    );
    assert_eq!(world.repo.history()[2..], ["a", "b", "c", "d"]);
    assert_contains(runs[1].timeline(), "conflicts with it in a");
    assert_contains(runs[3].timeline(), "on its new tip the work fails tests");
    for tip in ["main~2^{tree}", "main^{tree}"] {
        assert!(gated(&world).contains(&world.repo.git(&["rev-parse", tip])), "{tip} was not gated");
    }
}

#[test]
fn a_batch_is_searched_with_only_the_failed_test_and_is_not_failed_by_the_targets_own() {
    let world = World::with_worker(&[NO_MERGE]);
    let suite = r#"echo "${*:-all}" >> "$SHARED/gated"; status=0; echo '<testsuite>' > report.xml
        for name in ${*:-old new}; do name=${name##*:}
            failure=; if test -e trigger && { [ $name = old ] || test -e bad; }; then failure='<failure/>'; status=1; fi
            echo "<testcase name='$name'>$failure</testcase>" >> report.xml
        done; echo '</testsuite>' >> report.xml; exit $status"#;
    world.repo.commit(&[("suite.sh", suite), (".gitignore", "report.xml")]);
    let gate =
        tests("sh suite.sh") + "report = 'report.xml'\nrerun = 'sh suite.sh'\n[steering]\nmax_plan_iterations = 0\n";
    let runs = queued(&world, &["a", "b", "c", "bad", "d", "e"], &gate);
    let _merge = world.start_worker("merge", &["--roles=merge"]);
    runs.iter().for_each(|run| drop(run.wait()));
    assert_eq!(world.repo.history()[3..], ["a", "b", "c", "d", "e"]);
    let checks = runs[0].events("coordinator.batch_checked");
    assert_eq!(
        (each(&checks, "runs"), each(&checks, "narrowed")),
        (json!([6, 3, 4, 3]), json!([false, true, true, false]))
    );
    assert!(gated(&world).iter().any(|line| line.ends_with("new")));
}

#[test]
fn a_push_that_is_refused_for_one_runs_commit_blocks_only_that_run() {
    let world = World::with_worker(&[NO_MERGE]);
    let runs = queued(&world, &["a", "forbidden", "b"], &tests("true"));
    world.repo.git(&["switch", "--quiet", "--detach"]);
    world.repo.write(".git/hooks/update", "#!/bin/sh\n! git log --format=%s $3 | grep forbidden");
    let hook = world.repo.path.join(".git/hooks/update");
    std::fs::set_permissions(hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let _merge = world.start_worker("merge", &["--roles=merge"]);
    let reasons = Value::from_iter(runs.iter().map(|run| run.wait()["review_reason"].clone()));
    assert_eq!(
        (reasons, &world.repo.history()[2..]),
        (json!([null, "merge_blocked", null]), &["a".to_owned(), "b".to_owned()][..])
    );
}
