//! Servers that a test may kill.

use std::fs;
use std::net::TcpStream;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use reconvene::home::Home;
use reconvene::stack::{RabbitMq, RabbitNode, Stack};
use rustix::process::Signal;

use super::signal;
use crate::harness::*;

/// One stack serves all such tests, one at a time.
pub struct OwnServers {
    pub servers: &'static Servers,
    _turn: MutexGuard<'static, ()>,
}

#[derive(Clone, Copy)]
pub enum Server {
    Postgres,
    RabbitMq,
}

impl OwnServers {
    pub fn take() -> Self {
        static SERVERS: LazyLock<Servers> = LazyLock::new(|| Servers::start(&["--no-worker"]));
        static TURN: Mutex<()> = Mutex::new(());
        let own = Self { _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner), servers: &SERVERS };
        own.servers.revive();
        own
    }
}

impl Servers {
    /// As `kill -9` of all its processes.
    pub fn kill(&self, server: Server) {
        let (name, url) = match server {
            Server::Postgres => ("postgres", &self.at.database_url),
            Server::RabbitMq => ("rabbitmq", &self.at.amqp_url),
        };
        if let Server::RabbitMq = server {
            // It saves its list of quorum queues late, and a queue that is missing from it comes back dead: see the docs.
            self.rabbitmqctl(&[
                "eval",
                "spawn(fun F() -> [dets:sync(T) || T <- dets:all()], timer:sleep(10), F() end).",
            ]);
        }
        let record = fs::read_to_string(self.folder.join(format!("state/stack/{name}.pid"))).unwrap();
        let pid: u32 = record.lines().next().unwrap().parse().unwrap();
        // Stopped first, it reaps no child, so their ids stay theirs.
        signal(pid, Signal::STOP);
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        children.split_whitespace().for_each(|child| signal(child.parse().unwrap(), Signal::KILL));
        signal(pid, Signal::KILL);
        let port = url::Url::parse(url).unwrap().port().unwrap();
        until("the server is gone", || {
            !fs::exists(format!("/proc/{pid}")).unwrap() && TcpStream::connect(("127.0.0.1", port)).is_err()
        });
    }

    /// Starts whichever server is down.
    pub fn revive(&self) {
        let now = self.cli(&["up", "--no-worker", "--json"]).json();
        assert_eq!([&now["database_url"], &now["amqp_url"]], [&self.at.database_url, &self.at.amqp_url]);
    }

    /// The broker that was killed starts with no data at all, and the world gets an empty virtual host.
    pub fn revive_empty(&self, world: &World) {
        reconvene::home::remove(&self.rabbit_node().folder.join("data")).unwrap();
        self.revive();
        self.console(reqwest::Method::PUT, &format!("vhosts/{}", world.name), json!({}));
    }

    pub fn rabbit_node(&self) -> RabbitNode {
        Stack::find(&Home::new(Some(self.folder.join("state"))).unwrap()).unwrap().unwrap().rabbit_node()
    }

    pub fn rabbitmqctl(&self, arguments: &[&str]) -> String {
        Finished::of(RabbitMq::locate().unwrap().control(&self.rabbit_node()).args(arguments)).ok()
    }

    pub fn memory_alarm(&self) -> Alarm<'_> {
        self.rabbitmqctl(&["set_vm_memory_high_watermark", "0.000001"]);
        Alarm(self)
    }
}

/// It lasts until it is dropped.
pub struct Alarm<'a>(&'a Servers);

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        self.0.rabbitmqctl(&["set_vm_memory_high_watermark", "0.4"]);
    }
}
