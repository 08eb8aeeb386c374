//! A `reconvene-worker` process.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

pub struct Worker {
    /// Where it listens.
    pub url: String,
    process: Child,
    log: PathBuf,
}

impl Worker {
    /// Returns once it is serving.
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let process = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut worker = Self { url: String::new(), process, log };
        worker.url = eventually("the worker is ready", || {
            assert!(worker.process.try_wait().unwrap().is_none(), "the worker ended:\n{}", worker.log());
            let log = Some(worker.log()).filter(|log| log.contains("the worker is ready"))?;
            Some(log.split_once("listening on ")?.1.split(['\n', '"']).next()?.to_owned())
        });
        worker
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    /// Its exit status, once it has ended by itself.
    pub fn ended(&mut self) -> Option<i32> {
        eventually("the worker ends", || self.process.try_wait().unwrap()).code()
    }
}

/// As `kill -9`.
impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        let log = self.log();
        if std::thread::panicking() {
            eprintln!("--- {} ---\n{}", self.log.display(), reconvene::support::text::Text::from(log).shortened(6_000));
        } else {
            assert!(!log.contains("panicked"), "the worker panicked:\n{log}");
        }
    }
}
