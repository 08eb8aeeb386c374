//! TLS to both servers.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const CERTIFICATES: &str = "
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2'
$new -subj /CN=authority -keyout authority.key -out authority.pem
$new -subj /CN=stranger -keyout stranger.key -out stranger.pem
$new -subj /CN=localhost -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
  -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";

#[test]
fn a_worker_speaks_tls_to_both_servers_and_checks_their_certificates() {
    let servers = Servers::start(&["--no-worker"]);
    let (folder, port) = (&servers.folder, TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    Finished::of(clean_command("sh", folder).args(["-ec", CERTIFICATES])).ok();
    std::fs::set_permissions(folder.join("server.key"), PermissionsExt::from_mode(0o600)).unwrap();
    let (at, stack) = (folder.display(), folder.join("state/stack"));
    let postgres = format!("ssl = on\nssl_cert_file = '{at}/server.pem'\nssl_key_file = '{at}/server.key'\n");
    std::fs::write(stack.join("postgres/postgresql.auto.conf"), postgres).unwrap();
    let rabbitmq = format!(
        "listeners.ssl.1 = 127.0.0.1:{port}\nssl_options.cacertfile = {at}/authority.pem\n\
         ssl_options.certfile = {at}/server.pem\nssl_options.keyfile = {at}/server.key\n"
    );
    std::fs::create_dir(stack.join("rabbitmq/conf.d")).unwrap();
    std::fs::write(stack.join("rabbitmq/conf.d/tls.conf"), rabbitmq).unwrap();
    servers.cli(&["down"]).ok();
    servers.cli(&["up", "--no-worker"]).ok();

    let mut world = World::without_worker();
    let (plain_database, login) = (&servers.at.database_url, servers.at.amqp_url.split_once('@').unwrap().0);
    let database = |host: &str| format!("{}?sslmode=verify-full", plain_database.replace("127.0.0.1", host));
    let broker = |host: &str| format!("{}@{host}:{port}", login.replace("amqp:", "amqps:"));
    let worker = |database: &str, broker: &str, trusted: &str| {
        let mut command = world.worker_command("home");
        command.env("RECONVENE_DATABASE_URL", database).env("RECONVENE_AMQP_URL", broker);
        command.env("SSL_CERT_FILE", folder.join(trusted));
        command
    };
    let refused = [
        (database("localhost"), servers.at.amqp_url.clone(), "stranger.pem", "UnknownIssuer"),
        (plain_database.clone(), broker("localhost"), "stranger.pem", "UnknownIssuer"),
        (database("127.0.0.1"), servers.at.amqp_url.clone(), "authority.pem", "not valid for name"),
        (plain_database.clone(), broker("127.0.0.1"), "authority.pem", "not valid for name"),
    ];
    for (database, broker, trusted, cause) in refused {
        assert_contains(Finished::of(&mut worker(&database, &broker, trusted)).fails(1), cause);
    }

    world.worker = Some(world.start(&mut worker(&database("localhost"), &broker("localhost"), "authority.pem")));
    world.token = text(&servers.cli(&["token", "create", "tls", "--scope=review", "--json"]).json()["token"]);
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    run.card("gates_passed");
    run.deliver();
}
