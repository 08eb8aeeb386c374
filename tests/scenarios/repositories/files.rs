//! What counts as a turn's work, and that it arrives intact.

use super::*;

#[test]
fn a_mode_a_link_a_deletion_a_binary_and_a_file_that_becomes_a_folder_each_count_as_work() {
    let world = World::new();
    world.repo.commit(&[("tool", "echo\n"), ("old", "old\n"), ("grows", "file\n"), ("shrinks/in/side", "folder\n")]);
    let author = strict(
        r"case $RECONVENE_SUBTASK in
            mode) chmod +x tool ;;
            link) ln -s /etc/hostname link ;;
            deletion) rm old ;;
            binary) printf '\0\1\377\r\n' > image ;;
            grows) rm grows; mkdir grows; echo inside > grows/file ;;
            shrinks) rm -r shrinks; ln -s grows shrinks ;;
        esac",
    );
    let gate = checks(
        r#"test -x tool; test -L link; test ! -e old; test -f shrinks/file
        test "$(od -An -tx1 image)" = " 00 01 ff 0d 0a"; test -z "$(git status --porcelain)""#,
    );
    let run = world.submit(&[&subtasks("mode link deletion binary grows shrinks"), &author, &gate]);
    assert_eq!(each(&passes_at_once(&run)["subtasks"], "status"), json!(vec!["assemble_ready"; 6]));
    run.deliver();
    assert_eq!(
        world.repo.git(&["ls-tree", "-r", "--format=%(objectmode) %(path)", "main"]),
        "100644 README.md\n100644 grows/file\n100644 image\n120000 link\n120000 shrinks\n100755 tool"
    );
    assert_eq!(std::fs::read(world.repo.path.join("image")).unwrap(), b"\0\x01\xff\r\n");
    assert_eq!((world.repo.file("link").as_str(), world.repo.history().len()), ("/etc/hostname", 8));
    world.repo.git(&["fsck", "--strict"]);
}

#[test]
fn odd_file_names_are_committed_under_their_subtask_and_shown_escaped() {
    let world = World::new();
    let names = r#"'café' 'a b' "$(printf 'two\nlines')" -rf "$(printf 'bad\377')" ':(top)x' '[a]*' 'back\slash'"#;
    let author = strict(&format!(
        r#"if [ $RECONVENE_SUBTASK = odd ]; then for name in {names}; do echo odd > "./$name"; done; else echo > plain; fi"#
    ));
    let gate = checks(&format!(r#"for name in {names}; do grep odd "./$name"; done"#));
    let run = world.submit(&[&subtasks("odd plain"), &author, &gate]);
    assert_eq!(
        passes_at_once(&run)["subtasks"][0]["files"],
        json!(["-rf", ":(top)x", "[a]*", "a b", r"back\\slash", r"bad\xff", "café", r"two\nlines"])
    );
    run.deliver();
    let listed = world.repo.git(&["show", "--name-only", "--format=%s", "-z", "main~1"]);
    assert_eq!(listed, "odd\0\n-rf\0:(top)x\0[a]*\0a b\0back\\slash\0bad\u{fffd}\0café\0two\nlines\0");
}

#[test]
fn line_ending_attributes_apply_in_workspaces_and_in_commits_even_when_they_are_new() {
    let world = World::with_worker(&["--slots=1"]);
    world.repo.commit(&[(".gitattributes", "*.bat eol=crlf\n"), ("run.bat", "one\n"), ("later.cmd", "one\n")]);
    let author = strict(
        r#"has_crlf() { test "$(tail -c2 $1 | od -An -tx1)" = " 0d 0a"; }
        if [ $RECONVENE_SUBTASK = a ]; then
            has_crlf run.bat; printf 'two\r\n' >> run.bat; echo new > new.bat; echo '*.cmd eol=crlf' >> .gitattributes
        else has_crlf new.bat; has_crlf later.cmd; fi"#,
    );
    let run = world.submit(&[&subtasks("a b:a"), &author]);
    assert_eq!(each(&passes_at_once(&run)["subtasks"], "files"), json!([[".gitattributes", "new.bat", "run.bat"], []]));
    run.deliver();
    assert_eq!([world.repo.file("run.bat"), on_disk(&world.repo, "run.bat")], ["one\ntwo", "one\r\ntwo\r\n"]);
}

#[test]
fn new_files_are_ignored_exactly_as_git_would() {
    let world = World::new();
    world.repo.commit(&[(".gitignore", "*.log\nbuild/\n"), ("logs/.gitignore", "!sample.log\n"), ("old.log", "\n")]);
    let script = "mkdir -p build new/build; touch build/out new/build/out new/a.log new/a.rs logs/sample.log logs/b.log
        echo more >> old.log";
    let card = passes_at_once(&world.submit(&[&one_turn(script)]));
    assert_eq!(card["subtasks"][0]["files"], json!(["logs/sample.log", "new/a.rs", "old.log"]));
}

#[test]
fn the_files_of_a_repository_that_an_agent_nests_are_work_and_its_git_folder_is_not() {
    let world = World::with_worker(&["--slots=1"]);
    world.repo.commit(&[("src/lib", "\n")]);
    let author = strict(
        r#"if [ $RECONVENE_SUBTASK = a ]; then
            git init -q app; echo main > app/main; git -C app add .; git -C app -c user.name=a -c user.email=a@b commit -m x
            git init -q src; echo new > src/new
        else test -f app/main; test "$(find . -name .git)" = ./.git; fi"#,
    );
    let run = world.submit(&[&subtasks("a b:a"), &author]);
    assert_eq!(passes_at_once(&run)["subtasks"][0]["files"], json!(["app/main", "src/new"]));
}

#[test]
fn whatever_an_agent_does_with_git_its_final_files_arrive_and_only_its_own() {
    let world = World::new();
    let author = strict(
        r#"me=$RECONVENE_SUBTASK; echo $me > $me.txt; git add .
        case $me in
            commits) git commit -m one; echo more > more.txt ;;
            switches) git switch -c other; git commit -m one ;;
            detaches) git switch --detach; git commit -m one ;;
            deletes) rm -rf .git ;;
            stash*) git stash; touch "$SHARED/$me"
                until [ -e "$SHARED/stash1" ] && [ -e "$SHARED/stash2" ]; do sleep 0.02; done; git stash pop ;;
        esac"#,
    );
    let run = world.submit(&[&subtasks("stash1 stash2 commits switches detaches deletes"), &author]);
    assert_eq!(
        each(&passes_at_once(&run)["subtasks"], "files"),
        json!([
            ["stash1.txt"],
            ["stash2.txt"],
            ["commits.txt", "more.txt"],
            ["switches.txt"],
            ["detaches.txt"],
            ["deletes.txt"]
        ])
    );
}

#[test]
fn a_turn_that_adds_too_much_is_refused_by_name_but_moving_a_large_file_is_not() {
    let world = World::with_worker(&["--max-turn-mib=1"]);
    world.repo.commit(&[("data", &"0123456789".repeat(200_000))]);
    let script = "[ $RECONVENE_TURN != 1 ] || { mv data moved; truncate -s 1T huge; }";
    let run = world.submit(&[&one_turn(script)]);
    assert_eq!(run.card("gates_passed")["subtasks"][0]["files"], json!(["data", "moved"]));
    let failed = run.events("run.failed");
    assert_eq!(each(&failed, "reason"), json!(["too_large"]));
    assert_contains(&failed[0]["evidence"]["error"], "1 MiB; the largest new file is huge");
}

#[test]
fn the_tip_of_a_diamond_starts_from_both_sides_and_is_rebuilt_when_one_is_revised() {
    let world = World::new();
    let author = strict(
        "if [ $RECONVENE_SUBTASK = tip ]; then echo $(cat left right) >> tip; else echo $RECONVENE_TURN > $RECONVENE_SUBTASK; fi",
    );
    let gate = tests("grep 2 left || { echo wrong; echo 'TARGET_FILES: left'; exit 1; }");
    let run = world.submit(&[&subtasks("top left:top right:top tip:left,right"), &author, &gate]);
    assert_eq!(each(&run.card("gates_passed")["subtasks"], "turns"), json!([1, 2, 1, 2]));
    run.deliver();
    assert_eq!(world.repo.file("tip"), "1 1\n2 1");
}

#[test]
fn a_file_added_to_a_folder_that_another_subtask_moves_goes_back_to_an_author() {
    let world = World::new();
    world.repo.commit(&[("old/one", "the first file\n")]);
    let author = strict(
        r#"cat > "$SHARED/prompt"
        case $RECONVENE_SUBTASK$RECONVENE_TURN in a1) mv old new ;; b1) echo two > old/two ;; b2) mv old/two new ;; esac"#,
    );
    let run = world.submit(&[&subtasks("a b"), &author]);
    run.card("gates_passed");
    assert_contains(world.told("prompt"), "old/two: one side adds it, and the other moves its folder");
    run.deliver();
    assert_eq!(world.repo.git(&["ls-files"]), "README.md\nnew/one\nnew/two");
}
