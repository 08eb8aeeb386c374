//! A preview is found wherever it listens, or fails with the cure, and can be stopped.

use super::*;

fn card<'a>(world: &'a World, command: &str, more: &str) -> Run<'a> {
    let run = world.submit(&[&one_turn("echo hello > page"), &format!("[preview]\ncommand = '''{command}'''\n{more}")]);
    run.card("gates_passed");
    run
}

fn page(world: &World, url: &str) -> Finished {
    Finished::of(clean_command("curl", world.folder()).args(["-fsS", &format!("{}page", url.trim())]))
}

#[test]
fn a_preview_on_another_port_is_found_past_a_server_that_is_not_http_and_can_be_stopped() {
    let world = World::new();
    let database = r#"python3 -c 'import socket
server = socket.create_server(("127.0.0.1", 2000)); open("/tmp/up", "w")
while True: server.accept()[0].send(b"no web here")' &
        until [ -e /tmp/up ]; do sleep 0.02; done"#;
    let run = card(&world, &format!("{database}; exec python3 -m http.server 5173"), "");
    let url = run.cli("preview", &[]).ok();
    assert_eq!((page(&world, &url).ok(), run.cli("preview", &[]).ok()), ("hello\n".into(), url.clone()));
    run.cli("preview", &["--stop"]).ok();
    assert_eq!(run.status()["review"]["preview_url"], Value::Null);
    until("it is no longer served", || page(&world, &url).status != Some(0));
    assert_eq!(page(&world, &run.cli("preview", &[]).ok()).ok(), "hello\n");
}

#[test]
fn a_preview_that_never_listens_fails_with_the_cure() {
    let world = World::new();
    let said = card(&world, "sleep 100", "timeout = '300ms'").cli("preview", &[]).fails(1);
    assert_contains(said, "served nothing within 300ms; have it listen on $PORT");
}
