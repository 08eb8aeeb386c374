//! The private stack.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::harness::*;

#[test]
fn the_stack_keeps_its_data_and_settings_and_starts_again_when_needed() {
    let stack = Servers::start(&["--slots=2"]);
    let run = stack.cli(&["demo", "--json"]).json();
    assert_eq!(stack.cli(&["down", "--json"]).json(), json!({ "stopped": true }));
    let port = |url: &str| url::Url::parse(url).unwrap().port().unwrap();
    for url in [&stack.at.api_url, &stack.at.amqp_url, &stack.at.database_url, &stack.at.console_url] {
        assert!(std::net::TcpStream::connect(("127.0.0.1", port(url))).is_err(), "{url} still listens");
    }

    // As after a reboot: another program has the port, and another the id that Postgres left in its lock file.
    let squatter = std::net::TcpListener::bind(("127.0.0.1", port(&stack.at.database_url))).unwrap();
    let mut stranger = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    std::fs::write(stack.folder.join("state/stack/postgres/postmaster.pid"), format!("{}\n", stranger.id())).unwrap();
    let (approve, callers_file) = (stack.command(), stack.folder.join("callers-lock"));
    let mut shell = clean_command("sh", &stack.folder);
    shell.envs(approve.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.args(["-c", r#"exec 7>callers-lock && flock 7 && "$0" approve "$1" --yes"#]);
    Finished::of(shell.arg(approve.get_program()).arg(text(&run["id"]))).ok();
    std::fs::File::open(callers_file).unwrap().try_lock().expect("no daemon keeps what its starter had open");
    assert!(stranger.wait().unwrap().success());
    assert_eq!(stack.cli(&["wait", &text(&run["id"]), "--json"]).json()["status"], "completed");
    let again = stack.cli(&["up", "--json"]).json();
    assert_eq!([&again["token"], &again["api_url"]], [&stack.at.token, &stack.at.api_url]);
    let metrics =
        reconvene::support::http::client(&stack.at.api_url).unwrap().get(format!("{}/metrics", stack.at.api_url));
    assert_contains(
        block_on(async { metrics.send().await.unwrap().text().await.unwrap() }),
        "reconvene_slots{lane=\"turn\"} 2",
    );

    let taken = format!("--listen={}", squatter.local_addr().unwrap());
    assert_contains(stack.cli(&["up", &taken]).fails(1), "cannot listen");
    assert_contains(stack.cli(&["up"]).ok(), "  --slots=2 (--forget-settings");

    stack.cli(&["token", "revoke", "tester"]).ok();
    assert_contains(stack.cli(&["list"]).fails(1), "`reconvene up` makes a new one");
    stack.cli(&["up"]).ok();
    stack.cli(&["list"]).ok();
    assert_contains(stack.cli(&["list", "--token", &stack.at.token]).fails(1), "revoked");
}

#[test]
fn the_servers_take_only_their_generated_passwords() {
    let Servers { at, folder, .. } = Servers::shared();
    let with_login = |url: &str, user: &str| {
        let mut url = url::Url::parse(url).unwrap();
        url.set_username(user).and(url.set_password(Some("guest"))).unwrap();
        url.to_string()
    };
    block_on(async {
        assert!(lapin::Connection::connect(&with_login(&at.amqp_url, "guest"), Default::default()).await.is_err());
        assert!(
            tokio_postgres::connect(&with_login(&at.database_url, "reconvene"), tokio_postgres::NoTls).await.is_err()
        );
    });
    assert_eq!(folder.join("state/stack/stack.json").metadata().unwrap().permissions().mode() & 0o077, 0);
}
