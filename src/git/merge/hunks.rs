//! Where two texts differ, by lines.

use std::ops::Range;

use anyhow::Result;
use git2::{DiffOptions, Patch};

use crate::support::text::Text;

const MOST_LINES: usize = 20;

/// The lines that it replaces, and those that it puts there, counted from 0.
pub(super) struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// A missing last line break is no difference.
pub(super) fn hunks(old: &[u8], new: &[u8]) -> Result<Vec<Hunk>> {
    let [old, new] =
        [old, new].map(|text| [text, if text.ends_with(b"\n") || text.is_empty() { b"" } else { b"\n" }].concat());
    let patch = Patch::from_buffers(&old, None, &new, None, Some(DiffOptions::new().context_lines(0)))?;
    // Git gives the first line of a range, and for an empty one the line before it.
    let range = |start: u32, length: u32| {
        let start = (start - u32::from(length > 0)) as usize;
        start..start + length as usize
    };
    let hunk = |number| {
        let (hunk, _) = patch.hunk(number)?;
        Ok(Hunk { old: range(hunk.old_start(), hunk.old_lines()), new: range(hunk.new_start(), hunk.new_lines()) })
    };
    (0..patch.num_hunks()).map(hunk).collect()
}

/// The old lines of each hunk that overlaps `place`, or borders on it.
pub(super) fn near<'a>(hunks: &'a [Hunk], place: &Range<usize>) -> impl Iterator<Item = &'a Range<usize>> + use<'a> {
    let (later, end) = (&hunks[hunks.partition_point(|hunk| hunk.old.end < place.start)..], place.end);
    later.iter().map(|hunk| &hunk.old).take_while(move |old| old.start <= end)
}

/// Few enough for a card.
pub(super) fn abridged(lines: Vec<Text>) -> Vec<Text> {
    let rest = lines.len().checked_sub(MOST_LINES).filter(|&rest| rest > 0).map(|rest| format!("(and {rest} more)"));
    lines.iter().take(MOST_LINES).map(|line| line.headline(1_000)).chain(rest).map(Text::from).collect()
}
