//! Names and addresses, checked as they are read so that they are safe in paths, variables and git's arguments.

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{without_password, without_passwords};
use crate::support::limits;

macro_rules! checked_strings {
    ($($(#[$meta:meta])* $name:ident: $check:ident $(then $tidy:ident)?;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(inline, extend("minLength" = 1))]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $name {
            type Err = BadName;

            fn from_str(text: &str) -> Result<Self, BadName> {
                match $check(text) {
                    Ok(()) => {
                        $(let text = $tidy(text);)?
                        Ok(Self(text.into()))
                    }
                    Err(rule) => Err(BadName { text: without_passwords(text).chars().take(80).collect(), rule }),
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = BadName;

            fn try_from(text: String) -> Result<Self, BadName> {
                text.parse()
            }
        }
    )+};
}

checked_strings! {
    SubtaskId: check_word;
    AgentName: check_word;
    GateName: check_word;
    Role: check_word;
    TokenName: check_token_name;
    Branch: check_branch;
    /// Shown without its password.
    RepoAddress: check_address then without_last_slash;
    RequestId: check_request_id;
    /// A path inside the repository.
    InnerPath: check_inner_path;
    /// A person as git names one: `Name <address>`.
    Identity: check_identity then trimmed;
}

macro_rules! shown_as_written {
    ($($name:ident),+) => {$(
        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )+};
}
shown_as_written!(SubtaskId, AgentName, GateName, Role, TokenName, Branch, RequestId, InnerPath, Identity, RepoId);

#[derive(Debug, thiserror::Error)]
#[error("{text:?} cannot be used: {rule}")]
pub struct BadName {
    text: String,
    rule: &'static str,
}

impl SubtaskId {
    pub(super) fn goal() -> Self {
        Self("goal".into())
    }
}

impl AgentName {
    /// Stands for the author of a person's own commit.
    pub fn person() -> Self {
        Self("a-person".into())
    }
}

impl Default for Role {
    fn default() -> Self {
        Self("code".into())
    }
}

impl InnerPath {
    /// Whether the two name one place, as `./a/` and `a` do.
    pub fn is(&self, other: &Self) -> bool {
        let is_name = |part: &&str| !matches!(*part, "" | ".");
        self.0.split('/').filter(is_name).eq(other.0.split('/').filter(is_name))
    }
}

impl Identity {
    /// From what `git var` prints, which ends in a time.
    pub fn from_git(ident: &str) -> Option<Self> {
        ident[..=ident.rfind('>')?].parse().ok()
    }

    pub fn name(&self) -> &str {
        name_and_email(&self.0).unwrap_or_default().0
    }

    pub fn email(&self) -> &str {
        name_and_email(&self.0).unwrap_or_default().1
    }
}

fn name_and_email(identity: &str) -> Option<(&str, &str)> {
    let (name, email) = identity.trim().strip_suffix('>')?.split_once('<')?;
    Some((name.trim(), email.trim()))
}

fn trimmed(text: &str) -> &str {
    text.trim()
}

/// What tells repositories apart, in lists, notes, requests and the order of deliveries. It holds no password.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RepoId(String);

impl RepoId {
    /// One that was stored, or that someone took from a run resource.
    pub fn from_shown(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl RepoAddress {
    pub fn id(&self) -> RepoId {
        RepoId(without_password(&self.0))
    }

    /// The folder, when the repository is on this machine's disk.
    pub fn local_path(&self) -> Option<&Path> {
        let path = self.0.strip_prefix("file://").unwrap_or(&self.0);
        path.starts_with('/').then(|| Path::new(path))
    }
}

impl Display for RepoAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&without_password(&self.0))
    }
}

/// A shell's completion adds one, and the address is what tells repositories apart.
fn without_last_slash(address: &str) -> &str {
    Some(address.trim_end_matches('/')).filter(|rest| !rest.is_empty() && !rest.ends_with(':')).unwrap_or(address)
}

fn require(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}

fn check_word(text: &str) -> Result<(), &'static str> {
    let well_formed = text.starts_with(char::is_alphanumeric)
        && text.len() <= 100
        && text.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    require(
        well_formed,
        "a name is up to 100 letters, digits, dots, dashes and underscores, with a letter or digit first",
    )
}

fn check_token_name(text: &str) -> Result<(), &'static str> {
    let well_formed = !text.trim().is_empty() && text.len() <= 100 && !text.contains(char::is_control);
    require(well_formed, "a name is 1 to 100 bytes, with no control characters")
}

/// The rules of `git check-ref-format --branch`.
fn check_branch(text: &str) -> Result<(), &'static str> {
    let well_formed = text.len() <= 255
        && !matches!(text, "@" | "HEAD")
        && !text.starts_with('-')
        && !text.ends_with('.')
        && !text.contains("..")
        && !text.contains("@{")
        && !text.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && text.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock"));
    require(well_formed, "git does not allow it as a branch name")
}

fn check_address(text: &str) -> Result<(), &'static str> {
    require(text.len() <= 2_000 && !text.contains(char::is_control), "it is too long or holds control characters")?;
    let goes_up = |part: &str| part.to_ascii_lowercase().replace("%2e", ".") == "..";
    require(!text.split('/').any(goes_up), "write the address without `..`")?;
    // Git and the URL parser would disagree about where such an address leads, and about which part is its password.
    let is_unclear = match text.split_once("://") {
        _ if text.starts_with('/') || text.starts_with("file://") => false,
        Some((_, rest)) => {
            let (server, path) = rest.split_once('/').unwrap_or((rest, ""));
            rest.contains(['\\', '?', '#'])
                || server.matches('@').count() > 1
                || server.contains(':') && !server.contains('@') && path.contains('@')
        }
        None => text.split('/').next().and_then(|start| start.split_once(':')).is_some_and(|(_, it)| it.contains('@')),
    };
    require(
        !is_unclear,
        "write it as scheme://user:password@host/path, and percent-encode any @ / \\ ? or # in a part",
    )?;
    let known = match text.split_once("://") {
        _ if text.starts_with('/') => true,
        Some((scheme, rest)) => match scheme {
            "file" => rest.starts_with('/'),
            "http" | "https" | "ssh" | "git" => Url::parse(text).is_ok() && !rest.starts_with('-'),
            _ => false,
        },
        // `host:path` is SSH, but `helper::address` would have git run a program.
        None => text.split_once(':').is_some_and(|(host, path)| {
            host.starts_with(char::is_alphanumeric) && !host.contains('/') && !path.starts_with([':', '-'])
        }),
    };
    require(known, "give an absolute path, or an https, http, ssh, git or file URL")
}

fn check_identity(text: &str) -> Result<(), &'static str> {
    let is_plain = |part: &str| part.contains(char::is_alphanumeric) && !part.contains(['<', '>']);
    let well_formed = text.len() <= 500
        && !text.trim().contains(char::is_control)
        && name_and_email(text).is_some_and(|(name, email)| is_plain(name) && is_plain(email));
    require(well_formed, "write it as git does: Name <address>")
}

fn check_request_id(text: &str) -> Result<(), &'static str> {
    let well_formed = (1..=limits::REQUEST_ID_BYTES).contains(&text.len()) && !text.contains(char::is_control);
    require(well_formed, "an id is 1 to 255 bytes, with no control characters")
}

fn check_inner_path(text: &str) -> Result<(), &'static str> {
    let inside = !text.starts_with('/')
        && !text.contains(char::is_control)
        && text.split('/').any(|part| !matches!(part, "" | "."))
        && !text.split('/').any(|part| part == ".." || part.eq_ignore_ascii_case(".git"));
    require(inside, "give a path inside the repository, relative to its top, without `..` or `.git`")
}
