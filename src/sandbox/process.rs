//! A child process with deadlines, whose output is read as it comes and which leaves nothing behind.

use std::io::PipeReader;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::limits::Limit;
use super::network::{Network, Policy, Traffic};

/// How often a watcher wakes, and the gap between two wakings that shows that the machine stood still.
const PULSE: Duration = Duration::from_millis(500);
const LONGEST_GAP: Duration = Duration::from_secs(2);

/// They count only the time in which the machine ran.
#[derive(Clone, Copy, Debug)]
pub struct Deadlines {
    pub total: Duration,
    /// The longest silence.
    pub idle: Duration,
}

impl Deadlines {
    /// For a program that may be silent for as long as it may run.
    pub fn within(total: Duration) -> Self {
        Self { total, idle: total }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// A signal counts as a shell shows it: 128 and its number.
    Status(i32),
    TimedOut,
    FellSilent,
    Stopped,
    MetLimit(Limit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

pub struct Process {
    child: Child,
    /// Forgotten once it has been killed, since its number may then be given out again.
    group: Option<Pid>,
    confined: Option<Confined>,
    pipes: [Option<Receiver>; 2],
    buffers: [Vec<u8>; 2],
}

/// What the worker holds of a sandbox.
pub(super) struct Confined {
    network: Network,
    breach: PipeReader,
    _serving: AbortOnDropHandle<()>,
}

impl Confined {
    pub fn start(network: Network, policy: Policy, traffic: Traffic, breach: PipeReader) -> Result<Self> {
        rustix::io::ioctl_fionbio(&breach, true)?;
        let served = network.clone();
        let serve = async move {
            let control = served.control.clone();
            let Err(error) = served.serve(policy, traffic).await;
            tracing::warn!("a sandbox has no network: {error:#}");
            control.hang_up();
        };
        Ok(Self { network, breach, _serving: AbortOnDropHandle::new(tokio::spawn(serve.in_current_span())) })
    }

    /// Once the sandbox has ended.
    fn limit_met(&self) -> Option<Limit> {
        let mut bytes = [0; 128];
        let length = rustix::io::read(&self.breach, &mut bytes).ok()?;
        serde_json::from_slice(&bytes[..length]).ok()
    }
}

impl Process {
    pub fn spawn(mut command: Command, one_stream: bool) -> Result<Self> {
        let (out, out_writer) = std::io::pipe()?;
        let (err, err_writer) = std::io::pipe()?;
        let err_writer = if one_stream { out_writer.try_clone()? } else { err_writer };
        let child = command.stdin(Stdio::piped()).stdout(out_writer).stderr(err_writer).process_group(0).spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id as i32));
        let [out, err] = [out, err].map(|pipe| Receiver::from_owned_fd(OwnedFd::from(pipe)));
        Ok(Self {
            child,
            group,
            confined: None,
            pipes: [Some(out?), (!one_stream).then_some(err?)],
            buffers: [vec![0; 64 << 10], vec![0; 8 << 10]],
        })
    }

    pub(super) fn within(mut self, sandbox: Confined) -> Self {
        self.confined = Some(sandbox);
        self
    }

    /// None if it is not confined, and so shares the worker's.
    pub fn network(&self) -> Option<Network> {
        self.confined.as_ref().map(|confined| confined.network.clone())
    }

    pub fn stdin(&mut self) -> Result<ChildStdin> {
        self.child.stdin.take().context("standard input is taken")
    }

    /// Feeds `input` and closes it, while reading, so that a program which prints before it reads cannot deadlock.
    pub async fn run(
        mut self,
        input: &[u8],
        deadlines: Deadlines,
        stop: &CancellationToken,
        sink: impl FnMut(Stream, &[u8]),
    ) -> Result<Exit> {
        let mut stdin = self.stdin()?;
        let feed = async move {
            let _ = stdin.write_all(input).await;
            drop(stdin);
            std::future::pending().await
        };
        tokio::select! { exit = self.watch(deadlines, stop.cancelled(), sink) => exit, never = feed => never }
    }

    /// Hands the output to `sink` until the program exits, a deadline passes or `stop` resolves. Then it is all over.
    pub async fn watch(
        mut self,
        deadlines: Deadlines,
        stop: impl Future<Output = ()>,
        mut sink: impl FnMut(Stream, &[u8]),
    ) -> Result<Exit> {
        let (mut end, mut heard, mut awake) = (Instant::now() + deadlines.total, Instant::now(), Instant::now());
        let mut stop = std::pin::pin!(stop);
        let exit = loop {
            // A virtual machine's clock goes on while it is paused. That time was not the program's to use.
            let (now, gap) = (Instant::now(), awake.elapsed());
            if gap > LONGEST_GAP {
                (end, heard) = (end + gap, now.min(heard + gap));
            }
            awake = now;
            if now >= end.min(heard + deadlines.idle) {
                break if now >= end { Exit::TimedOut } else { Exit::FellSilent };
            }
            tokio::select! {
                status = self.child.wait() => {
                    let status = status?;
                    break Exit::Status(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)));
                }
                true = read_some(&mut self.pipes, &mut self.buffers, &mut sink) => heard = Instant::now(),
                () = sleep_until(end.min(heard + deadlines.idle).min(now + PULSE)) => {}
                () = &mut stop => break Exit::Stopped,
            }
        };
        self.kill();
        self.child.wait().await?;
        // Unconfined, a process that left the group can hold the pipes open for ever.
        let rest = async { while read_some(&mut self.pipes, &mut self.buffers, &mut sink).await {} };
        let _ = timeout(Duration::from_millis(500), rest).await;
        Ok(self.confined.as_ref().and_then(Confined::limit_met).map_or(exit, Exit::MetLimit))
    }

    /// Confined, this ends bubblewrap, and with it the whole process namespace.
    fn kill(&mut self) {
        if let Some(confined) = &self.confined {
            confined.network.control.hang_up();
        }
        if let Some(group) = self.group.take() {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// False once both pipes are closed.
async fn read_some(
    pipes: &mut [Option<Receiver>; 2],
    buffers: &mut [Vec<u8>; 2],
    sink: &mut impl FnMut(Stream, &[u8]),
) -> bool {
    let read =
        async |pipe: &mut Option<Receiver>, buffer: &mut Vec<u8>| Some(pipe.as_mut()?.read(buffer).await.unwrap_or(0));
    loop {
        let ([out, err], [out_buffer, err_buffer]) = (&mut *pipes, &mut *buffers);
        let (index, stream, length) = tokio::select! {
            Some(length) = read(out, out_buffer) => (0, Stream::Out, length),
            Some(length) = read(err, err_buffer) => (1, Stream::Err, length),
            else => return false,
        };
        if length > 0 {
            sink(stream, &buffers[index][..length]);
            return true;
        }
        pipes[index] = None;
    }
}
