//! A job's network: a loopback of its own, on which the worker listens as its proxy and for each forwarded port.

mod destination;
mod policy;
mod proxy;
pub mod relay;
mod route;
mod traffic;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

pub use self::destination::{Destination, is_loopback, is_public};
pub use self::policy::Hosts;
pub(super) use self::policy::Policy;
use self::proxy::Proxy;
use self::route::LOOPBACK;
pub use self::traffic::{Traffic, Tried};
use super::init::control::Control;

/// Below 1024, so that it takes no port that a job could have used.
pub const PROXY: SocketAddr = SocketAddr::new(LOOPBACK[0], 808);

/// A way into a job's network, from the worker.
#[derive(Clone)]
pub struct Network {
    pub(super) control: Control,
    forwarded: BTreeSet<u16>,
}

impl Network {
    pub(super) fn new(control: Control, policy: &Policy) -> Self {
        Self { control, forwarded: policy.forwarded_ports() }
    }

    /// Lets the job start, and serves it until this future is dropped.
    pub(super) async fn serve(self, policy: Policy, traffic: Traffic) -> Result<!> {
        let (job, mut forwards) = (self.control, JoinSet::new());
        let listener = job.listen(PROXY).await.context("cannot listen as the job's proxy")?;
        for port in self.forwarded {
            let addresses = LOOPBACK.map(|address| SocketAddr::new(address, port));
            let first = job.listen(addresses[0]).await.with_context(|| format!("cannot forward the port {port}"))?;
            // The machine may have no IPv6.
            for listener in [first].into_iter().chain(job.listen(addresses[1]).await) {
                let traffic = traffic.clone();
                forwards.spawn(relay::serve(listener, move |near| {
                    traffic.note_success();
                    async move { relay::join(near, TcpStream::connect(&addresses[..]).await?).await }
                }));
            }
        }
        job.start()?;
        let proxy = Arc::new(Proxy { policy, job, traffic });
        relay::serve(listener, |stream| Arc::clone(&proxy).serve(stream)).await
    }

    /// The addresses on which the job's own programs listen.
    pub async fn servers(&self) -> std::io::Result<Vec<SocketAddr>> {
        let mut addresses = self.control.listeners().await?;
        addresses.retain(|address| address.port() != PROXY.port() && !self.forwarded.contains(&address.port()));
        Ok(addresses)
    }

    pub async fn connect(&self, address: SocketAddr) -> std::io::Result<TcpStream> {
        self.control.connect(address).await
    }
}
