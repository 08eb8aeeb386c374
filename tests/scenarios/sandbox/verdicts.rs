//! A command gate's verdict is the one that a fresh clone would get.

use super::*;

const NO_REVISION: &str = "[steering]\nprotect = []\nmax_plan_iterations = 0\n";

#[test]
fn a_kept_folder_never_helps_a_gate_to_pass() {
    let world = World::with_worker(&["--slots=1"]);
    world.repo.commit(&[(".gitignore", "target\nnode_modules\n"), ("tool.src", "true\n")]);
    let workspace = r#"[workspace]
        keep = ["target", "node_modules"]
        setup = "mkdir -p node_modules; [ -e node_modules/check ] || echo 'test ! -e bug' > node_modules/check""#;
    let gate = tests(
        "mkdir -p target; [ ! -e tool.src ] || cp tool.src target/tool; [ ! -e patch ] || sh patch; sh target/tool && sh node_modules/check",
    );
    let submit = |work: &str| world.submit(&[&one_turn(work), &gate, NO_REVISION, workspace]);

    passes_at_once(&submit("touch a"));
    assert_eq!(submit("rm tool.src").card("steering_budget_exhausted")["gates"][0]["flaky"], false);

    let declined = submit("echo 'echo true > node_modules/check' > patch");
    passes_at_once(&declined);
    declined.cli("decline", &[]).ok();
    submit("touch bug").card("steering_budget_exhausted");
}

#[test]
fn a_passing_round_runs_its_suite_once() {
    let world = World::new();
    world.repo.commit(&[("old", "one\n"), ("stamp", "0\n")]);
    let gate = checks(
        r#"echo ran >> "$SHARED/runs"; date +%N > stamp; touch old new; cp new /tmp; mv /tmp/new .; rm README.md"#,
    );
    passes_at_once(&world.submit(&[&one_turn("echo two | tee old new README.md"), &gate]));
    assert_eq!(world.told("runs"), "ran\n");
}

#[test]
fn a_workspace_looks_like_a_ci_checkout_of_the_work() {
    for target in ["main", "release/1", "work"] {
        let world = World::new();
        world.repo.git(&["tag", "-am", "Gone", "v0"]);
        passes_at_once(&world.submit(&[&one_turn("git describe")]));
        world.repo.git(&["tag", "-d", "v0"]);
        world.repo.git(&["tag", "-am", "The first", "v0/1"]);
        let base = world.repo.commit(&[("old", "one\n")]);
        world.repo.git(&["checkout", "-B", target]);
        let gate = checks(&format!(
            r#"for ref in origin/{target} {target} origin/HEAD; do test "$(git diff --name-only $ref...HEAD)" = new; done
            git fetch origin {target}; test "$(git rev-parse FETCH_HEAD)" = {base}
            test "$(git tag) $(git rev-list --count HEAD)" = "v0/1 3"; git describe | grep ^v0/1-2-; test -z "$(git status --short)""#
        ));
        passes_at_once(
            &world.submit(&[&one_turn(&format!("touch new; test $(git rev-parse origin/{target}) = {base}")), &gate]),
        );
    }
}

#[test]
fn files_that_a_passing_gate_rewrites_go_back_to_their_authors_with_the_diff() {
    let world = World::new();
    world.repo.commit(&[("a.txt", "OLD\n")]);
    let author = strict(
        r#"cat > "$SHARED/prompt-$RECONVENE_SUBTASK"
        case $RECONVENE_SUBTASK$RECONVENE_TURN in a1|b1) echo untidy;; *) echo TIDY;; esac > $RECONVENE_SUBTASK.txt"#,
    );
    let run = world.submit(&[&subtasks("a b c"), &author, &checks(r"sed -i 's/.*/\U&/' *.txt")]);
    assert_eq!(each(&run.card("gates_passed")["subtasks"], "turns"), json!([2, 2, 1]));
    assert_contains(world.told("prompt-a"), "-untidy");
    assert_contains(world.told("prompt-a"), "+UNTIDY");
    run.deliver();
    assert_eq!(world.repo.file("a.txt"), "TIDY");
}

#[test]
fn a_file_that_the_gate_rewrites_on_the_base_too_is_no_finding() {
    let world = World::new();
    world.repo.commit(&[("report", "never run\n")]);
    passes_at_once(&world.submit(&[&one_turn("echo mine > report"), &checks("date +%N > report")]));
}
