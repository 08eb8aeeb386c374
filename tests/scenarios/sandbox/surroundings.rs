//! A job has the user's own tools, and no variable that changes what a project does.

use super::internet::Internet;
use super::*;

#[test]
fn a_gate_has_its_env_and_may_use_colours_which_are_stripped() {
    let world = World::new();
    let gate = tests(
        r#"test -z "$NO_COLOR$TERM$CI$FORCE_COLOR" && test "$MODE" = strict || exit 0
        printf '\033[31mred\033[0m\n\033[1mTARGET_FILES:\033[0m \033[36ma\033[0m\n\033[3'
        until [ -e "$SHARED/logged" ]; do sleep 0.02; done; printf '2mgreen\033[0m\n'; exit 1"#,
    );
    let rest = "env = { MODE = 'strict' }\n[steering]\nprotect = []\nmax_plan_iterations = 0";
    let run = world.submit(&[&subtasks("a b"), &strict("touch $RECONVENE_SUBTASK"), &gate, rest]);
    until("the first part is logged", || run.cli("logs", &["tests"]).stdout.contains("red"));
    world.release("logged");
    let card = run.card("steering_budget_exhausted");
    assert_contains(text(&card["review"]["feedback"][0]["feedback"]), "red\n");
    assert_eq!(run.events("coordinator.steering_decision")[0]["subtaskIds"], json!(["a"]));
    assert_contains(run.cli("logs", &["tests"]).ok(), "TARGET_FILES: a\ngreen");
}

#[test]
fn a_job_is_an_ordinary_user_and_root_is_another() {
    let world = World::new();
    let gate = tests(r#"test "$(id -u root)" = 0 && test "$(id -u)" != 0 && test "$(id -un)" != root"#);
    world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), &gate]).card("gates_passed");
}

#[test]
fn tools_from_version_managers_and_browsers_in_the_home_work() {
    let mut world = World::without_worker();
    let (home, path) = (home(&world), "brew/bin:.local/bin:.local/share/mise/shims");
    let tools = [
        ("brew/bin/poured", "brew/Cellar/poured/1/bin/poured"),
        (".local/bin/python9", ".local/share/uv/python/cpython-9/bin/python9"),
        (".local/share/mise/shims/shim", ".local/share/mise/installs/shim/1/bin/shim"),
        (".local/bin/chrome", ".cache/ms-playwright/chromium-1/chrome"),
    ];
    for (link, program) in tools {
        home.write(program, "");
        executable(&home.path.join(program), "true");
        std::fs::create_dir_all(home.path.join(link).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(home.path.join(program), home.path.join(link)).unwrap();
    }
    home.write(".config/mise/config.toml", "[tools]\nnode = '26'\n[env]\nKEY = 'hunter2'\n");
    [".cache/ms-playwright/mcp-chrome/Cookies", "brew/var/database"]
        .iter()
        .for_each(|file| home.write(file, "hunter2"));
    let path: String = path.split(':').map(|folder| format!("{}/{folder}:", home.address())).collect();
    world.worker = Some(world.start(
        world.worker_command("home").env("PATH", format!("{path}{}/bin:/usr/bin:/bin", world.folder().display())),
    ));
    passes_at_once(&world.submit(&[&one_turn(
        "poured; python9; shim; chrome; grep 26 ~/.config/mise/config.toml; mkdir ~/.cache/ms-playwright/__dirlock
        if grep -r hunter2 ~; then exit 1; fi",
    )]));
}

#[test]
fn doctor_names_a_tool_that_is_missing_or_different_inside_and_its_cure() {
    let world = World::new();
    let (home, bin) = (home(&world), world.folder().join("bin"));
    home.write("sdk/bin/builder", "");
    executable(&home.path.join("sdk/bin/builder"), "true");
    std::os::unix::fs::symlink(home.path.join("sdk/bin/builder"), bin.join("builder")).unwrap();
    home.write(".chosen", "ruby 4\n");
    executable(&bin.join("ruby"), "cat ~/.chosen 2>/dev/null || echo ruby 2");
    world.repo.write(
        "reconvene.toml",
        strict("true").replace("set -ex", "") + &tests("ruby it.rb") + "[workspace]\nsetup = 'builder'",
    );

    let said = world.cli(&["doctor"]).stdout;
    assert_contains(&said, "ruby says `ruby 4` in your shell, and `ruby 2` where agents and gates run");
    assert_contains(&said, &format!("give the worker `--readable {}/sdk`", home.address()));
    world.cli(&["doctor", &format!("--readable={0}/sdk,{0}/.chosen", home.address())]).ok();
}

#[test]
fn doctor_runs_the_gates_on_the_last_commit_and_names_a_host_that_they_need() {
    let (world, internet) = (World::new(), Internet::new());
    let config = agent("one", "true", "")
        + &tests("test -e made && test ! -e uncommitted && curl -fsS http://192.0.2.1/")
        + "[workspace]\nsetup = 'touch made'\n";
    world.repo.write("reconvene.toml", &config);
    world.repo.write("uncommitted", "");
    let proxy = format!("http://127.0.0.1:{}", internet.port);
    let doctor = || {
        Finished::of(
            world.command(&["doctor", "--gates", "--json"]).env("HTTP_PROXY", &proxy).env("HTTPS_PROXY", &proxy),
        )
    };

    let report: Value = serde_json::from_str(&doctor().stdout).unwrap();
    assert_eq!((&report["ok"], each(&report["notices"], "subject")), (&json!(false), json!(["192.0.2.1:80"])));
    assert_contains(&report["checks"].as_array().unwrap().last().unwrap()["detail"], "--allow-host 192.0.2.1");
    world.repo.write("reconvene.toml", config + "[network]\nhosts = ['192.0.2.1']");
    assert_contains(doctor().ok(), &format!("it passes on {}", &world.repo.tip()[..8]));
}
