//! Each job has a loopback of its own.

use super::internet::Internet;
use super::*;

#[test]
fn jobs_that_listen_on_one_port_at_the_same_time_each_reach_their_own_server() {
    let world = World::new();
    let serve = |name: &str, others: &str| {
        format!(
            r#"mkdir /tmp/site; echo {name} > /tmp/site/who; python3 -m http.server -b 127.0.0.1 -d /tmp/site 3000 &
            until curl -fs localhost:3000/who > "$SHARED/{name}"; do sleep 0.02; done
            for other in {others}; do until [ -s "$SHARED/$other" ]; do sleep 0.02; done; done
            test "$(curl -fs localhost:3000/who) $(curl -fs --noproxy '' localhost:3000/who)" = "{name} {name}""#
        )
    };
    let gate =
        |name| tests(&format!("set -e\n{}", serve(name, "first second"))).replace("\"tests\"", &format!("\"{name}\""));
    let author = strict(&(serve("$RECONVENE_SUBTASK", "a b") + "\ntouch $RECONVENE_SUBTASK"));
    passes_at_once(&world.submit(&[&subtasks("a b"), &author, &gate("first"), &gate("second")]));
    assert_eq!(["a", "b", "first", "second"].map(|name| world.told(name)).concat(), "a\nb\nfirst\nsecond\n");
}

#[test]
fn a_service_on_the_workers_loopback_is_reached_only_if_the_operator_names_its_port() {
    let (mut world, internet, service) = (World::without_worker(), Internet::new(), Internet::new());
    let port = service.port;
    internet.start_worker(&mut world, |worker| worker.arg("--allow-host=*"));
    let names = "localhost 127.0.0.1 127.1 2130706433 0.0.0.0 [::1] [::ffff:127.0.0.1] a.localhost intranet.test";
    let tries = format!(
        r#"set -f; for host in {names}; do for way in "--noproxy *" --noproxy= "--noproxy= -p"; do
            if [ "$way" = "--noproxy *" ]; then set -- $way; else set -- --noproxy '' ${{way#--noproxy=}}; fi
            if curl -gfs "$@" http://$host:{port}/; then exit 1; fi
        done; done"#
    );
    let run = world.submit(&[&one_turn(&tries), &format!("[network]\nhosts = ['localhost:{port}', 'intranet.test']")]);
    passes_at_once(&run);
    assert_eq!((service.heard(), blocked_hosts(&run)), (String::new(), json!([format!("intranet.test:{port}")])));

    internet.start_worker(&mut world, |worker| worker.arg(format!("--allow-host=localhost:{port}")));
    let any_protocol = format!(
        r#"python3 -c 'import socket; s = socket.create_connection(("localhost", {port})); s.send(b"HELLO /you\n\n"); assert s.recv(9)'
        if curl -fs localhost:{}; then exit 1; fi"#,
        internet.port
    );
    passes_at_once(&world.submit(&[&one_turn(&any_protocol)]));
    assert_eq!(service.heard(), "HELLO /you\n");

    internet.start_worker(&mut world, |worker| worker.arg(format!("--allow-host=127.0.0.2:{port}")));
    passes_at_once(
        &world.submit(&[&one_turn(&format!(
            "if curl -fs 127.0.0.1:{port} || curl -fs 127.0.0.2:{port}; then exit 1; fi"
        ))]),
    );
}

#[test]
fn a_job_cannot_reach_into_the_sandboxs_first_process() {
    let world = World::new();
    let tries = r#"if head -c1 /proc/1/exe || readlink /proc/1/fd/5 || cat /proc/1/environ; then exit 1; fi
        kill -KILL 1; kill -STOP 1; test "$(ls /proc/self/fd | xargs)" = "0 1 2 3""#;
    passes_at_once(&world.submit(&[&one_turn(tries)]));
}
