//! Reading files and messages, with errors that say where the fault is.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::support::limits;
use crate::support::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Toml,
    Json,
}

impl Format {
    /// By the file's ending, or else by its contents: no TOML document starts with a brace.
    pub fn of(path: &Path, bytes: &[u8]) -> Self {
        let named_json = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        if named_json || without_bom(bytes).trim_ascii_start().starts_with(b"{") { Self::Json } else { Self::Toml }
    }
}

/// A fault in a plan, a configuration or a message.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}{problem}", if .key.is_empty() { String::new() } else { format!("{}: ", .key) })]
pub struct Invalid {
    /// Such as `subtasks[1].depends_on`. Empty when the fault is in the whole.
    pub key: Text,
    pub problem: Text,
}

impl Invalid {
    pub fn at(key: impl Into<Text>, problem: impl Into<Text>) -> Self {
        let [key, problem] = [key.into(), problem.into()].map(|text| Text::from(super::without_passwords(&text)));
        Self { key: key.shortened(200), problem: problem.shortened(1_000) }
    }

    /// The top-level table that holds the fault.
    pub fn table(&self) -> &str {
        self.key.split(['.', '[']).next().unwrap_or_default()
    }
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8], format: Format) -> Result<T, Invalid> {
    if bytes.len() > limits::MESSAGE_BYTES {
        return Err(Invalid::at("", format!("{} bytes is over the limit of 4 MiB", bytes.len())));
    }
    let text = std::str::from_utf8(without_bom(bytes))
        .map_err(|error| Invalid::at("", format!("it is not UTF-8 text ({error}); save it as UTF-8")))?;
    match format {
        Format::Json => parse_json(text),
        Format::Toml => parse_toml(&text.replace("\r\n", "\n")),
    }
}

/// Many languages write a list or a flag that was never set as `null`.
pub fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(reader: D) -> Result<T, D::Error> {
    Option::deserialize(reader).map(Option::unwrap_or_default)
}

fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, Invalid> {
    // serde would also read a struct from an array, by position.
    if !text.trim_start().starts_with('{') {
        return Err(Invalid::at("", "expected a JSON object, which starts with {"));
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let kind = if error.inner().is_data() { "" } else { "not valid JSON: " };
        Invalid::at(key_of(error.path()), format!("{kind}{}", error.inner()))
    })?;
    reader.end().map_err(|error| Invalid::at("", format!("not valid JSON: {error}")))?;
    Ok(value)
}

fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, Invalid> {
    let describe = |error: &toml::de::Error| {
        let line = |offset: usize| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let place = error.span().map(|span| format!(" at line {}", line(span.start))).unwrap_or_default();
        format!("{}{place}", error.message().trim_end())
    };
    let reader = toml::Deserializer::parse(text)
        .map_err(|error| Invalid::at("", format!("not valid TOML: {}", describe(&error))))?;
    serde_path_to_error::deserialize(reader).map_err(|error| Invalid::at(key_of(error.path()), describe(error.inner())))
}

fn key_of(path: &serde_path_to_error::Path) -> String {
    path.to_string().trim_end_matches(['.', '?']).to_owned()
}
