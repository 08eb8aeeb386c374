//! Patterns for the hosts that a job may reach.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv6Addr};

use globset::Glob;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `HOST` or `HOST:PORT`, where `*` in the host stands for any characters. With no port it matches every port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline, with = "String")]
pub struct HostPattern {
    /// In lower case, with no last dot and no brackets.
    host: String,
    port: Option<u16>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} cannot be used: give a host with no scheme or path, like example.com, *.example.com or example.com:8443"
)]
pub struct BadHost(String);

impl std::str::FromStr for HostPattern {
    type Err = BadHost;

    fn from_str(text: &str) -> Result<Self, BadHost> {
        let bad = || BadHost(super::without_passwords(text).chars().take(80).collect());
        let lower = text.trim().to_ascii_lowercase();
        let (host, port) = match lower.rsplit_once(':').filter(|_| !lower.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok().filter(|&port| port > 0).ok_or_else(bad)?)),
            None => (&*lower, None),
        };
        if let Some(address) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let address: Ipv6Addr = address.parse().map_err(|_| bad())?;
            return Ok(Self { host: address.to_canonical().to_string(), port });
        }
        let host = host.strip_suffix('.').unwrap_or(host);
        let is_label = |label: &str| {
            !label.is_empty()
                && !label.contains("**")
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"*_-".contains(&byte))
        };
        (host.len() <= 253 && host.split('.').all(is_label)).then(|| Self { host: host.into(), port }).ok_or_else(bad)
    }
}

impl TryFrom<String> for HostPattern {
    type Error = BadHost;

    fn try_from(text: String) -> Result<Self, BadHost> {
        text.parse()
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}

impl Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') { write!(f, "[{}]", self.host) } else { f.write_str(&self.host) }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl HostPattern {
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn port(&self) -> Option<u16> {
        self.port
    }

    pub fn is_exact(&self) -> bool {
        !self.host.contains('*')
    }

    /// Whether it is made of numbers, as `10.0.*` is. It then matches no name.
    pub fn is_of_addresses(&self) -> bool {
        let is_numeric = self.host.bytes().all(|byte| byte.is_ascii_digit() || b".*".contains(&byte));
        self.host.contains(':') || is_numeric && self.host.starts_with(|c: char| c.is_ascii_digit())
    }

    /// `host` is a name in lower case, or an address with no brackets.
    pub fn matches(&self, host: &str, port: u16) -> bool {
        let fits = || Glob::new(&self.host).is_ok_and(|glob| glob.compile_matcher().is_match(host));
        self.port.is_none_or(|own| own == port)
            && (!self.is_of_addresses() || host.parse::<IpAddr>().is_ok())
            && if self.is_exact() { self.host == host } else { fits() }
    }
}
