//! What an earlier version left behind, set up as if it had been stopped an hour ago.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use regex::{Captures, Regex};
use serde::Deserialize;

use crate::harness::*;

/// Long enough for leases and the rate limit to have run out, and too short for a sign-in or a conversation to.
const AGE: TimeDelta = TimeDelta::hours(1);

/// What that version answered, as `make.py` wrote it down.
#[derive(Deserialize)]
pub struct Recorded {
    folder: String,
    made_at: DateTime<Utc>,
    pub public_url: String,
    /// Their ids, by name.
    pub runs: BTreeMap<String, String>,
    /// A token of each scope.
    pub secrets: BTreeMap<String, String>,
    pub session: String,
    pub tokens: Value,
    /// By path.
    pub reads: BTreeMap<String, Value>,
    pub requests: Vec<Sent>,
}

#[derive(Deserialize)]
#[serde(tag = "over", rename_all = "lowercase")]
pub enum Sent {
    Http(Posted),
    Amqp(Published),
}

#[derive(Deserialize)]
pub struct Posted {
    pub path: String,
    pub scope: String,
    pub body: String,
    pub status: u16,
    pub answer: Value,
}

#[derive(Deserialize)]
pub struct Published {
    pub key: String,
    pub body: String,
    pub properties: BTreeMap<String, String>,
    pub answer: Value,
}

impl Recorded {
    pub fn run<'a>(&self, world: &'a World, name: &str) -> Run<'a> {
        Run { world, id: self.runs[name].clone() }
    }
}

/// A world with that version's database and repository, empty queues and no worker.
pub fn left_by(version: &str) -> (World, Recorded) {
    let (mut world, source) =
        (World::without_worker(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(version));
    let unpack = |name| Finished::of(clean_command("gzip", world.folder()).arg("-dc").arg(source.join(name))).ok();
    let (dump, answers) = (unpack("database.sql.gz"), unpack("answers.json.gz"));

    let Recorded { folder, made_at, .. } = serde_json::from_str(&answers).unwrap();
    let (here, delay) = (world.folder().to_str().unwrap(), Utc::now() - AGE - made_at);
    // A request that awaits a coordinator is stored as bytes, which the dump has in hexadecimal.
    let adapt =
        |text: &str| delayed(text, delay).replace(&folder, here).replace(&hex::encode(&folder), &hex::encode(here));
    let (dump, recorded): (_, Recorded) = (adapt(&dump), serde_json::from_str(&adapt(&answers)).unwrap());

    // The world's own database has been migrated already.
    world.sql(&format!("CREATE DATABASE {}_old", world.name));
    world.database_url += "_old";
    world.sql(&dump);
    world.token = recorded.secrets["review"].clone();

    let bundle = source.join("repo.bundle");
    world.repo.git(&["fetch", "--update-head-ok", bundle.to_str().unwrap(), "+refs/heads/*:refs/heads/*"]);
    world.repo.git(&["reset", "--hard"]);
    (world, recorded)
}

/// Makes every time in the text later by the delay's whole seconds, whether it is written as in SQL or as in JSON.
fn delayed(text: &str, delay: TimeDelta) -> String {
    let later = |found: &Captures| {
        let format = format!("%F{}%T", &found[1]);
        (NaiveDateTime::parse_from_str(&found[0], &format).unwrap() + delay).format(&format).to_string()
    };
    Regex::new(r"(?-u)\d{4}-\d\d-\d\d([ T])\d\d:\d\d:\d\d").unwrap().replace_all(text, later).into_owned()
}

/// All that `was` holds is in `is`, whose objects may have more keys.
#[track_caller]
pub fn assert_kept(was: &Value, is: &Value, place: &str) {
    match (was, is) {
        (Value::Object(was), Value::Object(is)) => {
            for (key, was) in was {
                let place = format!("{place} .{key}");
                assert_kept(was, is.get(key).unwrap_or_else(|| panic!("{place} is gone; it was {was}")), &place);
            }
        }
        (Value::Array(was), Value::Array(is)) if was.len() == is.len() => {
            for (index, (was, is)) in was.iter().zip(is).enumerate() {
                assert_kept(was, is, &format!("{place} [{index}]"));
            }
        }
        _ => assert_eq!(is, was, "{place} has changed"),
    }
}
