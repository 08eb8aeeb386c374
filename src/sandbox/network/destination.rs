//! A host and a port that a job asks for.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::LazyLock;

use ipnet::Ipv4Net;
use url::{Host, Url};

use crate::plan::HostPattern;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    /// A name in lower case, or an address with no brackets.
    pub host: String,
    pub port: u16,
}

impl Destination {
    /// An address in any of its spellings becomes the usual one. A name is one that is safe to show, and to paste.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        let exact: HostPattern = format!("{}:{port}", Host::parse(host).ok()?).parse().ok()?;
        exact.is_exact().then(|| Self { host: exact.host().to_owned(), port })
    }

    /// Where an HTTP address leads.
    pub fn of_url(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        Self::new(url.host_str()?, url.port_or_known_default()?)
    }

    pub fn pattern(&self) -> Option<HostPattern> {
        self.to_string().parse().ok()
    }

    pub fn is_in(&self, patterns: &[HostPattern]) -> bool {
        patterns.iter().any(|pattern| pattern.matches(&self.host, self.port))
    }
}

impl Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// Whether the name or address means "this machine" to whoever uses it.
pub fn is_loopback(host: &str) -> bool {
    let is_own = |address: IpAddr| address.is_loopback() || address.is_unspecified();
    host == "localhost" || host.ends_with(".localhost") || host.parse().is_ok_and(is_own)
}

/// For a host on loopback. A server that is known by one of the usual names may listen on either usual address.
pub(super) fn loopback_addresses(host: &str, port: u16) -> Vec<SocketAddr> {
    match host.parse::<Ipv4Addr>() {
        Ok(address) if address.is_loopback() && address != Ipv4Addr::LOCALHOST => vec![(address, port).into()],
        _ => vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()],
    }
}

/// Whether the address is of the internet, and not of this machine, its network or its cloud.
pub fn is_public(address: IpAddr) -> bool {
    static NOT_PUBLIC: LazyLock<[Ipv4Net; 10]> = LazyLock::new(|| {
        let azures_host = "168.63.129.16/32";
        let ranges = [
            "0.0.0.0/8",
            "10.0.0.0/8",
            "100.64.0.0/10",
            "127.0.0.0/8",
            azures_host,
            "169.254.0.0/16",
            "172.16.0.0/12",
            "192.0.0.0/24",
            "192.168.0.0/16",
            "224.0.0.0/3",
        ];
        ranges.map(|range| range.parse().expect("it is valid"))
    });
    let embedded = |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(address) => !NOT_PUBLIC.iter().any(|range| range.contains(&address)),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}
