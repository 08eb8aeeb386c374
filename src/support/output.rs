//! Output of any size, in bounded memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::text::Text;

/// The start and the end of a stream of bytes.
#[derive(Clone, Debug)]
pub struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    head_limit: usize,
    tail_limit: usize,
    left_out: u64,
}

impl Default for Excerpt {
    fn default() -> Self {
        Self::new(16 << 10, 48 << 10)
    }
}

impl Excerpt {
    pub fn new(head_limit: usize, tail_limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), head_limit, tail_limit, left_out: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_limit - self.head.len()));
        self.head.extend_from_slice(head);
        let (skipped, rest) = rest.split_at(rest.len().saturating_sub(self.tail_limit));
        let overflow = (self.tail.len() + rest.len()).saturating_sub(self.tail_limit);
        self.tail.drain(..overflow);
        self.tail.extend(rest);
        self.left_out += (skipped.len() + overflow) as u64;
    }

    fn bytes(&self) -> Vec<u8> {
        let mut bytes = self.head.clone();
        if self.left_out > 0 {
            bytes.extend(format!("\n[... {} bytes left out ...]\n", self.left_out).bytes());
        }
        bytes.extend(&self.tail);
        bytes
    }

    /// As it was written, where `text` trims it.
    pub fn whole(&self) -> Text {
        Text::from_bytes(&self.bytes())
    }

    pub fn text(&self) -> Text {
        Text::from_bytes(self.bytes().trim_ascii())
    }
}

/// What a job has printed since its log was last stored.
#[derive(Clone, Debug, Default)]
pub struct Log(Arc<Mutex<Excerpt>>);

impl Log {
    fn lock(&self) -> MutexGuard<'_, Excerpt> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self, bytes: &[u8]) {
        self.lock().push(bytes);
    }

    /// Empties the log, except for a last character or colour code whose bytes have not all come yet.
    pub fn take(&self) -> Option<Text> {
        let mut excerpt = self.lock();
        let bytes = std::mem::take(&mut *excerpt).bytes();
        let unfinished = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let (whole, rest) = bytes.split_at(unfinished_colour(&bytes).unwrap_or(bytes.len() - unfinished));
        excerpt.push(rest);
        (!whole.is_empty()).then(|| Text::from_bytes(whole))
    }
}

/// Where a colour code starts that the bytes end in the middle of.
fn unfinished_colour(bytes: &[u8]) -> Option<usize> {
    let numbers = bytes.iter().rev().take(64).take_while(|byte| byte.is_ascii_digit() || b"[;".contains(byte)).count();
    (bytes.len() - numbers).checked_sub(1).filter(|&start| bytes[start] == 0x1b)
}
