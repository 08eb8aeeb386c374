//! The short list of variables that agents and gates inherit.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use globset::{Glob, GlobSetBuilder};

/// Each names a folder that holds a toolchain, or a file of certificates, so the sandbox also shows what it names.
pub(super) const PATH_VARIABLES: [&str; 17] = [
    "RUSTUP_HOME",
    "GOROOT",
    "JAVA_HOME",
    "PYENV_ROOT",
    "NVM_DIR",
    "VOLTA_HOME",
    "ASDF_DATA_DIR",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
];

const PLAIN_VARIABLES: [&str; 8] =
    ["PATH", "USER", "LOGNAME", "LANG", "LC_*", "TZ", "{HTTP,HTTPS,NO}_PROXY", "{http,https,no}_proxy"];

/// The worker's variables whose names match any of the globs. Its own settings are never among them.
pub fn inherited<'a>(globs: impl IntoIterator<Item = &'a str>) -> Result<Vec<(OsString, OsString)>> {
    let mut wanted = GlobSetBuilder::new();
    for glob in globs {
        wanted.add(Glob::new(glob).with_context(|| format!("--pass-env {glob:?} is not a name or a glob"))?);
    }
    let wanted = wanted.build()?;
    Ok(std::env::vars_os()
        .filter(|(name, _)| wanted.is_match(name) && !name.as_encoded_bytes().starts_with(b"RECONVENE_"))
        .collect())
}

pub(super) fn basics(home: &Path, pass_env: &[String]) -> Result<Vec<(OsString, OsString)>> {
    let fixed =
        [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("TERM", "dumb"), ("NO_COLOR", "1"), ("GIT_TERMINAL_PROMPT", "0")];
    let mut variables: Vec<(OsString, OsString)> = fixed.map(|(name, value)| (name.into(), value.into())).into();
    variables.extend(inherited(
        PLAIN_VARIABLES.into_iter().chain(PATH_VARIABLES).chain(pass_env.iter().map(String::as_str)),
    )?);
    variables.push(("HOME".into(), home.into()));
    Ok(variables)
}
