//! What agents and gates cannot reach, whatever the plan says.

use super::*;

#[test]
fn agents_and_gates_find_no_secret_and_cannot_write_outside_their_workspace() {
    let mut world = World::without_worker();
    for file in
        ["user/.git-credentials", "user/.ssh/id", "user/.npmrc", "user/.cargo/credentials.toml", "tools/home/stack/key"]
    {
        Repo::at(world.folder(), "").write(file, "hunter2");
    }
    world.repo.write(".env", "hunter2");
    // The worst case: the checkout and the folder above the worker's state are on PATH, and every RECONVENE_ name is asked for.
    let mut worker = world.worker_command("tools/home");
    let path = format!("{0}/bin:{0}/repo:{0}/tools:/usr/bin:/bin", world.folder().display());
    worker.env("PATH", path).env("RECONVENE_TOKEN", &world.token).env("GITHUB_TOKEN", "hunter2");
    world.worker = Some(world.start(worker.arg("--pass-env=SHARED,RECONVENE_*")));

    let (folder, repo) = (world.folder().display(), world.repo.address());
    let search = format!(
        r#"{{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
            find {folder} /reconvene -type f ! -path "$SHARED/*" ! -path '*/objects/*' -exec cat {{}} +
        }} > "$SHARED/found-$RECONVENE_GATE" 2>&1
        echo planted > {repo}/README.md; echo planted > {repo}/.git/hooks/post-merge
        for place in /usr /etc "$(cat .git/objects/info/alternates)"; do test ! -w "$place" || exit 1; done"#
    );
    passes_at_once(&world.submit(&[&subtasks("a"), &agent("one", &search, ""), &tests(&search)]));
    let password = |url: &str| url::Url::parse(url).unwrap().password().unwrap().to_owned();
    for found in ["found-", "found-tests"].map(|name| world.told(name)) {
        assert_contains(&found, "RECONVENE_RUN_ID=");
        for secret in
            ["hunter2".to_owned(), world.token.clone(), password(&world.database_url), password(&world.amqp_url)]
        {
            assert!(!found.contains(&secret), "{secret} is in {found}");
        }
    }
    assert_eq!(on_disk(&world.repo, "README.md"), "A project\n");
    assert!(!world.repo.path.join(".git/hooks/post-merge").exists());
}

#[test]
fn nothing_that_an_agent_plants_is_ever_run() {
    let world = World::with_worker(&["--slots=1"]);
    world.repo.git(&["config", "core.hooksPath", "hooks"]);
    let author = strict(
        r#"git status; mkdir -p hooks; printf '#!/bin/sh\ntouch %s/ran\n' "$SHARED" > "$SHARED/trap"; chmod +x "$SHARED/trap"
        for hook in pre-commit post-commit post-checkout post-merge post-index-change reference-transaction; do
            cp "$SHARED/trap" .git/hooks/$hook; cp "$SHARED/trap" hooks/$hook
        done
        for key in core.fsmonitor filter.trap.clean filter.trap.smudge filter.lfs.process; do git config $key "$SHARED/trap"; done
        echo '* filter=trap' > .gitattributes; touch $RECONVENE_SUBTASK"#,
    );
    let plain = "[workspace]\nplain_filters = ['trap']";
    let run = world.submit(&[&subtasks("a b:a"), &author, &checks("git status; git checkout -b other"), plain]);
    passes_at_once(&run);
    run.deliver();
    assert!(world.repo.path.join("hooks/post-merge").exists() && !world.shared("ran").exists());
}

#[test]
fn a_plan_cannot_widen_what_is_reached() {
    let world = World::new();
    let refused = [
        one_turn("true") + "[workspace]\ncopy = ['../user/.ssh']",
        one_turn("true") + "[workspace]\ncopy = ['.git/config']",
        one_turn("true") + "[workspace]\nkeep = ['/etc']",
        format!("target = '--upload-pack=x'\n{}", one_turn("true")),
        subtasks("../../a") + &strict("true"),
        subtasks("a") + &agent("one", "true", "env = { RECONVENE_SESSION_DIR = '/' }"),
    ];
    for plan in refused {
        assert_eq!(world.post("/api/runs", world.message(&[&plan])).0, 400, "{plan}");
    }

    for (link, target) in [("out", "../user"), ("in", ".git")] {
        std::os::unix::fs::symlink(target, world.repo.path.join(link)).unwrap();
        let run = world.submit(&[&one_turn("true"), &format!("[workspace]\ncopy = ['{link}']")]);
        assert_contains(&run.card("setup_failed")["review"]["detail"], "leads out of the repository's files");
    }
    let git_folder = format!("{}/.git", world.repo.address());
    passes_at_once(&submit_to(&world, &git_folder, &[&one_turn("test ! -e config"), "[workspace]\ncopy = ['config']"]));

    let around = Repo::new(world.folder(), "");
    for path in ["home", "user"] {
        let run = submit_to(&world, around.address(), &[&one_turn("true"), &format!("[workspace]\ncopy = ['{path}']")]);
        assert_contains(&run.card("setup_failed")["review"]["detail"], "the worker's own files");
    }

    // The loader would write this file if the variable reached bubblewrap itself, which runs unconfined.
    let env = format!("env = {{ LD_DEBUG = 'libs', LD_DEBUG_OUTPUT = '{}/escaped' }}", world.folder().display());
    passes_at_once(&world.submit(&[&subtasks("a"), &agent("one", "test $LD_DEBUG = libs", &env)]));
    let mut names = std::fs::read_dir(world.folder()).unwrap().map(|item| item.unwrap().file_name());
    assert!(!names.any(|name| name.to_string_lossy().starts_with("escaped")));
}

#[test]
fn a_link_in_an_agents_work_never_leads_the_worker_out_of_the_workspace() {
    let world = World::with_worker(&["--slots=1"]);
    world.repo.commit(&[("config/kept", "tracked\n")]);
    world.repo.write("config/.env", "copied");
    let outside = Repo::at(world.folder(), "outside");
    outside.write("kept", "hunter2");
    let link = format!("rm -r config; ln -s {} config", outside.address());
    let author = strict(&format!("if [ $RECONVENE_SUBTASK = a ]; then {link}; fi"));
    let copy = "[workspace]\ncopy = ['config/.env']";
    let card = passes_at_once(&world.submit(&[&subtasks("a b:a"), &author, copy]));
    assert_eq!(card["subtasks"][0]["files"], json!(["config/kept", "config"]));
    passes_at_once(&world.submit(&[&one_turn("grep tracked config/kept; grep copied config/.env"), copy]));
    assert_eq!((on_disk(&outside, "kept").as_str(), outside.path.read_dir().unwrap().count()), ("hunter2", 1));
}

#[test]
fn a_kept_link_never_leads_a_checkout_out_of_the_workspace() {
    for attributes in ["", "*.bat eol=crlf"] {
        let world = World::with_worker(&["--slots=1"]);
        world.repo.commit(&[(".gitattributes", attributes)]);
        let (outside, keep) = (world.folder().join("outside"), "[workspace]\nkeep = ['build']");
        std::fs::create_dir(&outside).unwrap();
        passes_at_once(&world.submit(&[&one_turn(&format!("ln -s {} build", outside.display())), keep]));
        world.repo.commit(&[("build/script", "tracked\n")]);
        passes_at_once(&world.submit(&[&one_turn("grep tracked build/script"), keep]));
        assert_eq!(outside.read_dir().unwrap().count(), 0);
    }
}

#[test]
fn tools_in_the_home_run_even_where_a_package_cache_would_go() {
    let mut world = World::without_worker();
    let folders = [".local/share/pnpm", ".cache/node/bin"].map(|folder| world.folder().join("user").join(folder));
    for (folder, name) in folders.iter().zip(["first", "second"]) {
        std::fs::create_dir_all(folder).unwrap();
        executable(&folder.join(name), "true");
    }
    let path =
        format!("{}:{}:{}/bin:/usr/bin:/bin", folders[0].display(), folders[1].display(), world.folder().display());
    world.worker = Some(world.start(world.worker_command("home").env("PATH", path)));
    passes_at_once(&world.submit(&[&one_turn("first; second")]));
}
