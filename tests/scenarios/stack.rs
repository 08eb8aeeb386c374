//! The private stack.

use std::os::unix::fs::PermissionsExt;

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

    let _squatter = std::net::TcpListener::bind(("127.0.0.1", port(&stack.at.database_url))).unwrap();
    stack.cli(&["approve", &text(&run["id"]), "--yes"]).ok();
    assert_eq!(stack.cli(&["wait", &text(&run["id"]), "--json"]).json()["status"], "completed");
    let again = stack.cli(&["up", "--json"]).json();
    assert_eq!([&again["token"], &again["api_url"]], [&stack.at.token, &stack.at.api_url]);
    let metrics = reconvene::http::client(&stack.at.api_url).unwrap().get(format!("{}/metrics", stack.at.api_url));
    assert_contains(
        block_on(async { metrics.send().await.unwrap().text().await.unwrap() }),
        "reconvene_slots{lane=\"turn\"} 2",
    );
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
