//! Git LFS.

use super::git_server::GitServer;
use super::*;

fn with_large_files(world: &World) {
    world.repo.git(&["lfs", "install", "--local"]);
    world.repo.commit(&[(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")]);
    world.repo.commit(&[("changed.bin", "first content"), ("same.bin", "other content")]);
}

fn plan() -> String {
    let author = r#"grep "other content" same.bin; grep "first content" changed.bin; test -z "$(git status --porcelain same.bin)"
        echo spoilt > same.bin; git checkout same.bin; grep "other content" same.bin
        if [ $RECONVENE_TURN = 1 ]; then printf "first content, rejected" > changed.bin; else printf "second content" > changed.bin; fi"#;
    one_turn(author) + &checks(r#"grep "other content" same.bin; grep "second content" changed.bin"#)
}

fn apart() -> (World, [Worker; 2]) {
    let world = World::with_worker(&["--roles=coordinator,web,turn,assemble"]);
    let others = ["gate", "merge"].map(|role| world.start_worker(role, &[&format!("--roles={role}")]));
    (world, others)
}

#[test]
fn workspaces_hold_real_contents_the_commit_holds_a_pointer_and_the_content_is_delivered() {
    let (world, _others) = apart();
    with_large_files(&world);
    let run = world.submit(&[&plan()]);
    let card = run.card("gates_passed");
    assert_eq!((&card["subtasks"][0]["files"], &card["round"]), (&json!(["changed.bin"]), &json!(2)));
    run.deliver();
    assert_contains(world.repo.file("changed.bin"), "\nsize 14");
    assert_eq!(on_disk(&world.repo, "changed.bin"), "second content");
    assert!(!world.repo.holds_anywhere("second content"));
    assert_eq!(world.repo.git(&["status", "--porcelain"]), "");
    world.repo.git(&["lfs", "fsck"]);
}

#[test]
fn a_server_gets_only_the_approved_content_and_only_on_delivery() {
    let (world, _others) = apart();
    with_large_files(&world);
    let server = GitServer::start(&world, &["first content", "other content"]);
    let run = submit_to(&world, &server.address("writer"), &[&plan()]);
    run.card("gates_passed");
    assert_eq!(server.large_contents(), ["first content", "other content"]);
    run.deliver();
    assert_eq!(server.large_contents(), ["first content", "other content", "second content"]);
}

#[test]
fn without_git_lfs_a_card_names_it_before_any_agent_runs() {
    let mut world = World::without_worker();
    with_large_files(&world);
    let bin = world.folder().join("bin");
    for program in ["git", "sh"] {
        std::os::unix::fs::symlink(format!("/usr/bin/{program}"), bin.join(program)).unwrap();
    }
    world.worker = Some(world.start(world.worker_command("home").env("PATH", &bin)));
    let run = world.submit(&[&one_turn(r#"read -r line < same.bin || :; echo "$line" > "$SHARED/ran""#)]);
    assert_contains(&run.card("setup_failed")["review"]["detail"], "git-lfs is not installed");
    assert!(!world.shared("ran").exists());

    std::os::unix::fs::symlink("/usr/bin/git-lfs", bin.join("git-lfs")).unwrap();
    run.steer(&["retry"]);
    assert_eq!(world.told("ran"), "other content\n");
}
