//! What passes between a worker and a sandbox's first process.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::path::PathBuf;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sandbox::limits::Limits;

/// The first argument, by which either program knows that it is a sandbox's first process.
pub const MARK: &str = "--as-sandbox-init";

/// The worker's own program. As a descriptor it needs no mount, and is the same version after an upgrade on disk.
pub const PROGRAM: RawFd = 3;
/// A file that holds the [`Orders`].
pub const ORDERS: RawFd = 4;
/// Carries [`Request`]s. Its closing ends the sandbox, however the worker let go of it: `--die-with-parent` takes hold
/// only once the sandbox is set up.
pub const CONTROL: RawFd = 5;
/// A pipe for the limit that the job met.
pub const BREACH: RawFd = 6;

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub words: Vec<String>,
    /// For the job's program alone.
    pub env: BTreeMap<String, String>,
    /// To write, where nothing is mounted in their place.
    pub files: Vec<(PathBuf, String)>,
    pub limits: Limits,
    /// The worker's limit on descriptors, before it raised that for its proxy.
    pub open_files: Option<u64>,
    /// Folders whose contents may be deleted if the job fills the disk through them.
    pub own_folders: Vec<PathBuf>,
    /// The same, but other jobs write there too.
    pub caches: Vec<PathBuf>,
    /// The other writable folders on a disk.
    pub operators_folders: Vec<PathBuf>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Request {
    /// For a new TCP socket. It stays in the job's network, whoever holds it.
    Socket { is_ipv6: bool },
    /// For the addresses on which something listens.
    Listeners,
    /// The network is ready.
    Start,
}

pub fn send(channel: &OwnedFd, message: &impl Serialize, with: Option<OwnedFd>) -> io::Result<()> {
    let descriptors: Vec<_> = with.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    }
    let bytes = serde_json::to_vec(message)?;
    retry_on_intr(|| sendmsg(channel, &[IoSlice::new(&bytes)], &mut attached, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// Fails once the other end is closed.
pub fn receive<T: DeserializeOwned>(channel: &OwnedFd) -> io::Result<(T, Option<OwnedFd>)> {
    let (mut bytes, mut space) = ([0; 8 << 10], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let received =
        retry_on_intr(|| recvmsg(channel, &mut [IoSliceMut::new(&mut bytes)], &mut attached, RecvFlags::CMSG_CLOEXEC))?;
    let descriptor = attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    Ok((serde_json::from_slice(&bytes[..received.bytes])?, descriptor))
}
