//! The forms that a local repository comes in.

use super::*;

#[test]
fn a_bare_repository_a_shallow_clone_a_linked_worktree_and_a_subfolder_all_work() {
    let world = World::new();
    world.repo.commit(&[("deep/file", "\n")]);
    let (bare, shallow) = (clone(&world, "bare.git", &["--bare"]), clone(&world, "shallow", &["--depth=1"]));
    bare.git(&["branch", "--move", "main", "trunk"]);
    let linked = Repo::at(world.folder(), "linked");
    world.repo.git(&["worktree", "add", "-b", "feature", linked.address()]);
    let plan = world.plan_file(one_turn("git log; echo $RECONVENE_RUN_ID > work") + &checks("test -f deep/file"));

    let cases = [
        (&bare, "trunk", bare.address()),
        (&shallow, "main", shallow.address()),
        (&linked, "feature", linked.address()),
        (&world.repo, "main", "."),
    ];
    for (repo, branch, given) in cases {
        let mut submit = world.command(&["run", &plan, "--repo", given, "--detach", "--json"]);
        let submitted = Finished::of(submit.current_dir(world.repo.path.join("deep"))).json();
        let run = Run { world: &world, id: text(&submitted["id"]) };
        passes_at_once(&run);
        assert_eq!(run.deliver()["target"], branch);
        assert_eq!(repo.git(&["show", &format!("{branch}:work")]), run.id);
    }
    assert_eq!([&linked, &shallow, &world.repo].map(|repo| repo.git(&["status", "--porcelain"])), ["", "", ""]);
}

#[test]
fn a_repository_with_no_commit_is_refused_by_the_command_line_and_by_a_worker() {
    let world = World::new();
    let empty = Repo::at(world.folder(), "empty");
    world.repo.git(&["init", empty.address()]);
    let plan = world.plan_file(one_turn("true"));
    assert_contains(world.cli(&["run", &plan, "--repo", empty.address()]).fails(2), "has no commit yet");
    let card = submit_to(&world, empty.address(), &[&one_turn("true")]).card("setup_failed");
    assert_contains(&card["review"]["detail"], "has no commit");
}

#[test]
fn a_partial_clone_that_lacks_old_files_is_named_as_the_cause() {
    let world = World::new();
    world.repo.commit(&[("README.md", "Newer\n")]);
    world.repo.git(&["config", "uploadpack.allowFilter", "true"]);
    let partial = clone(&world, "partial", &["--filter=blob:none"]);
    // Some versions of git would fetch what is missing.
    partial.git(&["remote", "set-url", "origin", "gone"]);
    let card = submit_to(&world, partial.address(), &[&one_turn("true")]).card("setup_failed");
    assert_contains(&card["review"]["detail"], "it is a partial clone");
}
