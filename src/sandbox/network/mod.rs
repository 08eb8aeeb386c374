//! A job's network: a loopback of its own, on which the worker listens as its proxy and for each forwarded port.

mod destination;
mod policy;
mod proxy;
pub mod relay;
mod route;
mod traffic;

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

pub use self::destination::{Destination, is_loopback, is_public};
pub use self::policy::Hosts;
pub(super) use self::policy::Policy;
use self::proxy::Proxy;
pub use self::traffic::{Traffic, Tried};
use super::init::control::Control;

/// Below 1024, so that it takes no port that a job could have used.
pub const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 808);

/// A way into a job's network, from the worker.
#[derive(Clone)]
pub struct Network {
    pub(super) control: Control,
    forwarded: BTreeSet<Vec<SocketAddr>>,
}

impl Network {
    pub(super) fn new(control: Control, policy: &Policy) -> Self {
        Self { control, forwarded: policy.forwarded() }
    }

    /// Lets the job start, and serves it until this future is dropped.
    pub(super) async fn serve(self, policy: Policy, traffic: Traffic) -> Result<!> {
        let (job, mut forwards) = (self.control, JoinSet::new());
        let listener = job.listen(PROXY).await.context("cannot listen as the job's proxy")?;
        for addresses in self.forwarded {
            for &address in &addresses {
                let listener = match job.listen(address).await {
                    // The machine may have no IPv6.
                    Err(_) if address.is_ipv6() => continue,
                    listener => listener.with_context(|| format!("cannot forward {address}"))?,
                };
                let (traffic, addresses) = (traffic.clone(), Arc::<[_]>::from(&addresses[..]));
                forwards.spawn(relay::serve(listener, move |near| {
                    traffic.note_success();
                    let addresses = Arc::clone(&addresses);
                    async move { relay::join(near, TcpStream::connect(&*addresses).await?).await }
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
        addresses.retain(|address| *address != PROXY && !self.forwarded.iter().any(|lent| lent.contains(address)));
        Ok(addresses)
    }

    pub async fn connect(&self, address: SocketAddr) -> std::io::Result<TcpStream> {
        self.control.connect(address).await
    }
}
