//! The servers that the operator's own variables and settings point an agent at.

use std::ffi::OsString;
use std::sync::LazyLock;

use regex::Regex;

use crate::plan::HostPattern;
use crate::sandbox::network::Destination;

/// In JSON, TOML and `.env` alike, the value of a key such as `base_url`, `baseURL` or `AZURE_OPENAI_ENDPOINT`.
pub(super) fn in_settings(text: &str) -> Vec<HostPattern> {
    static BASE_URL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)(?:base_?url|api_?base|endpoint)["']?\s*[:=]\s*["']?(https?://[^\s"',]+)"#)
            .expect("it is valid")
    });
    let is_comment = |line: &str| ["#", "//"].iter().any(|mark| line.trim_start().starts_with(mark));
    let lines = text.lines().filter(|line| line.contains("://") && !is_comment(line));
    let found = lines.flat_map(|line| BASE_URL.captures_iter(line));
    found.filter_map(|found| Destination::of_url(&found[1])?.pattern()).collect()
}

pub(super) fn in_variables(variables: &[(OsString, OsString)]) -> Vec<HostPattern> {
    variables.iter().flat_map(|(name, value)| in_settings(&format!("{}={}", name.display(), value.display()))).collect()
}

/// A preset's host. `{NAME}` in it stands for that variable of the worker's, without which there is no such host.
pub(super) fn from_template(template: &str) -> Option<HostPattern> {
    let Some((start, rest)) = template.split_once('{') else { return template.parse().ok() };
    let (name, end) = rest.split_once('}')?;
    format!("{start}{}{end}", std::env::var(name).ok()?).parse().ok()
}
