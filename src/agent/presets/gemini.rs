//! Choosing Gemini's way of signing in, for a user who has only set a key.
//!
//! With no `security.auth.selectedType` it opens a conversation but reopens none, and takes no notice of Vertex AI's
//! variables.

use serde_json::{Value, json};

use super::settings::Settings;

const GOOGLE_ACCOUNT: &str = "oauth-personal";

/// `variable` looks one up as Gemini would. The user's own choice stands, unless it is of a login that is not there.
pub(super) fn choose_sign_in(settings: &mut Settings, has_login: bool, variable: impl Fn(&str) -> Option<String>) {
    let is_on = |name| variable(name).is_some_and(|value| value == "true");
    let method = if is_on("GOOGLE_GENAI_USE_GCA") {
        GOOGLE_ACCOUNT
    } else if is_on("GOOGLE_GENAI_USE_VERTEXAI") {
        "vertex-ai"
    } else if variable("GEMINI_API_KEY").is_some() {
        "gemini-api-key"
    } else {
        return;
    };
    let Some(security) = settings.entry("security").or_insert(json!({})).as_object_mut() else { return };
    let Some(auth) = security.entry("auth").or_insert(json!({})).as_object_mut() else { return };
    if auth.get("selectedType").and_then(Value::as_str).is_none_or(|chosen| chosen == GOOGLE_ACCOUNT && !has_login) {
        auth.insert("selectedType".into(), method.into());
    }
}

/// A variable's value in the text of a `.env` file.
pub(super) fn in_env_file(text: &str, name: &str) -> Option<String> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(|line| line.trim().trim_start_matches("export "));
    let (_, value) = lines.filter_map(|line| line.split_once('=')).rfind(|(key, _)| key.trim() == name)?;
    Some(value.split('#').next()?.trim().trim_matches(['"', '\'']).to_owned())
}
