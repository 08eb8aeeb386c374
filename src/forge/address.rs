//! Where a forge is, and which repositories live on it.

use std::fmt::{self, Display};
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::plan::RepoAddress;
use crate::support::keyword::keywords;

keywords! {
    pub enum ForgeKind {
        GitHub = "github",
        Gitea = "gitea",
        Forgejo = "forgejo",
    }
}

/// Written as `github=https://github.com`. The URL is that of the forge's front page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ForgeAddress {
    pub kind: ForgeKind,
    pub url: Url,
}

/// It repeats nothing of the text, which may hold a token.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadForgeAddress(&'static str);

impl FromStr for ForgeAddress {
    type Err = BadForgeAddress;

    fn from_str(text: &str) -> Result<Self, BadForgeAddress> {
        let (kind, url) = text
            .split_once('=')
            .ok_or(BadForgeAddress("write a forge as KIND=URL, as in github=https://github.com"))?;
        let kind = kind.parse().map_err(|_| BadForgeAddress("a forge's kind is github, gitea or forgejo"))?;
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(BadForgeAddress("a forge's URL is that of its front page, as in https://github.com"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(BadForgeAddress("a forge's URL holds no login: put the token in RECONVENE_FORGE_TOKEN"));
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(BadForgeAddress("a forge's URL is that of its front page, with no `?` or `#`"));
        }
        let address = Self { kind, url };
        let is_front_page = address.url.scheme() == "https" && address.url.path() == "/";
        if address.is_hosted_by_github() && (!is_front_page || address.host().starts_with("api.")) {
            return Err(BadForgeAddress("give GitHub's front page, as in github=https://github.com"));
        }
        Ok(address)
    }
}

impl TryFrom<String> for ForgeAddress {
    type Error = BadForgeAddress;

    fn try_from(text: String) -> Result<Self, BadForgeAddress> {
        text.parse()
    }
}

impl From<ForgeAddress> for String {
    fn from(address: ForgeAddress) -> Self {
        address.to_string()
    }
}

impl Display for ForgeAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.kind, self.url.as_str().trim_end_matches('/'))
    }
}

impl ForgeAddress {
    pub fn rest_url(&self) -> Url {
        match self.kind {
            ForgeKind::GitHub => self.github_api().unwrap_or_else(|| below(&self.url, &["api", "v3"])),
            ForgeKind::Gitea | ForgeKind::Forgejo => below(&self.url, &["api", "v1"]),
        }
    }

    pub fn graphql_url(&self) -> Url {
        below(&self.github_api().unwrap_or_else(|| below(&self.url, &["api"])), &["graphql"])
    }

    /// GitHub's own sites have a host for the API. An Enterprise Server has a path.
    fn github_api(&self) -> Option<Url> {
        self.is_hosted_by_github().then(|| format!("https://api.{}", self.host()).parse().ok())?
    }

    fn is_hosted_by_github(&self) -> bool {
        let host = self.host();
        self.kind == ForgeKind::GitHub
            && (matches!(&*host, "github.com" | "api.github.com") || host.ends_with(".ghe.com"))
    }

    fn host(&self) -> String {
        usual_host(&self.url)
    }

    /// The owner and the name of a repository that lives here.
    pub(super) fn locate(&self, repo: &RepoAddress) -> Option<(String, String)> {
        let url = as_url(repo)?;
        let is_http = url.scheme().starts_with("http");
        // SSH has a port of its own, and knows nothing of the path that the pages are under.
        if usual_host(&url) != self.host() || is_http && !same_port(&url, &self.url) {
            return None;
        }
        let path = segments(&url)?;
        let [before @ .., owner, name] = &path[..] else { return None };
        let lower = |parts: &[String]| parts.iter().map(|part| part.to_lowercase()).collect::<Vec<_>>();
        let is_here = lower(before) == lower(&segments(&self.url)?) || !is_http && before.is_empty();
        let name = if name.to_ascii_lowercase().ends_with(".git") { &name[..name.len() - 4] } else { name };
        (is_here && is_name(owner) && is_name(name)).then(|| (owner.clone(), name.to_owned()))
    }
}

pub(super) fn below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// Whether it can be one segment of a path.
pub(super) fn is_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains('/')
}

fn as_url(repo: &RepoAddress) -> Option<Url> {
    let text = repo.as_str();
    if repo.local_path().is_some() {
        None
    } else if text.contains("://") {
        text.parse().ok()
    } else {
        let (server, path) = text.split_once(':')?;
        format!("ssh://{server}/{path}").parse().ok()
    }
}

fn usual_host(url: &Url) -> String {
    match url.host_str().unwrap_or_default().to_ascii_lowercase() {
        host if host == "www.github.com" || host == "ssh.github.com" => "github.com".to_owned(),
        host => host,
    }
}

fn same_port(one: &Url, other: &Url) -> bool {
    one.port() == other.port() || one.port_or_known_default() == other.port_or_known_default()
}

fn segments(url: &Url) -> Option<Vec<String>> {
    let parts = url.path().split('/').filter(|part| !part.is_empty());
    parts.map(|part| Some(percent_decode_str(part).decode_utf8().ok()?.into_owned())).collect()
}
