//! The user's settings for package managers, as a job gets them: where packages come from, and no secret.

mod filters;
mod maven;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use globset::{Glob, GlobSet};
use regex::Regex;

use super::environment::{REGISTRY_VARIABLES, without_logins};
use super::network::Destination;
use crate::plan::HostPattern;

#[derive(Debug, Default)]
pub struct ToolSettings {
    /// What to write in the sandbox's home.
    pub files: Vec<(PathBuf, String)>,
    /// The hosts that the settings and the variables name.
    pub hosts: Vec<HostPattern>,
    /// The user's files from which a login was left out.
    pub withheld: Vec<PathBuf>,
}

/// Whether a job has the variable of this name.
type IsPassed<'a> = &'a dyn Fn(&str) -> bool;

/// Looks up a variable of the worker's own.
type UsersVariable<'a> = &'a dyn Fn(&str) -> Option<OsString>;

struct Source {
    /// Below the home.
    path: &'static str,
    /// A variable that moves it, and the rest of the path from there.
    moved_by: Option<(&'static str, &'static str)>,
    /// From the user's text, which may be empty, to the job's.
    filter: fn(&str, IsPassed) -> Result<String>,
}

const XDG: &str = "XDG_CONFIG_HOME";

const SOURCES: [Source; 13] = [
    Source { path: ".npmrc", moved_by: Some(("NPM_CONFIG_USERCONFIG", "")), filter: filters::npm },
    Source { path: ".yarnrc", moved_by: None, filter: filters::npm },
    Source { path: ".yarnrc.yml", moved_by: None, filter: filters::yarn },
    Source { path: ".bunfig.toml", moved_by: None, filter: filters::bun },
    Source { path: ".pip/pip.conf", moved_by: Some(("PIP_CONFIG_FILE", "")), filter: filters::pip },
    Source { path: ".config/pip/pip.conf", moved_by: Some((XDG, "pip/pip.conf")), filter: filters::pip },
    Source { path: ".config/uv/uv.toml", moved_by: Some((XDG, "uv/uv.toml")), filter: filters::uv },
    Source { path: ".cargo/config.toml", moved_by: Some(("CARGO_HOME", "config.toml")), filter: filters::cargo },
    Source { path: ".cargo/config", moved_by: Some(("CARGO_HOME", "config")), filter: filters::cargo },
    Source { path: ".config/go/env", moved_by: Some((XDG, "go/env")), filter: filters::go },
    Source { path: ".m2/settings.xml", moved_by: None, filter: maven::settings },
    Source { path: ".gradle/gradle.properties", moved_by: None, filter: filters::gradle },
    Source { path: ".config/mise/config.toml", moved_by: Some((XDG, "mise/config.toml")), filter: filters::mise },
];

/// A job reads these for itself, so they only add hosts.
const SYSTEM_SOURCES: [Source; 4] = [
    Source { path: "/etc/npmrc", moved_by: None, filter: filters::npm },
    Source { path: "/etc/pip.conf", moved_by: None, filter: filters::pip },
    Source { path: "/etc/xdg/pip/pip.conf", moved_by: None, filter: filters::pip },
    Source { path: "/etc/uv/uv.toml", moved_by: None, filter: filters::uv },
];

impl Source {
    fn users_own(&self, home: &Path, variable: UsersVariable) -> PathBuf {
        let moved = self.moved_by.and_then(|(name, rest)| {
            let start = PathBuf::from(variable(name).filter(|value| !value.is_empty())?);
            Some(if rest.is_empty() { start } else { start.join(rest) })
        });
        moved.unwrap_or_else(|| home.join(self.path))
    }
}

impl ToolSettings {
    /// `environment` is the job's.
    pub fn read(home: &Path, environment: &[(OsString, OsString)], variable: UsersVariable) -> Self {
        let is_passed = |name: &str| environment.iter().any(|(passed, _)| passed == name);
        let mut settings = Self::default();
        for source in SOURCES.iter().chain(&SYSTEM_SOURCES) {
            let original = source.users_own(home, variable);
            let bytes = std::fs::read(&original).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim_start_matches('\u{feff}');
            // With no file at all, the tool would take packages of the same names from the public registry.
            let kept = (source.filter)(&without_logins(text), &is_passed).unwrap_or_else(|_| {
                format!(
                    "Reconvene cannot read {} outside the sandbox, since it is not well formed.\n",
                    original.display()
                )
            });
            settings.hosts.extend(hosts_in(&kept).filter(|_| !text.is_empty()));
            if Path::new(source.path).is_relative() {
                settings.withheld.extend((logins_in(text) > logins_in(&kept)).then_some(original));
                settings.files.extend((!kept.trim().is_empty()).then(|| (home.join(source.path), kept)));
            }
        }
        static NAMES: LazyLock<GlobSet> =
            LazyLock::new(|| GlobSet::new(REGISTRY_VARIABLES.iter().flat_map(|it| Glob::new(it))).unwrap_or_default());
        for (_, value) in environment.iter().filter(|(name, _)| NAMES.is_match(name)) {
            settings.hosts.extend(hosts_in(&value.to_string_lossy()));
        }
        settings
    }
}

/// Those of its web addresses, but for the sandbox's own proxy.
fn hosts_in(text: &str) -> impl Iterator<Item = HostPattern> {
    let starts = text.match_indices("http").map(|(start, _)| &text[start..]);
    let addresses = starts.filter_map(|rest| rest.split(|c: char| c.is_whitespace() || ",|\"'<>".contains(c)).next());
    let hosts =
        addresses.filter_map(Destination::of_url).filter(|host| host.to_string() != super::network::PROXY.to_string());
    hosts.filter_map(|host| host.pattern())
}

fn logins_in(text: &str) -> usize {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?im)^[^#;\n]*(_auth|token|password|npmAuth|https?://[^\s/"<>]*@)"#).expect("it is valid")
    });
    if text.is_empty() { 0 } else { LOGIN.find_iter(text).count() }
}
