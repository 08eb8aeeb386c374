//! Three RabbitMQ nodes, of which the one that all workers use is killed.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};

use reconvene::home::{private_dir, write_private};
use reconvene::stack::{RabbitMq, RabbitNode};
use reconvene::store::new_secret;

use super::rig::*;
use crate::harness::*;

/// Dropping it is `kill -9`.
struct Node {
    url: String,
    server: Child,
    /// Kills the server when its standard input closes, which it does however the suite ends.
    watcher: Child,
}

impl Node {
    fn start(node: &RabbitNode, peers: &[RabbitNode], cookie: &str) -> Self {
        let peer = |(n, peer): (usize, &RabbitNode)| {
            format!("cluster_formation.classic_config.nodes.{n} = {}@localhost\n", peer.name)
        };
        let peers: String = (1..).zip(peers).map(peer).collect();
        let settings = format!(
            "cluster_formation.peer_discovery_backend = classic_config\ncluster_formation.discovery_retry_limit = 2\n{peers}"
        );
        fs::write(private_dir(node.folder.join("conf.d")).unwrap().join("cluster.conf"), settings).unwrap();
        write_private(&node.folder.join(".erlang.cookie"), cookie).unwrap();
        let log = File::create(node.folder.join("output")).unwrap();
        let mut server = RabbitMq::locate().unwrap().server(node).unwrap();
        server.current_dir(&node.folder).stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        let (server, mut watcher) = (server.spawn().unwrap(), clean_command("sh", &node.folder));
        watcher.args(["-c", &format!("cat; kill -9 {}", server.id())]).stdin(Stdio::piped()).process_group(0);
        let url = format!("amqp://reconvene:{}@127.0.0.1:{}/%2f", node.password, node.amqp);
        Self { url, server, watcher: watcher.spawn().unwrap() }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = (self.watcher.wait(), self.server.wait());
    }
}

fn cluster(folder: &Path) -> [Node; 3] {
    let (password, cookie, epmd) = (new_secret(), new_secret(), Servers::shared().rabbit_node().epmd);
    // Below the ports that the system gives out, and those that a private stack takes.
    let mut free = (fastrand::u16(10_000..19_000)..).filter(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
    let settings = ["first", "second", "third"].map(|name| RabbitNode {
        name: name.into(),
        folder: folder.join(name),
        password: password.clone(),
        amqp: free.next().unwrap(),
        console: None,
        distribution: free.next().unwrap(),
        epmd,
    });
    // One at a time: nodes that start together can each form a cluster of their own.
    let nodes = settings.each_ref().map(|node| {
        let node = Node::start(node, &settings, &cookie);
        until("the node serves", || block_on(lapin::Connection::connect(&node.url, Default::default())).is_ok());
        node
    });
    Finished::of(RabbitMq::locate().unwrap().control(&settings[0]).args(["await_online_nodes", "3"])).ok();
    nodes
}

#[test]
fn losing_a_node_of_a_cluster_loses_nothing_and_workers_move_to_another() {
    let (mut world, folder) = (World::without_worker(), tempfile::tempdir().unwrap());
    let [first, second, third] = cluster(folder.path());
    // Each connection starts with the first address, so every queue is made on that node.
    world.amqp_url = [&*first.url, &second.url, &third.url].join(",");
    let workers = ["a", "b"].map(|home| world.start_worker(home, &["--lease=3s"]));
    let (origin, audit, broker) = (Origin::new(&world, 4), Audit::new(&third.url), Broker::connect(&third.url));
    let urls = || workers.iter().map(|worker| worker.url.clone()).collect();
    let mut client = Client::new(&world, &origin, Door::Http, urls);
    let mut random = fastrand::Rng::with_seed(size("SEED", 1) as u64);
    let mut place = |client: &mut Client| {
        let order = |_| Order { is_revised: true, is_resumable: true, ..Order::random(&origin, &mut random) };
        (0..size("RUNS", 8) / 2).map(order).for_each(|order| client.place(order));
    };
    broker.publish("run", "bad before");
    until("it is parked", || broker.depth("reconvene.rejected") == 1);
    place(&mut client);
    client.step();
    assert!(client.open_runs() > 0);

    drop(first);
    place(&mut client);
    client.finish();
    check(&client, &audit);
    let broker = Broker::connect(&second.url);
    broker.publish("nowhere", "bad after");
    let parked = [(); 2].map(|()| text(&broker.next("reconvene.rejected")["body"]));
    assert_eq!(parked, ["bad before", "bad after"]);
    let late = world.start_worker("late", &[]);
    for worker in workers.iter().chain([&late]) {
        until("the worker is ready", || readiness(&world, &worker.url) == "ready");
    }
}
