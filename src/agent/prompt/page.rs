//! Laying a prompt out.

use std::fmt::Write;

#[derive(Default)]
pub(super) struct Page(pub String);

impl Page {
    pub fn text(&mut self, text: impl AsRef<str>) {
        let _ = write!(self.0, "{}\n\n", text.as_ref().trim_end());
    }

    pub fn section(&mut self, title: &str, body: impl AsRef<str>) {
        if !body.as_ref().trim().is_empty() {
            self.text(format!("# {title}"));
            self.text(body);
        }
    }
}

/// A quoted line is never a verdict or a hint, so a reviewer that repeats its prompt cannot be made to pass by it.
pub(super) fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}\n")).collect()
}

pub(super) fn bullets<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!("- {item}\n")).collect()
}
