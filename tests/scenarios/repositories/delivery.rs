//! From an approval to the target, whatever the user has done there meanwhile.

use super::*;

#[test]
fn staged_unstaged_and_untracked_edits_in_the_checkout_survive_and_an_overlap_blocks_until_retry() {
    let world = World::new();
    let repo = &world.repo;
    repo.commit(&[("staged", "old"), ("unstaged", "old"), ("both", "old"), (".gitignore", "ignored\n")]);
    let run =
        world.submit(&[&one_turn("echo > .gitignore; for file in both new ignored; do printf theirs > $file; done")]);
    run.card("gates_passed");
    let mine = ["staged", "unstaged", "untracked", "both", "new", "ignored"];
    mine.iter().for_each(|path| repo.write(path, "mine"));
    repo.git(&["add", "staged"]);

    let before = repo.tip();
    run.cli("approve", &["--yes"]).ok();
    for overlap in ["both", "ignored", "new"] {
        assert_contains(&run.card("merge_blocked")["review"]["detail"], &format!("\\t{overlap}"));
        assert_eq!((on_disk(repo, overlap).as_str(), repo.tip()), ("mine", before.clone()));
        std::fs::remove_file(repo.path.join(overlap)).unwrap();
        run.steer(&["retry"]);
    }
    assert_eq!(run.wait()["status"], "completed");
    assert_eq!(repo.git(&["status", "--porcelain"]), "M  staged\n M unstaged\n?? untracked");
    assert_eq!(mine.map(|path| on_disk(repo, path)), ["mine", "mine", "mine", "theirs", "theirs", "theirs"]);
}

#[test]
fn a_delivery_that_the_users_own_git_work_blocks_names_a_cure_that_works() {
    let world = World::new();
    let (repo, elsewhere) = (&world.repo, world.folder().join("elsewhere"));
    let run = world.submit(&[&one_turn("echo work > a")]);
    let (branch, before) = (text(&run.card("gates_passed")["integration_branch"]), repo.tip());
    let is_blocked = |cure| assert_contains(&run.card("merge_blocked")["review"]["detail"], cure);

    repo.git(&["-c", "sequence.editor=sed -i s/pick/edit/", "rebase", "--interactive", "--root"]);
    run.cli("approve", &["--yes"]).ok();
    is_blocked("finish any rebase or bisect");
    repo.git(&["rebase", "--abort"]);

    repo.git(&["switch", "--create", &branch]);
    repo.commit(&[("mine", "mine")]);
    repo.git(&["switch", "--detach"]);
    repo.git(&["worktree", "add", elsewhere.to_str().unwrap(), "main"]);
    std::fs::remove_dir_all(&elsewhere).unwrap();
    run.steer(&["retry"]);
    is_blocked("git worktree prune");
    repo.git(&["worktree", "prune"]);

    run.cli("approve", &["--yes", "--deliver", "branch"]).ok();
    is_blocked("git branch -m");
    repo.git(&["branch", "-m", &branch, "mine"]);
    run.cli("approve", &["--yes"]).ok();
    assert_eq!(run.wait()["status"], "completed");
    assert_eq!(
        (repo.git(&["show", &format!("{branch}:a")]), repo.git(&["rev-parse", "main"])),
        ("work".into(), before)
    );
}

const NOTES_WHAT_IT_PASSED: &str = r#"git rev-parse HEAD^{tree} >> "$SHARED/gated""#;

#[track_caller]
fn assert_what_landed_was_gated(world: &World) {
    assert_contains(world.told("gated"), &world.repo.git(&["rev-parse", "main^{tree}"]));
}

#[test]
fn work_is_carried_onto_a_target_that_has_moved_harmlessly_and_gated_again() {
    let world = World::new();
    let run = world.submit(&[&one_turn("echo work > a"), &checks(NOTES_WHAT_IT_PASSED)]);
    run.card("gates_passed");
    let moved = world.repo.commit(&[("other", "theirs\n")]);
    run.deliver();
    assert_eq!((world.repo.git(&["rev-parse", "main~1"]), world.repo.file("a")), (moved, "work".into()));
    assert_what_landed_was_gated(&world);
}

#[test]
fn a_target_that_moves_into_a_conflict_or_breaks_the_tests_sends_the_work_back_and_needs_a_new_approval() {
    for (path, landed) in [("README.md", "theirs\nwork"), ("strict", "work")] {
        let world = World::new();
        let author = r"if [ $RECONVENE_TURN = 1 ]; then echo work > README.md; else sed -i '/^[<=>]\{7\}/d' README.md; touch mended; fi";
        let gate = checks(&format!(
            "test ! -e strict -o -e mended || ! grep -q work README.md || exit 1; {NOTES_WHAT_IT_PASSED}"
        ));
        let run = world.submit(&[&one_turn(author), &gate]);
        run.card("gates_passed");
        let moved = world.repo.commit(&[(path, "theirs\n")]);
        run.cli("approve", &["--yes"]).ok();
        assert_eq!((&run.card("gates_passed")["subtasks"][0]["turns"], world.repo.tip()), (&json!(2), moved));
        run.deliver();
        assert_eq!([world.repo.file("README.md"), world.repo.file("mended")], [landed, ""]);
        assert_what_landed_was_gated(&world);
    }
}

#[test]
fn a_commit_that_was_taken_off_the_target_does_not_come_back_with_the_work() {
    let world = World::new();
    world.repo.commit(&[("mistake", "\n")]);
    let run = world.submit(&[&one_turn("echo work > a")]);
    run.card("gates_passed");
    world.repo.git(&["reset", "--hard", "HEAD~1"]);
    run.deliver();
    assert_eq!(world.repo.git(&["ls-files"]), "README.md\na");
    assert_eq!(world.repo.history(), ["The user's commit", "a"]);
}

#[test]
fn a_protected_branch_blocks_in_the_servers_words_and_the_approval_can_switch_to_a_pull_request() {
    let command = r#"cat > "$SHARED/request"; test -e "$SHARED/signed-in" || { echo not signed in >&2; exit 4; }
        echo Creating; echo https://example.com/pull/1"#;
    let world = World::with_worker(&["--pull-request-command", command]);
    let bare = clone(&world, "bare.git", &["--bare"]);
    executable(&bare.path.join("hooks/update"), "[ $1 != refs/heads/main ] || { echo main is protected; exit 1; }");
    let run = submit_to(&world, bare.address(), &[&one_turn("echo work > a")]);
    let tree = run.card("gates_passed")["tree_hash"].clone();
    run.cli("approve", &["--yes"]).ok();
    assert_contains(&run.card("merge_blocked")["review"]["detail"], "main is protected");

    let approval = json!({ "approved": true, "tree_hash": tree, "deliver": "branch" });
    assert_eq!(world.post(&run.path("/assembly/review"), approval).0, 200);
    assert_contains(&run.card("merge_blocked")["review"]["detail"], "not signed in");
    world.release("signed-in");
    run.steer(&["retry"]);
    assert_eq!(run.wait()["pull_request_url"], "https://example.com/pull/1");
    let request: Value = serde_json::from_str(&world.told("request")).unwrap();
    assert_eq!(bare.git(&["rev-parse", &format!("{}^{{tree}}", text(&request["integration_branch"]))]), text(&tree));
    assert_eq!((&request["target"], bare.history().len()), (&json!("main"), 1));
}

#[test]
fn history_is_a_commit_for_each_subtask_with_final_content_only_or_one_squashed_commit() {
    let author = strict(
        "case $RECONVENE_SUBTASK in a) echo draft > shared; echo a > a; echo draft > gone ;; b) echo final > shared; rm gone ;; esac",
    );
    for (history, expected) in [("subtasks", "a; b\n\na\nshared"), ("squash", "A goal\n\na\nshared")] {
        let world = World::new();
        let base = world.repo.tip();
        let run = world.submit(&[&subtasks("a b:a idle"), &author, &format!("[delivery]\nhistory = '{history}'")]);
        passes_at_once(&run);
        run.deliver();
        assert_eq!(world.repo.git(&["log", "--name-only", "--format=%s", &format!("{base}..main")]), expected);
        assert!(!world.repo.holds_anywhere("draft"));
    }
}
