//! The template for a delivered commit's message.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::text::Text;

const LONGEST: usize = 4_000;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{|\}\}|\{([^{}\n]*)\}").expect("a valid pattern"));

/// Text with `{title}`, `{goal}` and `{labels.NAME}` in it. `{{` and `}}` stand for braces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct MessageTemplate(Text);

impl MessageTemplate {
    /// Each value is one line, so none can add a trailer.
    pub fn fill(&self, title: &str, goal: &Text, labels: &BTreeMap<Text, Text>) -> String {
        let value = |found: &Captures| match found.get(1).map(|name| name.as_str().trim()) {
            None => found[0][..1].to_owned(),
            Some("title") => title.to_owned(),
            Some("goal") => goal.headline(200),
            Some(other) => label(other).and_then(|it| labels.get(&it)).map(|it| it.headline(200)).unwrap_or_default(),
        };
        PLACEHOLDER.replace_all(&self.0, value).trim().to_owned()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        PLACEHOLDER.captures_iter(&self.0).filter_map(|found| Some(found.get(1)?.as_str().trim()))
    }

    /// The labels that a plan must have.
    pub(super) fn labels(&self) -> impl Iterator<Item = Text> {
        self.names().filter_map(label)
    }

    pub(super) fn fault(&self) -> Option<String> {
        if self.0.is_blank() || self.0.len() > LONGEST {
            return Some("give 1 to 4,000 bytes, or leave it out".to_owned());
        }
        let unknown = self.names().find(|name| !["title", "goal"].contains(name) && label(name).is_none())?;
        Some(format!("{{{unknown}}} is unknown; use {{title}}, {{goal}} or {{labels.NAME}}, and {{{{ for a brace"))
    }
}

fn label(placeholder: &str) -> Option<Text> {
    placeholder.strip_prefix("labels.").map(Text::from)
}
