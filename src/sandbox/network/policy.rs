//! Which hosts a job may reach.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use futures::future::BoxFuture;

use super::destination::{Destination, is_loopback, is_public, loopback_addresses};
use super::traffic::Refusal;
use crate::plan::HostPattern;

#[derive(Clone, Debug, Default)]
pub struct Hosts {
    /// From the operator's own flags and settings. One that is named exactly may have any address.
    pub operators: Vec<HostPattern>,
    /// From a preset or a repository. They must have public addresses.
    pub public: Vec<HostPattern>,
    /// Refused with no notice: an agent asks for them by itself, and works without.
    pub needless: Vec<HostPattern>,
}

/// Whether a host is one of the operator's package registries.
pub(crate) type IsRegistry = Box<dyn Fn(Destination) -> BoxFuture<'static, bool> + Send + Sync>;

pub(crate) struct Policy {
    pub hosts: Hosts,
    pub is_registry: IsRegistry,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Permit {
    AnyAddress,
    PublicAddresses,
}

impl Policy {
    /// By the name alone. A name is not looked up before this allows it, since the look-up would carry it out.
    pub(super) async fn permit(&self, to: &Destination) -> Result<Permit, Refusal> {
        let Hosts { operators, public, needless } = &self.hosts;
        if operators.iter().any(|it| (it.is_exact() || it.is_of_addresses()) && it.matches(&to.host, to.port)) {
            Ok(Permit::AnyAddress)
        } else if to.is_in(operators) || to.is_in(public) {
            Ok(Permit::PublicAddresses)
        } else if !to.is_in(needless) && self.is_registry(to).await {
            Ok(Permit::AnyAddress)
        } else if to.host.parse().is_ok_and(|address| !is_public(address)) {
            Err(Refusal::NotPublic)
        } else {
            Err(Refusal::NotListed)
        }
    }

    pub(super) async fn is_registry(&self, to: &Destination) -> bool {
        (self.is_registry)(to.clone()).await
    }

    /// Whether a name with [`Permit::PublicAddresses`] may lead here.
    pub(super) fn allows_address(&self, address: SocketAddr) -> bool {
        let (ip, port) = (address.ip().to_canonical(), address.port());
        is_public(ip) || self.hosts.operators.iter().any(|it| it.is_of_addresses() && it.matches(&ip.to_string(), port))
    }

    /// The servers on the worker's loopback that appear on the job's, each by the addresses that it may have.
    pub(super) fn forwarded(&self) -> BTreeSet<Vec<SocketAddr>> {
        let on_loopback = self.hosts.operators.iter().filter(|it| is_loopback(it.host()));
        on_loopback.filter_map(|it| Some(loopback_addresses(it.host(), it.port()?))).collect()
    }
}
