//! Holding opencode to the providers that the user has named, and to a server that the worker can ask.
//!
//! When no model is named, or the named one cannot be had, it takes its maker's free hosted model, whatever keys it has.
//! Its titles and subagents have models of their own, which a repository's `opencode.json` can set.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::settings::{self, Settings, parse};
use super::table::PresetData;
use crate::plan::Preset;
use crate::sandbox::Place;

/// Settings that win over the user's files and the repository's.
const INLINE: &str = "OPENCODE_CONFIG_CONTENT";

pub const NAME_A_MODEL: &str = "set `model = \"provider/model\"` for it in reconvene.toml, or `model` in \
    ~/.config/opencode/opencode.json; `opencode models` lists them";

/// The HTTP server that opencode opens on loopback, with a new password each turn.
pub(crate) struct Server {
    pub address: SocketAddr,
    password: Uuid,
}

impl Server {
    /// The port is free on this host too, whose loopback an agent that is not confined shares.
    pub fn arrange(words: &mut Vec<String>, place: &mut Place) -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let password = Uuid::new_v4();
        words.push(format!("--port={}", address.port()));
        place.set("OPENCODE_SERVER_PASSWORD", password.to_string());
        Ok(Self { address, password })
    }

    pub fn authorization(&self) -> String {
        format!("Basic {}", BASE64_STANDARD.encode(format!("opencode:{}", self.password)))
    }
}

/// Lets it use the named providers alone, and returns the model for the work. `chosen` is the roster's.
pub(crate) fn confine(chosen: Option<&str>, home: &Path, place: &mut Place) -> Result<String> {
    let mut inline = match place.plan_env.remove(INLINE).or_else(|| std::env::var(INLINE).ok()) {
        Some(text) => parse(&text).with_context(|| format!("{INLINE} is not a JSON object"))?,
        None => Settings::new(),
    };
    let layers: Vec<_> = users_files(home).chain([inline.clone()]).collect();
    let last = |key| layers.iter().rev().find_map(|layer| layer.get(key));
    let model = chosen.or_else(|| last("model")?.as_str()).with_context(|| {
        format!("no model is named, so opencode would send the code to its free hosted one; {NAME_A_MODEL}")
    })?;

    let subagents = layers.iter().filter_map(|layer| layer.get("agent")?.as_object()).flat_map(Map::values);
    let others = subagents.map(|agent| &agent["model"]).chain(last("small_model")).filter_map(Value::as_str);
    let enabled = last("enabled_providers").and_then(Value::as_array);
    let providers: BTreeSet<_> = (others.chain([model]))
        .filter_map(|model| Some(model.split_once('/')?.0))
        .filter(|provider| enabled.is_none_or(|enabled| enabled.iter().any(|name| name == provider)))
        .collect();
    inline.insert("enabled_providers".into(), providers.into_iter().collect());
    inline.insert("model".into(), model.into());
    place.set(INLINE, Value::Object(inline).to_string());
    Ok(model.to_owned())
}

/// Whether this user's opencode has a model without one in the roster.
pub fn has_own_model() -> bool {
    dirs::home_dir().is_some_and(|home| confine(None, &home, &mut Place::default()).is_ok())
}

/// A file that cannot be read names no model, and opencode says what is wrong with it.
fn users_files(home: &Path) -> impl Iterator<Item = Settings> {
    let files = PresetData::of(Preset::Opencode).settings.iter();
    files.filter_map(|file| settings::read(&home.join(file)))
}
