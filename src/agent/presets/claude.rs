//! The places besides its login file where Claude may have a key.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::settings::{self, Settings};

/// In the home, or else in `CLAUDE_CONFIG_DIR`.
pub(super) const STATE_FILE: &str = ".claude.json";

/// Of `~/.claude.json`, only the key that signing in with a Console account makes. The rest is about other projects.
pub(super) fn console_login(folder: PathBuf) -> Option<Value> {
    const KEY: &str = "primaryApiKey";
    let key = settings::read(&folder.join(STATE_FILE))?.remove(KEY)?;
    key.as_str().is_some_and(|key| !key.trim().is_empty()).then(|| serde_json::json!({ KEY: key }))
}

/// The names of the variables that these settings give it. A program that prints a key counts as one.
pub(super) fn variables(settings_file: &Path) -> Vec<String> {
    let settings = settings::read(settings_file).unwrap_or_default();
    let helper = settings.get("apiKeyHelper").map(|_| "ANTHROPIC_API_KEY".to_owned());
    let variables = settings.get("env").and_then(Value::as_object).into_iter().flat_map(Settings::keys);
    variables.cloned().chain(helper).collect()
}
