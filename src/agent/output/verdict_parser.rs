//! Which verdict a reviewer's whole answer gives. Where that is in doubt it gives none, and the reviewer is asked again.

use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;

use crate::agent::Scale;
use crate::run::Verdict;
use crate::support::output::Excerpt;

/// A rejection in a layout that is no verdict line: `Final verdict: RED`, a table's row, JSON, a heading above it.
static STRAY_REJECTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?im)^[ \t]*(?:[^>\s].*)?verdict[\W_]{1,12}(?:revise|red|fail)(?-u:\b)").expect("a valid pattern")
});

pub(crate) struct VerdictParser {
    scale: Scale,
    /// The reading of the last verdict line.
    last: Option<Option<Verdict>>,
    /// That of the last one outside code. One inside may be quoted from the work, so it cannot be milder.
    own: Option<Verdict>,
    /// What has been said since the last verdict line.
    afterwards: Excerpt,
    /// The character and the length of the fence that opened the current code block.
    fence: Option<(char, usize)>,
    emoji: Option<Verdict>,
    /// The end of the last piece, in case an emoji is split between two.
    seam: Vec<u8>,
}

impl VerdictParser {
    pub fn new(scale: Scale) -> Self {
        Self { scale, last: None, own: None, afterwards: Excerpt::default(), fence: None, emoji: None, seam: vec![] }
    }

    /// For all of the answer, in pieces of any size.
    pub fn look_for_emoji(&mut self, bytes: &[u8]) {
        if self.scale != Scale::Safety {
            return;
        }
        self.seam.extend(bytes.iter().take(3));
        for (emoji, verdict) in [("🔴", Verdict::Blocking), ("🟡", Verdict::Advisory)] {
            if [&self.seam, bytes].iter().any(|text| memmem::find(text, emoji.as_bytes()).is_some()) {
                self.emoji = self.emoji.max(Some(verdict));
            }
        }
        let end = if bytes.len() > 3 { bytes } else { &self.seam };
        self.seam = end[end.len().saturating_sub(3)..].to_vec();
    }

    pub fn follow_fences(&mut self, line: &str) {
        let Some(mark) = line.chars().next().filter(|mark| ['`', '~'].contains(mark)) else { return };
        let rest = line.trim_start_matches(mark);
        let length = line.len() - rest.len();
        match self.fence {
            None if length >= 3 && !rest.contains(mark) => self.fence = Some((mark, length)),
            Some((opened, least)) if mark == opened && length >= least && rest.is_empty() => self.fence = None,
            _ => {}
        }
    }

    pub fn hear_prose(&mut self, bytes: &[u8]) {
        self.afterwards.push(bytes);
    }

    /// `lead` ends with `VERDICT:`. `rest` follows it, and is None if the line is too long to read.
    pub fn hear_verdict(&mut self, lead: &str, rest: Option<&str>) {
        if rest.is_some_and(|rest| self.scale.is_legend(rest)) {
            return;
        }
        let said = rest.and_then(|rest| self.scale.read(rest));
        if self.fence.is_none() && !lead.starts_with("    ") && !lead.contains(['\t', '`']) {
            self.own = said;
        }
        (self.last, self.afterwards) = (Some(said.and(said.max(self.own))), Excerpt::default());
    }

    pub fn result(&self) -> Option<Verdict> {
        let is_contradicted = || STRAY_REJECTION.is_match(&self.afterwards.text());
        self.last.unwrap_or(self.emoji).filter(|&verdict| verdict > Verdict::Advisory || !is_contradicted())
    }
}
