//! Finding the verdict and hint lines in a gate's output, in one pass and in bounded memory.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::verdict_parser::VerdictParser;
use super::{file_hint, verdict};
use crate::agent::Scale;
use crate::run::Verdict;
use crate::support::limits;
use crate::support::output::Excerpt;
use crate::support::text::Text;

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
    /// The output without its marked lines, but with any remarks on them.
    pub feedback: Text,
}

#[derive(Default)]
pub struct MarkReader {
    verdict: Option<VerdictParser>,
    /// The workspace's real path, which hints may start with.
    workspace: String,
    line: Vec<u8>,
    /// The rest of an overlong line is passing through.
    is_spilling: bool,
    list: List,
    hints: Option<Vec<Text>>,
    seen_hints: HashSet<String>,
    feedback: Excerpt,
}

/// Where the reader is in a list below `TARGET_FILES:`.
#[derive(Clone, Copy, Default, PartialEq)]
enum List {
    #[default]
    Outside,
    Expected,
    Inside,
    /// The last line ended in a comma.
    Continued,
}

impl MarkReader {
    /// A `build-test` gate has no scale: its exit status is its verdict.
    pub fn new(scale: Option<Scale>, workspace: &str) -> Self {
        Self { verdict: scale.map(VerdictParser::new), workspace: format!("{workspace}/"), ..Self::default() }
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        if let Some(verdict) = &mut self.verdict {
            verdict.look_for_emoji(bytes);
        }
        while !bytes.is_empty() {
            // Every marked line has a colon, so whole lines before the next one, or the next fence, need no look.
            if self.line.is_empty() && !self.is_spilling && self.list == List::Outside {
                let plain = memchr::memchr3(b':', b'`', b'~', bytes).unwrap_or(bytes.len());
                let (prose, rest) = bytes.split_at(memchr::memrchr(b'\n', &bytes[..plain]).map_or(0, |end| end + 1));
                self.keep(prose);
                bytes = rest;
            }
            let (piece, rest) = bytes.split_at(memchr::memchr(b'\n', bytes).map_or(bytes.len(), |end| end + 1));
            if self.is_spilling {
                self.keep(piece);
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
        let verdict = self.verdict.and_then(|verdict| verdict.result());
        Marks { verdict, target_files: self.hints, feedback: self.feedback.text() }
    }

    fn keep(&mut self, prose: &[u8]) {
        self.feedback.push(prose);
        if let Some(verdict) = &mut self.verdict {
            verdict.hear_prose(prose);
        }
    }

    /// What a marked line says besides its answer may be the only reason that the author gets.
    fn keep_remark(&mut self, remark: &str) {
        self.feedback.push(remark.trim_matches(['*', '_', ' ']).as_bytes());
        self.feedback.push(b"\n");
    }

    fn end_line(&mut self) {
        let mut raw = std::mem::take(&mut self.line);
        let decoded = String::from_utf8_lossy(&raw);
        let line = if raw.contains(&0x1b) { console::strip_ansi_codes(&decoded) } else { (&*decoded).into() };
        let is_overlong = raw.len() > LONGEST_LINE;
        if let Some(verdict) = &mut self.verdict {
            verdict.follow_fences(line.trim());
        }
        if !self.take_marked(&line, is_overlong) || is_overlong {
            self.keep(&raw);
        }
        raw.clear();
        self.line = raw;
    }

    fn take_marked(&mut self, line: &str, is_overlong: bool) -> bool {
        let Some(found) = MARKED.is_match(line).then(|| MARKED.captures(line)).flatten() else {
            return self.list != List::Outside && self.take_list_item(line, is_overlong);
        };
        self.list = List::Outside;
        let rest = line[found[0].len()..].trim();
        if found.get(2).is_some() {
            let Some(verdict) = &mut self.verdict else { return true };
            verdict.hear_verdict(&found[0], (!is_overlong).then_some(rest));
            if !is_overlong && is_remark(verdict::other_words(rest)) {
                self.keep_remark(rest);
            }
        } else if !is_overlong {
            // Emphasis that opened before the label closes after the colon, or at the end of the line.
            let unclosed: String = if found[3].is_empty() { found[1].chars().rev().collect() } else { String::new() };
            let closed = line[found[0].len()..].strip_prefix(&unclosed).or(rest.strip_suffix(&unclosed));
            let list = closed.or(rest.strip_prefix(&unclosed)).unwrap_or(rest);
            self.take_hints(list);
            if list.trim().is_empty() {
                self.list = List::Expected;
            } else if list.trim().ends_with(',') {
                self.list = List::Continued;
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
            None if self.list == List::Inside && line.trim().is_empty() => return false,
            // It may as well be prose, so it stays in the feedback.
            None if self.list == List::Continued && !is_overlong => {
                self.add_hints(line);
                self.list = if line.trim().ends_with(',') { List::Continued } else { List::Outside };
                return false;
            }
            None => self.list = List::Outside,
        }
        self.list != List::Outside
    }

    fn take_hints(&mut self, list: &str) {
        self.add_hints(list);
        if is_remark(list.split_whitespace().skip(1)) {
            self.keep_remark(list.trim());
        }
    }

    fn add_hints(&mut self, list: &str) {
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

/// More than "or", or "the loop".
fn is_remark<'a>(words: impl Iterator<Item = &'a str>) -> bool {
    words.filter(|word| word.chars().all(char::is_alphabetic)).flat_map(str::chars).nth(9).is_some()
}
