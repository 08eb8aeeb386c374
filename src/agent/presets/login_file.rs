//! What is in a login file, and which of two logins is the one to keep.

use std::collections::BTreeMap;

use chrono::DateTime;
use serde_json::Value;

/// A file holds one login, or one for each provider or server. The fields are JSON pointers into a login.
pub struct LoginFile {
    /// Below the home.
    pub path: &'static str,
    pub access_token: &'static str,
    /// A refresh may replace these, but never empties them.
    pub other_secrets: &'static [&'static str],
    /// A time that each refresh raises, in milliseconds or as RFC 3339 text.
    pub stamp: &'static str,
}

impl LoginFile {
    /// Those that can be refreshed, by their pointers. An API key is not one.
    fn logins<'a>(&self, file: &'a Value) -> BTreeMap<String, &'a Value> {
        let (mut logins, mut unseen) = (BTreeMap::new(), vec![(String::new(), file)]);
        while let Some((pointer, value)) = unseen.pop() {
            if value.pointer(self.access_token).is_some() {
                logins.insert(pointer, value);
            } else if let Some(fields) = value.as_object() {
                let below = |name: &str| format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
                unseen.extend(fields.iter().map(|(name, field)| (below(name), field)));
            }
        }
        logins
    }

    pub(crate) fn can_be_refreshed(&self, file: &Value) -> bool {
        !self.logins(file).is_empty()
    }

    /// `file` with each login for which `offer` has a complete and newer one replaced. None if there is none.
    pub(crate) fn renewed(&self, file: &Value, offer: &Value) -> Option<Value> {
        let mut renewed = file.clone();
        for (pointer, old) in self.logins(file) {
            let is_better = |new: &&Value| self.is_complete(new, old) && self.time(new) > self.time(old);
            if let Some(new) = offer.pointer(&pointer).filter(is_better) {
                *renewed.pointer_mut(&pointer)? = new.clone();
            }
        }
        (renewed != *file).then_some(renewed)
    }

    /// Whether a login that worked in `before` is emptied or gone in `after`.
    pub(crate) fn is_spoiled(&self, before: &Value, after: &Value) -> bool {
        self.logins(before).into_iter().any(|(pointer, old)| {
            self.is_complete(old, old) && !after.pointer(&pointer).is_some_and(|new| self.is_complete(new, old))
        })
    }

    /// Whether `after` has a complete login with other tokens than in `before`.
    pub(crate) fn has_other_login(&self, before: &Value, after: &Value) -> bool {
        self.logins(before).into_iter().any(|(pointer, old)| {
            let differs = |new: &Value| self.secrets().any(|field| secret(new, field) != secret(old, field));
            after.pointer(&pointer).is_some_and(|new| self.is_complete(new, old) && differs(new))
        })
    }

    fn secrets(&self) -> impl Iterator<Item = &str> {
        self.other_secrets.iter().copied().chain([self.access_token])
    }

    fn is_complete(&self, new: &Value, old: &Value) -> bool {
        let is_kept = |field| secret(new, field).is_some() || secret(old, field).is_none();
        secret(new, self.access_token).is_some() && self.secrets().all(is_kept)
    }

    fn time(&self, login: &Value) -> Option<f64> {
        match login.pointer(self.stamp)? {
            Value::String(text) => Some(DateTime::parse_from_rfc3339(text).ok()?.timestamp_millis() as f64),
            number => number.as_f64(),
        }
    }
}

fn secret<'a>(login: &'a Value, field: &str) -> Option<&'a str> {
    login.pointer(field)?.as_str().filter(|secret| !secret.trim().is_empty())
}
