//! Workspaces are reused: what carries over from one job to the next, and what never does.

use super::*;

#[test]
fn sixteen_subtasks_start_at_once_on_two_workers_with_one_home_and_the_checkout_is_untouched() {
    let world = World::with_worker(&["--slots=8"]);
    let _second = world.start_worker("home", &["--slots=8"]);
    world.repo.write(".git/config.lock", "");
    let listing = || {
        let mut find = clean_command("find", world.folder());
        Finished::of(find.args([world.repo.address(), "-printf", "%p %s %T@\n"])).ok()
    };
    let (before, ids) = (listing(), (1..=16).map(|n| format!("s{n} ")).collect::<String>());
    let author = strict(
        r#"touch $RECONVENE_SUBTASK "$SHARED/$RECONVENE_SUBTASK"; set +x
        until [ $(ls "$SHARED" | wc -l) = 16 ]; do sleep 0.1; done"#,
    );
    passes_at_once(&world.submit(&[&subtasks(&ids), &author, &checks("test $(ls s* | wc -l) = 16")]));
    assert_eq!(listing(), before);
}

#[test]
fn nothing_from_one_job_shows_up_in_the_next_except_the_kept_folders() {
    let world = World::with_worker(&["--slots=1"]);
    let ignore = (".gitignore", "*.o\ntarget/\n.cache/\n");
    world.repo.commit(&[ignore, ("src/lib", "same\n"), ("src/main", "1234\n"), ("docs/page", "\n")]);
    let author = strict(
        r#"if mkdir "$SHARED/first" 2>/dev/null; then
            mkdir -p empty target src/target .cache/kept .cache/other; touch a.o src/b.o new ~/left /tmp/left
            touch target/warm src/target/warm .cache/kept/warm
            touch -r src/main /tmp/time; echo 4321 > src/main; touch -r /tmp/time src/main
            git config alias.left log; git tag left; git init -q docs; mkfifo src/.gitignore; chmod 444 src/lib; chmod 555 src
        else
            find . -path ./.git -prune -o -print | LC_ALL=C sort | xargs > "$SHARED/found"
            grep 1234 src/main; test $(stat -c %a src/lib) != 444; test $(stat -c %a src) != 555
            test ! -e ~/left; test ! -e /tmp/left; test -z "$(git tag; git config alias.left; git status --porcelain)"
        fi"#,
    );
    let keep = "[workspace]\nkeep = ['target', '.cache/kept']";
    let card = passes_at_once(&world.submit(&[&subtasks("a b"), &author, &checks("test ! -e target"), keep]));
    assert_eq!(
        world.told("found").trim(),
        ". ./.cache ./.cache/kept ./.cache/kept/warm ./.gitignore ./README.md ./docs ./docs/page \
         ./src ./src/lib ./src/main ./src/target ./src/target/warm ./target ./target/warm"
    );
    assert!(each(&card["subtasks"], "files").as_array().unwrap().contains(&json!(["new", "src/main"])));
}

#[test]
fn what_setup_and_copy_bring_is_never_committed_even_if_gitignore_is_rewritten() {
    let world = World::new();
    world.repo.commit(&[(".gitignore", "node_modules\n.env\nvendor\n"), ("lock", "old\n")]);
    world.repo.write(".env", "KEY=hunter2\n");
    let workspace = "[workspace]\ncopy = ['.env', 'absent']\n\
        setup = 'ln -s /usr node_modules; mkdir vendor made; echo hunter3 | tee vendor/a made/a lock'";
    let script = "grep hunter2 .env; echo > .gitignore; touch vendor/b made/mine; git add -A; git commit -m all";
    let run = world.submit(&[&one_turn(script), &checks("grep hunter2 .env; test -d node_modules/bin"), workspace]);
    assert_eq!(passes_at_once(&run)["subtasks"][0]["files"], json!([".gitignore", "made/mine"]));
    run.deliver();
    assert!(!world.repo.holds_anywhere("hunter"));
}

#[test]
fn with_keep_setup_runs_again_only_when_its_inputs_change_or_what_it_made_is_gone() {
    let world = World::with_worker(&["--slots=1"]);
    world.repo.commit(&[(".gitignore", "modules\n"), ("deps.txt", "1\n")]);
    let workspace = r#"[workspace]
        keep = ["modules"]
        setup_inputs = ["deps.*"]
        setup = 'mkdir -p modules; cp deps.txt modules; echo $RECONVENE_SUBTASK >> "$SHARED/setups"'"#;
    let author = strict(
        "cmp deps.txt modules/deps.txt; touch $RECONVENE_SUBTASK
        case $RECONVENE_SUBTASK in b) echo 2 > deps.txt ;; d) rm -r modules ;; esac",
    );
    passes_at_once(&world.submit(&[&subtasks("a b:a c:b d:c e:d f:e"), &author, workspace]));
    assert_eq!(world.told("setups"), "a\nc\ne\n");
}

#[test]
fn a_setup_that_fails_opens_a_card_with_its_output_at_no_cost_and_retry_goes_on() {
    let world = World::new();
    let workspace = "[workspace]\nsetup = 'test -e \"$SHARED/mended\" || { echo no registry; exit 7; }'";
    let run = world.submit(&[&one_turn("touch a"), workspace]);
    let card = run.card("setup_failed");
    assert_contains(text(&card["review"]["detail"]), "exited with status 7\nno registry");
    assert_eq!(card["steering_iterations"], 0);
    world.release("mended");
    run.steer(&["retry"]);
    run.card("gates_passed");
}

#[test]
fn the_work_is_saved_whatever_the_hooks_the_signing_settings_and_the_lack_of_an_identity() {
    let world = World::new();
    let hooks = world.folder().join("hooks");
    std::fs::create_dir(&hooks).unwrap();
    for (hook, script) in [("pre-commit", "sleep 600"), ("commit-msg", "exit 1"), ("pre-push", "exit 1")] {
        executable(&hooks.join(hook), script);
    }
    let settings = format!(
        "[commit]\ngpgsign = true\n[user]\nuseConfigOnly = true\n[core]\nhooksPath = {}\nautocrlf = true\n\
         [merge]\nff = false\n[branch \"main\"]\nmergeOptions = --squash\n",
        hooks.display()
    );
    std::fs::write(world.folder().join("user/.gitconfig"), settings).unwrap();
    let run = world.submit(&[&one_turn("test $(wc -c < README.md) = 10; echo work > a")]);
    passes_at_once(&run);
    world.repo.git(&["config", "commit.gpgsign", "false"]);
    run.deliver();
    assert_eq!(world.repo.file("a"), "work");
}

#[test]
fn work_that_breaks_setup_through_a_file_that_is_no_known_input_goes_back_too() {
    let world = World::new();
    let workspace = "[workspace]\nsetup = 'test ! -e broken || { echo bad manifest; exit 7; }'";
    let script = "if grep -q 'bad manifest'; then rm -f broken; elif [ $RECONVENE_SUBTASK = a ]; then touch broken; fi";
    // The first to meet the fault is a gate, or a dependent's turn.
    for outline in ["a", "a b:a"] {
        let run = world.submit(&[&subtasks(outline), &agent("one", script, ""), &tests("true"), workspace]);
        assert_eq!(run.card("no_changes")["subtasks"][0]["turns"], 2);
    }
}

#[test]
fn in_a_tracked_folder_that_copy_names_only_what_it_brought_is_left_out() {
    let world = World::new();
    world.repo.commit(&[("config/app", "\n")]);
    world.repo.write("config/local/key", "hunter2");
    let author = one_turn("grep hunter2 config/local/key; touch config/new");
    let card = passes_at_once(&world.submit(&[&author, "[workspace]\ncopy = ['config']"]));
    assert_eq!(card["subtasks"][0]["files"], json!(["config/new"]));
}

#[test]
fn what_copy_brought_is_left_out_under_any_name_unless_the_repository_holds_the_same() {
    let world = World::new();
    world.repo.commit(&[("config/sample", "PORT=80"), ("notes", "\n")]);
    [("config/key", "hunter2"), ("config/port", "PORT=80")]
        .iter()
        .for_each(|(path, text)| world.repo.write(path, text));
    let author = one_turn("cp config/key key.bak; cp config/key notes; mv config settings; printf another > own");
    let card = passes_at_once(&world.submit(&[&author, "[workspace]\ncopy = ['config']"]));
    assert_eq!(card["subtasks"][0]["files"], json!(["config/sample", "own", "settings/port", "settings/sample"]));
}

#[test]
fn package_caches_last_within_a_pool_and_one_that_a_job_deletes_comes_back() {
    let world = World::new();
    let author = strict(
        r#"case $RECONVENE_SUBTASK in
            a) touch ~/.npm/warm ~/.cargo/.package-cache; rm -r "$(realpath ~/.cache/pip)" ;;
            b) test -e ~/.npm/warm; test -e ~/.cargo/.package-cache; touch ~/.cache/pip/new ;;
        esac"#,
    );
    passes_at_once(&world.submit(&[&subtasks("a b:a"), &author, &checks("test -d ~/.npm; test ! -e ~/.npm/warm")]));
}
