//! Agents' settings files, which are JSON that may have comments.

use std::path::Path;

use anyhow::Result;
use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::{Map, Value};

pub(super) type Settings = Map<String, Value>;

pub(super) fn parse(text: &str) -> Result<Settings> {
    let text = text.trim_start_matches('\u{feff}');
    Ok(parse_to_serde_value::<Option<_>>(text, &ParseOptions::default())?.unwrap_or_default())
}

/// None for a file that is missing or malformed.
pub(super) fn read(file: &Path) -> Option<Settings> {
    parse(&std::fs::read_to_string(file).ok()?).ok()
}
