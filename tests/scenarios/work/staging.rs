//! What an author tells git, and the files that are left out.

use super::*;

#[test]
fn a_forced_add_a_staged_mode_and_an_untracking_arrive_and_last_through_a_revision() {
    let world = World::new();
    world.repo.commit(&[(".gitignore", "logs/\n*.local\n"), ("run.sh", "true\n"), ("old.local", "\n")]);
    let script = "if [ $RECONVENE_TURN = 2 ]; then touch more; exit; fi; echo sample > logs/sample.log
        git add -f logs/sample.log; git update-index --chmod=+x run.sh; git rm --cached old.local";
    let run = world.submit(&[&one_turn(script), "[workspace]\nsetup = 'mkdir -p logs; touch logs/setup.log'"]);
    assert_eq!(passes_at_once(&run)["notices"], json!([]));
    run.request_changes("More.", &[]);
    run.card("gates_passed");
    run.deliver();
    let files = world.repo.git(&["ls-tree", "-r", "--format=%(objectmode) %(path)", "main"]);
    assert_eq!(files, "100644 .gitignore\n100644 README.md\n100644 logs/sample.log\n100644 more\n100755 run.sh");
}

#[test]
fn new_ignored_files_get_a_notice_unless_a_build_made_them() {
    let world = World::new();
    world.repo.commit(&[(".gitignore", "lib/\ntarget/\n__pycache__/\n*.pyc\n")]);
    world.repo.write(".git/info/exclude", "scratch.md\n");
    let builds = "touch work; mkdir -p target src/__pycache__; touch target/program src/__pycache__/a x.pyc";
    assert_eq!(passes_at_once(&world.submit(&[&one_turn(builds)]))["notices"], json!([]));

    let card = passes_at_once(&world.submit(&[&one_turn(&format!("{builds}; mkdir lib; touch lib/a.py scratch.md"))]));
    assert_eq!(card["subtasks"][0]["files"], json!(["work"]));
    assert_contains(
        &notices(&card, "files_left_out")[0],
        "`a` wrote files that are not in its work: lib/a.py, scratch.md.",
    );
}

#[test]
fn an_index_that_leads_out_of_the_workspace_or_is_no_index_brings_nothing() {
    let world = World::new();
    let outside = Repo::at(world.folder(), "outside");
    outside.write("secret.log", "hunter2");
    world.repo.commit(&[(".gitignore", "*.log\n")]);
    let link = format!("mkdir out; touch out/secret.log; git add -f out; rm -r out; ln -s {} out", outside.address());
    for script in [&*link, "touch out; rm .git/index; mkfifo .git/index", "touch out; echo nonsense > .git/index"] {
        assert_eq!(passes_at_once(&world.submit(&[&one_turn(script)]))["subtasks"][0]["files"], json!(["out"]));
    }
}

const ENCRYPTED: &str = "secrets/** filter=git-crypt diff=git-crypt\n*.ipynb filter=nbstripout\n";

#[test]
fn a_file_under_a_filter_that_may_encrypt_never_lands_in_clear_and_the_turn_says_why() {
    let world = World::new();
    world.repo.commit(&[(".gitattributes", ENCRYPTED), ("secrets/old", "ciphertext\n")]);
    let script = format!(
        "{KEEPS_ITS_PROMPT}; [ $RECONVENE_TURN = 1 ] || exit 0
        echo hunter2 > secrets/new; mv secrets/old secrets/moved; touch book.ipynb; echo > .gitattributes"
    );
    let run = world.submit(&[&one_turn(&script)]);
    let card = run.card("gates_passed");
    assert_eq!(card["subtasks"][0]["files"], json!([".gitattributes", "book.ipynb", "secrets/moved", "secrets/old"]));
    let why = "secrets/new would be committed without the git filter `git-crypt`";
    assert_contains(world.told("prompt-a-2"), why);
    assert_contains(&notices(&card, "files_left_out")[0], why);
    run.deliver();
    assert!(!world.repo.holds_anywhere("hunter2"));
}

#[test]
fn a_filter_that_the_target_gains_after_the_turn_blocks_the_delivery_unless_it_is_listed_as_plain() {
    let world = World::new();
    let plan = one_turn("mkdir secrets; echo hunter2 > secrets/new");
    let runs = ["", "[workspace]\nplain_filters = ['git-crypt']"].map(|more| world.submit(&[&plan, more]));
    runs.iter().for_each(|run| drop(run.card("gates_passed")));
    world.repo.commit(&[(".gitattributes", ENCRYPTED)]);
    runs[0].cli("approve", &["--yes"]).ok();
    assert_contains(&runs[0].card("merge_blocked")["review"]["detail"], "without the git filter `git-crypt`");
    assert!(!world.repo.holds_anywhere("hunter2"));
    runs[1].deliver();
}

#[test]
fn a_quoted_pattern_the_checkouts_own_attributes_and_a_move_under_a_filter_all_count() {
    let world = World::new();
    world.repo.commit(&[(".gitattributes", "\"my secrets/**\" filter=git-crypt\n"), ("plain", "hunter2\n")]);
    world.repo.write(".git/info/attributes", "*.key filter=crypt\n");
    let script = "[ $RECONVENE_TURN = 1 ] || exit 0
        mkdir 'my secrets'; echo new | tee a.key fine > 'my secrets/new'; cp plain 'my secrets/moved'; echo > plain";
    let card = world.submit(&[&one_turn(script)]).card("gates_passed");
    assert_eq!(card["subtasks"][0]["files"], json!(["fine", "plain"]));
    assert_eq!(card["notices"][0]["subject"], "a.key, my secrets/moved, my secrets/new");
}

#[test]
fn a_mode_that_setup_changed_is_no_work_and_a_tracked_folder_is_no_build_folder() {
    let world = World::new();
    world.repo.commit(&[("gradlew", "\n"), ("src/cache/mod.rs", "\n"), (".gitignore", "*.log\n")]);
    let plan = one_turn("touch work src/cache/sample.log; git add -A");
    let card = passes_at_once(&world.submit(&[&plan, "[workspace]\nsetup = 'chmod +x gradlew'"]));
    assert_eq!(card["subtasks"][0]["files"], json!(["work"]));
    assert_eq!(each(&card["notices"], "subject"), json!(["src/cache/sample.log"]));
}
