//! HTTP clients that carry a token.

use std::time::Duration;

use anyhow::{Context, Result};
use url::{Host, Url};

/// For Reconvene's own API.
pub fn client(url: &str) -> Result<reqwest::Client> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("RECONVENE_URL is not like https://HOST:PORT")?;
    Ok(builder(&url).read_timeout(Duration::from_secs(300)).build()?)
}

/// The token never goes through a proxy on its way to loopback, and plain HTTP spends no time on certificates.
pub fn builder(url: &Url) -> reqwest::ClientBuilder {
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let mut builder = reqwest::Client::builder().connect_timeout(Duration::from_secs(10));
    if is_loopback {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    builder
}
