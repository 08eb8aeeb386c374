//! The user's own clone: what it has that a run lacks, and what it is busy with.

use super::*;

#[test]
fn a_target_that_is_behind_and_an_untracked_file_in_a_prompt_each_get_a_notice() {
    let world = World::new();
    let mine = clone(&world, "mine", &[]);
    mine.write("docs/spec.md", "The spec");
    mine.write("unnamed.md", "");
    let quiet =
        submit_to(&world, mine.address(), &[&one_turn("touch a").replace("Do a.", "See README.md. Write new.md.")]);
    assert_eq!(passes_at_once(&quiet)["notices"], json!([]));

    world.repo.commit(&[("newer", "")]);
    mine.git(&["fetch"]);
    let plan = one_turn("touch a").replace("Do a.", "Follow `./docs/spec.md`, and keep README.md.");
    let card = passes_at_once(&submit_to(&world, mine.address(), &[&plan]));
    assert_eq!(each(&card["notices"], "subject"), json!(["main", "docs/spec.md"]));
    assert_contains(&notices(&card, "target_behind")[0], "main is 1 commit behind origin/main");
}

#[test]
fn a_delivered_branch_that_conflicts_or_is_only_in_the_clone_gets_a_notice() {
    let world = World::new();
    let (mine, plan) =
        (clone(&world, "mine", &[]), one_turn("echo work > README.md") + "[delivery]\ndeliver = 'branch'");
    let runs = [world.repo.address(), mine.address()].map(|address| submit_to(&world, address, &[&plan]));
    runs.iter().for_each(|run| drop(run.card("gates_passed")));
    assert_eq!(runs[0].deliver()["notices"], json!([]));
    mine.commit(&[("README.md", "theirs\n")]);
    let ended = runs[1].deliver();
    assert_contains(&notices(&ended, "branch_conflicts")[0], "conflicts with main in README.md");
    assert_contains(&notices(&ended, "branch_not_pushed")[0], "git push origin reconvene/");
}

#[test]
fn a_lock_in_the_checkout_is_waited_out() {
    let world = World::new();
    // The lock goes only once git has been refused for it.
    let lock = world.repo.path.join(".git/index.lock");
    let git = format!(
        r#"/usr/bin/git "$@" && exit; status=$?; case "$*" in *--ff-only*) rm {} ;; esac; exit $status"#,
        lock.display()
    );
    let run = world.submit(&[&one_turn("touch a")]);
    run.card("gates_passed");
    executable(&world.folder().join("bin/git"), &git);
    std::fs::write(&lock, "").unwrap();
    run.deliver();
    assert!(!lock.exists());
}

#[test]
fn runs_from_two_linked_worktrees_land_through_one_queue() {
    let world = World::new();
    let linked = Repo::at(world.folder(), "linked");
    world.repo.git(&["worktree", "add", "--detach", linked.address()]);
    let gate = checks(&format!(r#"[ ! -e moved ] || {{ echo yes > "$SHARED/gating"; {}; }}"#, held_until("go")));
    let runs = [(&world.repo, "a"), (&linked, "b")].map(|(repo, file)| {
        submit_to(&world, repo.address(), &["target = 'main'\n", &one_turn(&format!("touch {file}")), &gate])
    });
    runs.iter().for_each(|run| drop(run.card("gates_passed")));
    world.repo.commit(&[("moved", "")]);
    runs[0].cli("approve", &["--yes"]).ok();
    world.told("gating");
    runs[1].cli("approve", &["--yes"]).ok();
    until("the second waits", || {
        text(&runs[1].status()["waiting"]["reason"]).contains("another run is being delivered")
    });
    world.release("go");
    runs.iter().for_each(|run| assert_eq!(run.wait()["status"], "completed"));
    assert_eq!(world.repo.git(&["ls-files"]), "README.md\na\nb\nmoved");
}
