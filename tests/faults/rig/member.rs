//! A worker with a home and proxies of its own, which can be started again.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use super::Proxy;
use crate::harness::*;

pub struct Member<'a> {
    worker: Mutex<Option<Worker>>,
    pub postgres: Proxy,
    pub rabbitmq: Proxy,
    world: &'a World,
    home: String,
    disk: Disk,
    arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disk {
    Usual,
    /// A tmpfs that only the worker sees, and that goes when it ends.
    Small,
}

impl<'a> Member<'a> {
    pub fn start(world: &'a World, home: &str, disk: Disk, arguments: &[&str]) -> Self {
        let (postgres, rabbitmq) = (Proxy::before(&world.database_url), Proxy::before(&world.amqp_url));
        let arguments = arguments.iter().map(ToString::to_string).collect();
        let member = Self { worker: None.into(), postgres, rabbitmq, world, home: home.into(), disk, arguments };
        member.restart();
        member
    }

    /// Kills the worker, if it still runs, and starts another on its home.
    pub fn restart(&self) {
        drop(self.worker().take());
        let mut command = self.world.worker_command(&self.home);
        // A stalled connection to the broker is given up after two heartbeats.
        command.env("RECONVENE_AMQP_URL", format!("{}?heartbeat=3", self.rabbitmq.url));
        command.env("RECONVENE_DATABASE_URL", &self.postgres.url).args(&self.arguments);
        if self.disk == Disk::Small {
            command = on_a_small_disk(&command);
        }
        let worker = self.world.start(&mut command);
        *self.worker() = Some(worker);
    }

    pub fn worker(&self) -> MutexGuard<'_, Option<Worker>> {
        self.worker.lock().unwrap()
    }

    pub fn pid(&self) -> u32 {
        self.worker().as_ref().unwrap().pid()
    }

    /// None while it is being started, or is ending.
    pub fn url(&self) -> Option<String> {
        Some(self.worker.try_lock().ok()?.as_ref()?.url.clone())
    }

    /// Takes a moment, so that it can be asked in a loop.
    pub fn runs_a_turn(&self) -> bool {
        std::thread::sleep(Duration::from_millis(25));
        let metrics = block_on(async {
            let url = self.url()?;
            let request = reconvene::support::http::client(&url).unwrap().get(format!("{url}/metrics"));
            request.timeout(Duration::from_millis(300)).send().await.ok()?.text().await.ok()
        });
        metrics
            .is_some_and(|all| all.split_once("busy_slots{lane=\"turn\"} ").is_some_and(|(_, n)| !n.starts_with('0')))
    }

    /// As the worker sees it.
    fn home(&self) -> PathBuf {
        format!("/proc/{}/root{}/{}", self.pid(), self.world.folder().display(), self.home).into()
    }

    /// False if there was none.
    pub fn wipe_cache(&self) -> bool {
        let (cache, aside) = (self.home().join("cache"), self.home().join("wiped"));
        let was_there = std::fs::rename(cache, &aside).is_ok();
        until("the cache is deleted", || reconvene::home::remove(&aside).is_ok());
        was_there
    }

    /// The disk stays full until the returned file is dropped.
    pub fn fill_disk(&self) -> std::fs::File {
        assert!(self.disk == Disk::Small);
        let filler = tempfile::tempfile_in(self.home()).unwrap();
        until("the disk is full", || {
            let disk = statvfs(self.home()).unwrap();
            let (end, room) = (filler.metadata().unwrap().len(), disk.f_bavail * disk.f_frsize);
            room == 0 || fallocate(&filler, FallocateFlags::empty(), end, room).is_ok()
        });
        filler
    }
}

fn on_a_small_disk(worker: &Command) -> Command {
    let script = r#"mkdir -p "$RECONVENE_HOME" && mount -t tmpfs -o size=96m tmpfs "$RECONVENE_HOME" && exec "$@""#;
    let mut command = clean_command("unshare", worker.get_current_dir().unwrap());
    command.args(["--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]);
    command.arg(worker.get_program()).args(worker.get_args());
    command.envs(worker.get_envs().filter_map(|(name, value): (&OsStr, _)| Some((name, value?))));
    command
}

/// What `/readyz` says.
pub fn readiness(world: &World, url: &str) -> String {
    text(&world.send(reconvene::support::http::client(url).unwrap().get(format!("{url}/readyz"))).1).trim().to_owned()
}
