//! A sandbox's first process: it lends the worker sockets in the job's network, starts the job's program, and holds
//! the job to its limits. The kernel ends all that is in the sandbox when this process ends.

pub(super) mod control;
mod disk;
mod meter;
pub(super) mod orders;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::SocketAddr;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, exit};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use procfs::net::TcpState;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::{
    DumpableBehavior, Resource, Rlimit, WaitOptions, getpid, getrlimit, set_dumpable_behavior, setrlimit, wait,
};

use self::meter::Meter;
use self::orders::{BREACH, CONTROL, MARK, ORDERS, Orders, PROGRAM, Request, receive, send};
use super::limits::Limit;

/// Starts what the sandbox itself prints, as it starts what bubblewrap does.
pub const COMPLAINT: &str = "bwrap: ";

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// The first thing that either program does. It returns unless this process is a sandbox's first.
pub fn take_over_if_first() {
    if getpid().is_init() && std::env::args_os().nth(1).is_some_and(|word| word == MARK) {
        or_exit(run());
    }
}

fn or_exit<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("{COMPLAINT}{error:#}");
        exit(1)
    })
}

fn run() -> Result<!> {
    // SAFETY: the worker opened these four for this process, and nothing else here uses them.
    #[expect(unsafe_code)]
    let [program, orders, control, breach] =
        [PROGRAM, ORDERS, CONTROL, BREACH].map(|it| unsafe { OwnedFd::from_raw_fd(it) });
    drop(program);
    // With any that the worker was itself started with.
    close_fds::set_fds_cloexec(PROGRAM, &[]);
    let mut text = String::new();
    File::from(orders).read_to_string(&mut text)?;
    let orders: Orders = serde_json::from_str(&text)?;

    // If the machine runs out of memory all the same, the kernel picks a job and not a server.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let meter = Mutex::new(Meter::new(&orders)?);
    // The job has the same user, and could otherwise take this process's descriptors, or open its program.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    write_files(&orders);
    serve(&control).context("the worker did not set up the sandbox's network")?;

    let enforce = |has_ended| {
        // Whoever finds a breach keeps the lock to the end, so that the job's own exit is not reported instead.
        let mut meter = meter.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(limit) = or_exit(meter.look(has_ended).context("cannot measure the job")) {
            end_for(limit, &meter, &breach)
        }
    };
    let program = start(&orders)?;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _ = serve(&control);
            exit(1)
        });
        scope.spawn(|| {
            loop {
                std::thread::sleep(BETWEEN_LOOKS);
                enforce(false);
            }
        });
        let status = or_exit(reap_until(program));
        enforce(true);
        exit(status)
    })
}

/// A tool says for itself if it lacks one.
fn write_files(orders: &Orders) {
    for (path, contents) in &orders.files {
        let _ = path.parent().map(fs::create_dir_all);
        let _ = File::create_new(path).and_then(|mut file| file.write_all(contents.as_bytes()));
    }
}

/// Answers requests until the job is to start.
fn serve(control: &OwnedFd) -> Result<()> {
    loop {
        match receive(control)?.0 {
            Request::Start => return Ok(()),
            Request::Socket { is_ipv6 } => {
                let family = if is_ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
                let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
                send(control, &(), socket_with(family, SocketType::STREAM, flags, None).ok())?;
            }
            Request::Listeners => send(control, &listeners(), None)?,
        }
    }
}

fn listeners() -> Vec<SocketAddr> {
    let sockets = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
    sockets.filter(|socket| socket.state == TcpState::Listen).map(|socket| socket.local_address).take(100).collect()
}

/// Returns the program's process id.
fn start(orders: &Orders) -> Result<u32> {
    setrlimit(Resource::Nofile, Rlimit { current: orders.open_files, ..getrlimit(Resource::Nofile) })?;
    // A little more than the limit, so that a look finds the job past it. The kernel does not hold root to this.
    let most = (u64::from(orders.limits.processes) + 64).min(getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX));
    setrlimit(Resource::Nproc, Rlimit { current: Some(most), maximum: Some(most) })?;
    let mut command = Command::new("/bin/sh");
    match orders.words.split_first() {
        Some((program, arguments)) if program == "sh" => command.arg0(program).args(arguments),
        // The shell goes by bubblewrap's name, so that a missing program is reported as the sandbox's failure to start it.
        _ => command.args(["-c", r#"exec "$@""#, "bwrap"]).args(&orders.words),
    };
    Ok(command.envs(&orders.env).spawn()?.id())
}

/// Returns the program's status, as a shell shows it. Orphans become this process's children, and are reaped too.
fn reap_until(program: u32) -> Result<i32> {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((id, status))) if id.as_raw_pid() as u32 == program => {
                return Ok(status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0)));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn end_for(limit: Limit, meter: &Meter, breach: &OwnedFd) -> ! {
    // SAFETY: it takes no pointer. -1 is every other process in this sandbox, and none outside.
    #[expect(unsafe_code)]
    unsafe {
        libc::kill(-1, libc::SIGKILL)
    };
    let _ = rustix::io::write(breach, &serde_json::to_vec(&limit).unwrap_or_default());
    if let Limit::FreeDisk(_) = limit {
        meter.give_disk_back();
    }
    exit(137)
}
