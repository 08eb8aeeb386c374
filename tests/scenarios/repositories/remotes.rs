//! Repositories behind a password.

use reconvene::plan::{RepoAddress, without_passwords};

use super::git_server::GitServer;
use super::*;

/// A worker whose user has a home of their own, with this login saved in it.
fn worker_signed_in(world: &World, name: &str, login: &str, arguments: &[&str]) -> Worker {
    let home = world.folder().join(format!("{name}-user"));
    std::fs::create_dir(&home).unwrap();
    std::fs::write(home.join(".gitconfig"), "[credential]\nhelper = store\n").unwrap();
    std::fs::write(home.join(".git-credentials"), format!("{}\n", login.trim_end_matches("/served.git"))).unwrap();
    world.start(world.worker_command(name).env("HOME", home).args(arguments))
}

#[test]
fn a_run_completes_on_workers_that_share_no_disk_and_of_which_only_the_merge_role_may_write() {
    let mut world = World::without_worker();
    let server = GitServer::start(&world, &[]);
    let reader = |name, roles| worker_signed_in(&world, name, &server.address("reader"), &[roles, "--slots=1"]);
    let _authors = [reader("first", "--roles=turn"), reader("second", "--roles=turn")];
    world.worker = Some(reader("rest", "--roles=coordinator,web,assemble,gate"));
    // Neither of the first two can finish alone, so they must be on different workers.
    let author = strict(
        r#"touch "$SHARED/$RECONVENE_SUBTASK"; until [ -e "$SHARED/a" ] && [ -e "$SHARED/b" ]; do sleep 0.02; done
        test ! -e ~/.git-credentials; echo $(ls) > $RECONVENE_SUBTASK"#,
    );
    let run = submit_to(&world, &server.public_address(), &[&subtasks("a b c:a,b"), &author, &checks("grep 'a b' c")]);
    passes_at_once(&run);
    assert_eq!(server.repo.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");

    let powerless = worker_signed_in(&world, "powerless", &server.address("reader"), &["--roles=merge"]);
    run.cli("approve", &["--yes"]).ok();
    assert_contains(&run.card("merge_blocked")["review"]["detail"], "403");
    drop(powerless);
    let _merger = worker_signed_in(&world, "merger", &server.address("writer"), &["--roles=merge"]);
    run.steer(&["retry"]);
    assert_eq!(run.wait()["merged_commit"], server.repo.tip());
    assert_eq!(server.repo.history(), ["The user's commit", "a", "b", "c"]);
}

#[test]
fn a_password_in_the_address_works_and_is_shown_nowhere() {
    let mut world = World::without_worker();
    let command = r#"--pull-request-command=cat > "$SHARED/pull-request""#;
    world.worker = Some(world.start(world.worker_command("home").arg(command).env("RECONVENE_LOG", "trace")));
    std::fs::write(world.folder().join("user/.gitconfig"), "[credential]\nhelper = store\n").unwrap();
    let (server, broker) = (GitServer::start(&world, &[]), world.broker());
    let plan = one_turn("cat - .git/config > seen; env >> seen") + "[delivery]\ndeliver = 'branch'";
    let good = submit_to(&world, &server.address("writer"), &[&plan]);
    let wrong = submit_to(&world, &server.address("nobody"), &[&plan]);
    passes_at_once(&good);
    good.deliver();
    assert_contains(&wrong.card("setup_failed")["review"]["detail"], "Authentication failed");

    let mut shown = vec![world.told("pull-request"), world.get("/").1.to_string(), world.cli(&["list", "--json"]).ok()];
    for run in [&good, &wrong] {
        shown.extend(["status", "events", "logs"].map(|command| run.cli(command, &["--json"]).ok()));
        shown.push(world.get(&format!("/runs/{}", run.id)).1.to_string());
    }
    let mut refused = vec![json!({ "repo": server.address("writer"), "goal": "" }).to_string()];
    refused.push(format!(r#"{{"repo": "{}", "#, server.address("writer").replace('/', r"\/")));
    for address in ["http://writer:hunter2/ #x@127.0.0.1/repo", "writer:hunter2@127.0.0.1:repo"] {
        refused.push(json!({ "repo": address, "goal": "A goal" }).to_string());
        shown.push(world.cli(&["run", "-m", "A goal", "--repo", address]).fails(2));
    }
    for body in refused {
        broker.publish("run", body);
        shown.push(broker.next("reconvene.rejected").to_string());
        assert_contains(shown.last().unwrap(), "127.0.0.1");
    }
    shown.push(world.worker.as_ref().unwrap().log());
    shown.iter().for_each(|text| assert!(!text.contains("hunter2"), "{text}"));
    assert!(server.repo.holds_anywhere("RECONVENE_SUBTASK") && !server.repo.holds_anywhere("hunter2"));
    let mut search = clean_command("grep", world.folder());
    assert_eq!(Finished::of(search.args(["-rl", "hunter2", "home", "user"])).stdout, "");
}

#[test]
fn logins_are_taken_out_of_any_text_and_the_rest_is_left() {
    let cases = [
        ("fatal: 'https://me:pw@host/a' and https://token@host/b", "fatal: 'https://host/a' and https://host/b"),
        ("HTTPS://me:p@ss/w ord@host/a", "HTTPS://host/a"),
        (r#"{"repo":"ssh://me:p\"w@host/a","goal":"mail a@b"}"#, r#"{"repo":"ssh://host/a","goal":"mail a@b"}"#),
    ];
    cases.iter().for_each(|(text, expected)| assert_eq!(without_passwords(text), *expected));
    for text in ["git@host:team/repo", "see ssh://git@host/a", "see https://host/@scope/name", "write to a@b: now"] {
        assert_eq!(without_passwords(text), text);
    }
}

#[test]
fn an_address_that_git_could_read_another_way_is_refused() {
    let unclear =
        [r"https://good\@evil/a", "https://good#@evil/a", "https://me:123/pw@host/a", "https://good/a/%2E./b"];
    for address in unclear.into_iter().chain(["ext::sh -c x", "-oProxyCommand=x:y", "ssh://-oProxyCommand=x/y"]) {
        assert!(address.parse::<RepoAddress>().is_err(), "{address}");
    }
    for address in ["git@host:team/repo.git", "ssh://git@host:22/a", "https://me:p%40w@host:8443/a", "/a@b/c#d"] {
        assert!(address.parse::<RepoAddress>().is_ok(), "{address}");
    }
}
