//! What is kept of each tool's settings. A login is kept only as a reference to a variable that the operator passes.

use anyhow::Result;
use toml::{Table, Value};

use super::IsPassed;
use crate::run::WORKSPACE;
use crate::sandbox::network::PROXY;

fn joined<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// Whether the value is `${NAME}`, for a variable that the job has.
fn is_reference(value: &str, is_passed: IsPassed) -> bool {
    value
        .trim()
        .trim_matches(['"', '\''])
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'))
        .is_some_and(is_passed)
}

/// Also Yarn 1, which has a space where npm has `=`.
pub(super) fn npm(text: &str, is_passed: IsPassed) -> Result<String> {
    let is_kept = |line: &&str| {
        let Some((key, value)) = line.trim().split_once(['=', ' ', '\t']) else { return false };
        let (key, value) = (key.trim_matches('"'), value.trim_start_matches([' ', '\t', '=']));
        matches!(key, "registry" | "strict-ssl" | "cafile" | "ca" | "ca[]")
            || key.starts_with('@') && key.ends_with(":registry")
            || key.starts_with("//") && is_reference(value, is_passed)
    };
    Ok(joined(text.lines().filter(is_kept)))
}

/// Yarn 2 and later, which reads no proxy variable.
pub(super) fn yarn(text: &str, is_passed: IsPassed) -> Result<String> {
    let mut section = "";
    let kept = text.lines().filter(|line| {
        let Some((key, value)) = line.split_once(':').filter(|_| !line.trim_start().starts_with('#')) else {
            return false;
        };
        if !key.starts_with(' ') {
            section = key;
        }
        matches!(section, "npmScopes" | "npmRegistryServer" | "npmAuthToken" | "httpsCaFilePath" | "enableStrictSsl")
            && (value.trim().is_empty() || is_reference(value, is_passed) || !line.contains("npmAuth"))
    });
    Ok(format!("{}httpProxy: http://{PROXY}\nhttpsProxy: http://{PROXY}\n", joined(kept)))
}

pub(super) fn pip(text: &str, _: IsPassed) -> Result<String> {
    const KEPT: [&str; 6] = ["index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert"];
    // A line that is indented further than its key continues that key's value.
    let mut key: Option<(usize, bool)> = None;
    let said = text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';']));
    Ok(joined(said.filter(|line| {
        let depth = line.len() - line.trim_start().len();
        if let Some((_, is_kept)) = key.filter(|&(above, _)| depth > above) {
            return is_kept;
        }
        let name = line.split(['=', ':']).next().unwrap_or_default().trim().to_lowercase().replace('_', "-");
        key = (!name.starts_with('[')).then(|| (depth, KEPT.contains(&name.trim_start_matches("--"))));
        key.is_none_or(|(_, is_kept)| is_kept)
    })))
}

pub(super) fn go(text: &str, _: IsPassed) -> Result<String> {
    const KEPT: [&str; 6] = ["GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE"];
    Ok(joined(text.lines().filter(|line| line.split_once('=').is_some_and(|(name, _)| KEPT.contains(&name)))))
}

/// The JVM reads no proxy variable. A Gradle build names its own repositories.
pub(super) fn gradle(_: &str, _: IsPassed) -> Result<String> {
    let (host, port) = (PROXY.ip(), PROXY.port());
    Ok(["http", "https"]
        .map(|it| format!("systemProp.{it}.proxyHost={host}\nsystemProp.{it}.proxyPort={port}\n"))
        .concat())
}

/// The keys that `is_kept` picks by their dotted paths, less any below them that could be a login.
fn toml_with(text: &str, is_kept: impl Fn(&str) -> bool) -> Result<String> {
    fn prune(table: &mut Table, above: &str, is_kept: &dyn Fn(&str) -> bool) {
        table.retain(|key, value| {
            let (path, name) = (format!("{above}{key}"), key.to_lowercase());
            let is_login = ["token", "password", "secret", "credential", "username"].iter().any(|it| name.contains(it));
            match value {
                // Below `env` the name is a variable's, and its table holds the value.
                _ if is_login && above == "env." => false,
                Value::Table(inner) => {
                    prune(inner, &format!("{path}."), is_kept);
                    !inner.is_empty()
                }
                _ => !is_login && is_kept(&path),
            }
        });
    }
    let mut table: Table = text.parse()?;
    prune(&mut table, "", &is_kept);
    Ok(table.to_string())
}

/// Linkers, flags and aliases stay too: they are how the user builds.
pub(super) fn cargo(text: &str, _: IsPassed) -> Result<String> {
    toml_with(text, |path| path != "http.proxy" && !path.starts_with("credential-alias."))
}

pub(super) fn uv(text: &str, _: IsPassed) -> Result<String> {
    const KEPT: [&str; 9] = [
        "index",
        "index-url",
        "extra-index-url",
        "index-strategy",
        "find-links",
        "no-index",
        "allow-insecure-host",
        "native-tls",
        "system-certs",
    ];
    toml_with(text, |path| KEPT.contains(&path.trim_start_matches("pip.")))
}

pub(super) fn bun(text: &str, _: IsPassed) -> Result<String> {
    toml_with(text, |path| ["install.registry", "install.scopes.", "install.ca"].iter().any(|it| path.starts_with(it)))
}

/// Its shims need the versions that the user chose, and leave to read the project's own.
pub(super) fn mise(text: &str, _: IsPassed) -> Result<String> {
    let tools = toml_with(text, |path| ["tools.", "alias.", "tool_alias."].iter().any(|it| path.starts_with(it)))?;
    Ok(format!("{tools}\n[settings]\ntrusted_config_paths = [\"{WORKSPACE}\"]\n"))
}
