//! The short list of variables that agents and gates inherit.

use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use globset::{Glob, GlobSetBuilder};
use regex::Regex;

use super::network::PROXY;

/// Each names a folder that holds a toolchain, or a file of certificates, so the sandbox also shows what it names.
pub(super) const PATH_VARIABLES: [&str; 22] = [
    "RUSTUP_HOME",
    "GOROOT",
    "JAVA_HOME",
    "PYENV_ROOT",
    "NVM_DIR",
    "VOLTA_HOME",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
    "UV_PYTHON_INSTALL_DIR",
    "PLAYWRIGHT_BROWSERS_PATH",
    "PUPPETEER_CACHE_DIR",
    "CYPRESS_CACHE_FOLDER",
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

/// They say where packages come from. The logins in their addresses are left out, unless `--pass-env` names them.
pub const REGISTRY_VARIABLES: [&str; 7] = [
    "{npm_config_*registry,NPM_CONFIG_*REGISTRY}",
    "{YARN_REGISTRY,YARN_NPM_REGISTRY_SERVER,COREPACK_NPM_REGISTRY,BUN_CONFIG_REGISTRY}",
    "PIP_{INDEX_URL,EXTRA_INDEX_URL,FIND_LINKS,NO_INDEX,TRUSTED_HOST}",
    "UV_{INDEX,DEFAULT_INDEX,INDEX_URL,EXTRA_INDEX_URL,INDEX_STRATEGY,FIND_LINKS,INSECURE_HOST,NATIVE_TLS,SYSTEM_CERTS}",
    "GO{PROXY,SUMDB,PRIVATE,NOPROXY,NOSUMDB,INSECURE}",
    "CARGO_REGISTRIES_*_INDEX",
    "CARGO_REGISTRY_DEFAULT",
];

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

/// The ordinary user as whom root is shown: some agents refuse to work as uid 0.
pub(super) fn stand_in() -> Option<&'static str> {
    rustix::process::geteuid().is_root().then_some("agent")
}

/// Later entries win.
pub(super) fn basics(home: &Path, pass_env: &[String], is_confined: bool) -> Result<Vec<(OsString, OsString)>> {
    let set = |(name, value): (&str, &str)| (OsString::from(name), OsString::from(value));
    let mut variables: Vec<_> =
        [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("GIT_TERMINAL_PROMPT", "0")].map(set).into();
    let registries = inherited(REGISTRY_VARIABLES)?.into_iter();
    variables.extend(registries.map(|(name, value)| (name, without_logins(&value.to_string_lossy()).into())));
    variables.extend(inherited(
        PLAIN_VARIABLES.into_iter().chain(PATH_VARIABLES).chain(pass_env.iter().map(String::as_str)),
    )?);
    variables.push(("HOME".into(), home.into()));
    if is_confined {
        let (proxy, own) = (format!("http://{PROXY}"), "localhost,127.0.0.1,::1");
        variables.extend(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| set((name, &proxy))));
        variables.extend([("NO_PROXY", own), ("no_proxy", own), ("NODE_USE_ENV_PROXY", "1")].map(set));
        variables.extend(stand_in().into_iter().flat_map(|name| [("USER", name), ("LOGNAME", name)].map(set)));
    }
    Ok(variables)
}

/// The text, less what its web addresses hold before an `@`.
pub(super) fn without_logins(text: &str) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?i)(https?://)[^\s/"<>]*@"#).expect("it is valid"));
    if text.contains('@') { LOGIN.replace_all(text, "$1").into_owned() } else { text.to_owned() }
}
