//! The last answer from each address, for conditional requests. GitHub does not count a 304 against the rate limit.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use url::Url;

use super::client::Answer;

const MOST_BYTES: usize = 32 << 20;
/// About what an answer's headers and address take.
const OVERHEAD_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Cache {
    answers: HashMap<Url, (Arc<Answer>, Instant)>,
    bytes: usize,
}

impl Cache {
    pub fn get(&mut self, url: &Url) -> Option<Arc<Answer>> {
        let (answer, used) = self.answers.get_mut(url)?;
        *used = Instant::now();
        Some(Arc::clone(answer))
    }

    pub fn keep(&mut self, url: &Url, answer: Arc<Answer>) {
        self.forget(url);
        self.bytes += answer.body.len() + OVERHEAD_BYTES;
        self.answers.insert(url.clone(), (answer, Instant::now()));
        while self.bytes > MOST_BYTES
            && let Some((oldest, _)) = self.answers.iter().min_by_key(|(_, (_, used))| *used)
        {
            self.forget(&oldest.clone());
        }
    }

    pub fn forget(&mut self, url: &Url) {
        if let Some((answer, _)) = self.answers.remove(url) {
            self.bytes -= answer.body.len() + OVERHEAD_BYTES;
        }
    }
}
