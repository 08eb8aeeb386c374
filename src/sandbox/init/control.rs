//! The worker's end of the line to a sandbox's first process.

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, PoisonError};

use rustix::net::{AddressFamily, Shutdown, SocketFlags, SocketType, shutdown, socketpair};
use serde::de::DeserializeOwned;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::orders::{Request, receive, send};

#[derive(Clone)]
pub struct Control(Arc<Line>);

struct Line {
    channel: OwnedFd,
    /// Held from a request to its answer.
    turn: Mutex<()>,
}

impl Control {
    /// With the other end.
    pub(crate) fn new() -> io::Result<(Self, OwnedFd)> {
        let (channel, other) = socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        Ok((Self(Arc::new(Line { channel, turn: Mutex::default() })), other))
    }

    /// On a thread, so that a caller who gives up leaves no answer behind for the next.
    async fn ask<T: DeserializeOwned + Send + 'static>(&self, request: Request) -> io::Result<(T, Option<OwnedFd>)> {
        let line = Arc::clone(&self.0);
        let exchange = move || {
            let _turn = line.turn.lock().unwrap_or_else(PoisonError::into_inner);
            send(&line.channel, &request, None)?;
            receive(&line.channel)
        };
        tokio::task::spawn_blocking(exchange).await?
    }

    async fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let ((), socket) = self.ask(Request::Socket { is_ipv6: address.is_ipv6() }).await?;
        Ok(TcpSocket::from_std_stream(socket.ok_or_else(|| io::Error::other("the sandbox gave no socket"))?.into()))
    }

    /// In the job's network. The worker owns that, so it may take a port below 1024, as the job may not.
    pub(crate) async fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address).await?;
        socket.bind(address)?;
        socket.listen(1_024)
    }

    /// To an address in the job's network.
    pub async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.socket(address).await?.connect(address).await
    }

    /// Where something listens in the job's network.
    pub(crate) async fn listeners(&self) -> io::Result<Vec<SocketAddr>> {
        Ok(self.ask(Request::Listeners).await?.0)
    }

    pub(crate) fn start(&self) -> io::Result<()> {
        send(&self.0.channel, &Request::Start, None)
    }

    /// Ends the sandbox.
    pub(crate) fn hang_up(&self) {
        let _ = shutdown(&self.0.channel, Shutdown::Both);
    }
}
