//! Bad input gets an error that names its cause, and nothing is half submitted.

use crate::harness::*;

#[test]
fn a_bad_plan_is_refused_with_its_file_its_key_and_the_cure() {
    let world = World::new();
    let one = agent("one", "true", "");
    let cases = [
        ("goal = \"x".to_owned(), "not valid TOML", "line 1"),
        (format!("gaol = \"x\"\n{one}"), "unknown field `gaol`", "expected one of `goal`"),
        (subtasks("a:b b:a") + &one, "a, b depend on each other in a cycle", "remove one"),
        (subtasks("a a") + &one, "subtasks[1].id", "duplicate id `a`"),
        (subtasks("a:z") + &one, "unknown subtask `z`", "use one of a"),
        (subtasks("a") + "agent = \"ghost\"" + &one, "unknown agent `ghost`", "use one of one"),
        (subtasks("a") + "role = \"art\"" + &one, "no agent has the role `art`", "add it"),
        (subtasks("../a") + &one, "subtasks[0].id", "letters, digits"),
        (subtasks(&(0..2_001).map(|n| format!("s{n} ")).collect::<String>()) + &one, "2001", "limit of 2,000"),
    ];
    for (plan, cause, cure) in cases {
        let file = world.plan_file(plan);
        let complaint = world.cli(&["run", &file]).fails(2);
        [&file, cause, cure].iter().for_each(|part| assert_contains(&complaint, part));
    }
    assert_contains(world.cli(&["run", "-m", "Do it"]).fails(2), "reconvene.toml; run `reconvene init`");
    assert_contains(world.cli(&["run", "nothing.toml"]).fails(2), "cannot read nothing.toml");
    world.repo.write("reconvene.toml", "[[gates]]\nname = \"t\"\nkind = \"lint\"");
    assert_contains(world.cli(&["run", "-m", "Do it"]).fails(2), "reconvene.toml: gates[0].kind");
    assert_eq!(world.sql("SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM requests)"), ["0"]);
}

#[test]
fn a_folder_that_cannot_be_worked_on_is_refused() {
    let world = World::new();
    let plan = world.plan_file(subtasks("a") + &agent("one", "true", ""));
    let run_in = |folder: &std::path::Path| world.cli(&["run", &plan, "--repo", folder.to_str().unwrap()]).fails(2);
    assert_contains(run_in(&world.shared("")), "is not a git repository; run `git init`");
    world.repo.git(&["init", "../empty"]);
    assert_contains(run_in(&world.folder().join("empty")), "has no commit yet");
    assert_contains(world.cli(&["run", &plan, "--target", "nowhere"]).fails(2), "has no branch nowhere");
    world.repo.git(&["switch", "--detach"]);
    assert_contains(run_in(&world.repo.path), "is not on a branch");
    assert_eq!(world.cli(&["list", "--json"]).json(), json!([]));
}

#[test]
fn a_message_for_a_repository_that_is_not_there_opens_a_card_and_retry_goes_on() {
    let world = World::new();
    let mut message = world.message(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    message["repo"] = world.folder().join("later").to_str().into();
    let run = Run { world: &world, id: text(&world.post("/api/runs", message).1["id"]) };
    assert_contains(&run.card("setup_failed")["review"]["detail"], "cannot read the repository");
    assert_contains(run.cli("approve", &["--yes"]).fails(1), "nothing to approve");
    Repo::new(world.folder(), "later");
    run.steer(&["retry"]);
    run.card("gates_passed");
}

#[test]
fn a_server_that_cannot_be_used_is_named_without_its_password() {
    let world = World::without_worker();
    let failed = world.cli(&["list", "--json"]);
    assert_eq!(serde_json::from_str::<Value>(&failed.stdout).unwrap()["error"], "failed");
    assert_contains(failed.fails(1), "cannot reach Reconvene at http://127.0.0.1:1");
    let as_stranger = |url: &str| {
        let (scheme, place) = (url.split_once("://").unwrap().0, url.split_once('@').unwrap().1);
        format!("{scheme}://me:hunter2@{place}")
    };
    let cases = [
        ("RECONVENE_DATABASE_URL", &*as_stranger(&world.database_url), "password authentication failed"),
        ("RECONVENE_AMQP_URL", &*as_stranger(&world.amqp_url), "ACCESS_REFUSED"),
        ("RECONVENE_AMQP_URL", "hunter2", "is not like amqp://"),
    ];
    for (variable, address, cause) in cases {
        let complaint = Finished::of(world.worker_command("home").env(variable, address)).fails(1);
        assert!(
            complaint.contains(cause) && complaint.contains(variable) && !complaint.contains("hunter2"),
            "{complaint}"
        );
    }
}

#[test]
fn files_and_messages_saved_with_a_bom_or_crlf_mean_the_same() {
    let world = World::new();
    let (plan, config) =
        (subtasks("a b:a"), agent("one", &format!("true\n{WRITES_ITS_FILE}"), "") + &tests("true\ntest -f b.txt"));
    let windows = |clean: &str| format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let understood = |plan: &str, config: &str| {
        world.repo.write("reconvene.toml", config);
        world.cli(&["run", &world.plan_file(plan), "--dry-run", "--json"]).json()
    };
    assert_eq!(understood(&plan, &config), understood(&windows(&plan), &windows(&config)));

    world.repo.commit(&[("reconvene.toml", &windows(&config))]);
    let message = windows(&serde_json::to_string_pretty(&world.message(&[&plan])).unwrap());
    let reply = world.broker().ask("run", message, Default::default());
    Run { world: &world, id: text(&reply["run_id"]) }.card("gates_passed");
}

#[test]
fn a_worker_names_a_setting_that_it_cannot_use_at_any_log_level() {
    let world = World::without_worker();
    let with =
        |name, value| Finished::of(world.worker_command("home").env("RECONVENE_LOG", "WARNING").env(name, value));
    assert_contains(with("RECONVENE_LOG", "verbose").fails(2), "give error, warn, info");
    assert_contains(with("RECONVENE_PUBLIC_URL", "localhost:9999").fails(2), "starts with https://");
    assert_contains(with("RECONVENE_DATABASE_URL", "junk").fails(1), "RECONVENE_DATABASE_URL is not like");
}
