//! A background process that outlives the command which started it, and is only ever ended by its own id.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Pid, Signal, kill_process};

use crate::home::write_private;
use crate::support::output::Excerpt;

const START_DEADLINE: Duration = Duration::from_secs(120);
const STOP_DEADLINE: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(25);

pub(super) struct Daemon {
    name: &'static str,
    record: PathBuf,
    log: PathBuf,
}

/// A command that runs `program` in a session of its own, away from the user's terminal and its signals.
pub(super) fn detached(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("setsid");
    command.arg(program);
    command
}

/// As [`detached`], for [`Daemon::start`]. The program runs only once its id is on record, so that a starter who is
/// killed leaves nothing that `down` cannot find.
pub(super) fn held(program: impl AsRef<OsStr>) -> Command {
    let mut command = detached("sh");
    command.args(["-c", r#"read -r go && exec "$0" "$@" </dev/null"#]).arg(program);
    command
}

impl Daemon {
    pub fn new(folder: &Path, name: &'static str) -> Self {
        Self { name, record: folder.join(format!("{name}.pid")), log: folder.join(format!("{name}.log")) }
    }

    /// Ids are given out again, so the process must also have started at the moment that was recorded.
    fn pid(&self) -> Option<Pid> {
        let record = fs::read_to_string(&self.record).ok()?;
        let pid = record.lines().next()?.parse().ok()?;
        Pid::from_raw(pid).filter(|_| identity(pid).is_some_and(|identity| identity == record))
    }

    pub fn is_running(&self) -> bool {
        self.pid().is_some()
    }

    pub fn start(&self, command: &mut Command) -> Result<()> {
        // A pipe or a lock that the caller's shell passed on would stay open for as long as the daemon lives.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        let _ = fs::rename(&self.log, self.log.with_extension("log.old"));
        let log = File::create(&self.log)?;
        command.current_dir(self.log.parent().unwrap_or(&self.log)).stdin(Stdio::piped());
        let child = command.stdout(log.try_clone()?).stderr(log).spawn();
        let mut child = child.with_context(|| format!("cannot start {} with setsid; install util-linux", self.name))?;
        write_private(&self.record, identity(child.id() as i32).unwrap_or_default())?;
        Ok(child.stdin.take().expect("it was piped").write_all(b"\n")?)
    }

    /// The daemon is watched meanwhile, since a probe hangs if a silent stranger has the port.
    pub async fn until_ready(&self, mut probe: impl AsyncFnMut() -> Result<()>) -> Result<()> {
        let mut failure = anyhow!("it does not answer");
        let is_ready = async {
            while let Err(error) = probe().await {
                failure = error;
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        let has_ended = async {
            while self.is_running() {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        let (name, log) = (self.name, self.log.display());
        let ready = tokio::select! {
            ready = tokio::time::timeout(START_DEADLINE, is_ready) => ready,
            () = has_ended => bail!("{name} did not start. The end of {log}:\n{}", self.last_words()),
        };
        ready.map_err(|_| failure.context(format!("{name} is not ready after 2 minutes; see {log}")))
    }

    fn last_words(&self) -> String {
        let mut end = Excerpt::new(0, 2_000);
        end.push(&fs::read(&self.log).unwrap_or_default());
        end.text().to_string()
    }

    /// The signal is sent again `every` so often: Erlang drops one that comes while it boots.
    pub async fn stop(&self, signal: Signal, every: Duration) -> Result<()> {
        for signal in [signal, Signal::KILL] {
            let (asked, mut next) = (Instant::now(), Duration::ZERO);
            while let Some(pid) = self.pid().filter(|_| asked.elapsed() < every + STOP_DEADLINE) {
                if asked.elapsed() >= next {
                    let _ = kill_process(pid, signal);
                    next += every;
                }
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
        if self.is_running() {
            bail!("{} does not end; its id is in {}", self.name, self.record.display());
        }
        Ok(crate::home::remove(&self.record)?)
    }
}

/// The id, the boot and the start time of a live process.
fn identity(pid: i32) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    let (state, started) = (fields.next()?, fields.nth(18)?);
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    (state != "Z").then(|| format!("{pid}\n{} {started}\n", boot.trim()))
}
