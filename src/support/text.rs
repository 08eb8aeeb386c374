//! Prose from people and programs, in a form that Postgres can store and a terminal can show.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Text with no colour codes, and no control characters but tab and line feed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(inline, description = "")]
pub struct Text(Arc<str>);

impl Text {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::from(&*String::from_utf8_lossy(bytes))
    }

    /// With control characters and those that reorder or hide text made visible, for code that a person must judge.
    pub fn escaped(raw: &str) -> Self {
        let reorders = |c| matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}');
        let is_unseen = |c| matches!(c, '\u{200b}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
        let hides = |c: char| c.is_control() && c != '\t' || reorders(c) || is_unseen(c);
        let mut shown = String::with_capacity(raw.len());
        raw.chars().for_each(|c| if hides(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
        Self(shown.into())
    }

    pub fn is_blank(&self) -> bool {
        self.0.trim().is_empty()
    }

    /// The first line that says anything, cut to `limit` characters.
    pub fn headline(&self, limit: usize) -> String {
        let line = self.0.trim_start().lines().next().unwrap_or_default().trim_end();
        match line.char_indices().nth(limit) {
            Some(_) => line.chars().take(limit.saturating_sub(1)).chain(['…']).collect(),
            None => line.to_owned(),
        }
    }

    /// At most `limit` characters. The end gets the larger share, because that is where a failing test explains itself.
    pub fn shortened(&self, limit: usize) -> Self {
        const ROOM_FOR_NOTICE: usize = 48;
        let length = self.0.chars().count();
        if length <= limit {
            return self.clone();
        }
        let kept = limit.saturating_sub(ROOM_FOR_NOTICE);
        let head: String = self.0.chars().take(kept / 3).collect();
        let tail: String = self.0.chars().skip(length - (kept - kept / 3)).collect();
        Self(format!("{head}\n[... {} characters cut ...]\n{tail}", length - kept).into())
    }
}

impl From<&str> for Text {
    fn from(raw: &str) -> Self {
        let unsafe_char = |c: char| c.is_control() && c != '\n' && c != '\t';
        if !raw.contains(unsafe_char) {
            return Self(raw.into());
        }
        let plain: Cow<str> = console::strip_ansi_codes(raw);
        Self(plain.replace("\r\n", "\n").replace('\r', "\n").replace(unsafe_char, "\u{fffd}").into())
    }
}

impl From<String> for Text {
    fn from(raw: String) -> Self {
        Self::from(raw.as_str())
    }
}

impl From<&anyhow::Error> for Text {
    fn from(error: &anyhow::Error) -> Self {
        Self::from(format!("{error:#}"))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// `a, b, c`, and past a dozen items a count of the rest.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(12).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
