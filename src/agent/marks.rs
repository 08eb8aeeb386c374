//! Finding the verdict and hint lines in a gate's output, in one pass and in bounded memory.

use std::collections::HashSet;
use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;

use super::{Scale, file_hint};
use crate::limits;
use crate::output::Excerpt;
use crate::run::Verdict;
use crate::text::Text;

/// A longer line is prose, or an unreadable verdict if it starts like one.
const LONGEST_LINE: usize = 64 << 10;

const BULLET: &str = r"(?:[-*+•]|[0-9]{1,3}[.)])\s+";

static MARKED: LazyLock<Regex> = LazyLock::new(|| {
    let marked = format!(r"^[\s\u{{feff}}]*(?:{BULLET}|#+\s*)*([*_`]*)(?i-u:(verdict)|target\\?[_ ]files)([*_`]*)\s*:");
    Regex::new(&marked).expect("a valid pattern")
});
static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!(r"^\s*{BULLET}")).expect("a valid pattern"));

#[derive(Clone, Debug, PartialEq)]
pub struct Marks {
    /// None if it is missing or unreadable.
    pub verdict: Option<Verdict>,
    pub target_files: Option<Vec<Text>>,
    /// The output without its marked lines.
    pub feedback: Text,
}

#[derive(Default)]
pub struct MarkReader {
    scale: Option<Scale>,
    /// The workspace's real path, which hints may start with.
    workspace: String,
    line: Vec<u8>,
    /// The rest of an overlong line is passing through.
    is_spilling: bool,
    list: List,
    /// The reading of the last verdict line.
    verdict: Option<Option<Verdict>>,
    /// That of the last one outside a code block. One inside may be quoted from the work, so it cannot be milder.
    own_verdict: Option<Verdict>,
    /// The character and the length of the fence that opened the current code block.
    fence: Option<(char, usize)>,
    emoji: Option<Verdict>,
    /// The end of the last piece, in case an emoji is split between two.
    seam: Vec<u8>,
    hints: Option<Vec<Text>>,
    seen_hints: HashSet<String>,
    feedback: Excerpt,
}

/// Where the reader is in a bullet list below `TARGET_FILES:`.
#[derive(Clone, Copy, Default, PartialEq)]
enum List {
    #[default]
    Outside,
    Expected,
    Inside,
}

impl MarkReader {
    /// A `build-test` gate has no scale: its exit status is its verdict.
    pub fn new(scale: Option<Scale>, workspace: &str) -> Self {
        Self { scale, workspace: format!("{workspace}/"), ..Self::default() }
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        if self.scale == Some(Scale::Safety) {
            self.look_for_emoji(bytes);
        }
        while !bytes.is_empty() {
            // Every marked line has a colon, so whole lines before the next one, or the next fence, need no look.
            if self.line.is_empty() && !self.is_spilling && self.list == List::Outside {
                let plain = memchr::memchr3(b':', b'`', b'~', bytes).unwrap_or(bytes.len());
                let (prose, rest) = bytes.split_at(memchr::memrchr(b'\n', &bytes[..plain]).map_or(0, |end| end + 1));
                self.feedback.push(prose);
                bytes = rest;
            }
            let (piece, rest) = bytes.split_at(memchr::memchr(b'\n', bytes).map_or(bytes.len(), |end| end + 1));
            if self.is_spilling {
                self.feedback.push(piece);
            } else {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line();
                self.is_spilling = false;
            } else if self.line.len() > LONGEST_LINE {
                self.end_line();
                self.is_spilling = true;
            }
            bytes = rest;
        }
    }

    pub fn finish(mut self) -> Marks {
        self.end_line();
        Marks { verdict: self.verdict.unwrap_or(self.emoji), target_files: self.hints, feedback: self.feedback.text() }
    }

    fn look_for_emoji(&mut self, bytes: &[u8]) {
        self.seam.extend(bytes.iter().take(3));
        for (emoji, verdict) in [("🔴", Verdict::Blocking), ("🟡", Verdict::Advisory)] {
            if [&self.seam, bytes].iter().any(|text| memmem::find(text, emoji.as_bytes()).is_some()) {
                self.emoji = self.emoji.max(Some(verdict));
            }
        }
        let end = if bytes.len() > 3 { bytes } else { &self.seam };
        self.seam = end[end.len().saturating_sub(3)..].to_vec();
    }

    fn end_line(&mut self) {
        let mut raw = std::mem::take(&mut self.line);
        let decoded = String::from_utf8_lossy(&raw);
        let line = if raw.contains(&0x1b) { console::strip_ansi_codes(&decoded) } else { (&*decoded).into() };
        let is_overlong = raw.len() > LONGEST_LINE;
        self.follow_fences(line.trim());
        if !self.take_marked(&line, is_overlong) || is_overlong {
            self.feedback.push(&raw);
        }
        raw.clear();
        self.line = raw;
    }

    fn follow_fences(&mut self, line: &str) {
        let Some(mark) = line.chars().next().filter(|mark| ['`', '~'].contains(mark)) else { return };
        let rest = line.trim_start_matches(mark);
        let length = line.len() - rest.len();
        match self.fence {
            None if length >= 3 && !rest.contains(mark) => self.fence = Some((mark, length)),
            Some((opened, least)) if mark == opened && length >= least && rest.is_empty() => self.fence = None,
            _ => {}
        }
    }

    fn take_marked(&mut self, line: &str, is_overlong: bool) -> bool {
        let Some(found) = MARKED.is_match(line).then(|| MARKED.captures(line)).flatten() else {
            return self.list != List::Outside && self.take_list_item(line, is_overlong);
        };
        self.list = List::Outside;
        let rest = line[found[0].len()..].trim();
        if found.get(2).is_some() {
            if let Some(scale) = self.scale.filter(|scale| is_overlong || !scale.is_legend(rest)) {
                let said = scale.read(rest).filter(|_| !is_overlong);
                if self.fence.is_none() && !line.starts_with("    ") && !line.starts_with('\t') {
                    self.own_verdict = said;
                }
                self.verdict = Some(said.and(said.max(self.own_verdict)));
            }
        } else if !is_overlong {
            // Emphasis that opened before the label closes after the colon, or at the end of the line.
            let unclosed: String = if found[3].is_empty() { found[1].chars().rev().collect() } else { String::new() };
            let closed = line[found[0].len()..].strip_prefix(&unclosed).or(rest.strip_suffix(&unclosed));
            let list = closed.or(rest.strip_prefix(&unclosed)).unwrap_or(rest);
            self.take_hints(list);
            if list.trim().is_empty() {
                self.list = List::Expected;
            }
        }
        true
    }

    fn take_list_item(&mut self, line: &str, is_overlong: bool) -> bool {
        match LIST_ITEM.find(line).filter(|_| !is_overlong) {
            Some(bullet) => {
                self.list = List::Inside;
                self.take_hints(&line[bullet.end()..]);
            }
            None if self.list == List::Expected && line.trim().is_empty() => {}
            None => self.list = List::Outside,
        }
        self.list != List::Outside
    }

    fn take_hints(&mut self, list: &str) {
        let hints = self.hints.get_or_insert_default();
        if hints.len() < limits::FILE_HINTS {
            let paths =
                file_hint::split(list).into_iter().map(|path| path.strip_prefix(&self.workspace).unwrap_or(path));
            let new = paths.filter(|path| {
                path.len() <= 4_096 && !self.seen_hints.contains(*path) && self.seen_hints.insert((*path).to_owned())
            });
            hints.extend(new.take(limits::FILE_HINTS - hints.len()).map(Text::from));
        }
    }
}
