//! The notices that a job has raised.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::run::{MOST_NOTICES, Notice};

/// Each is held once, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Notices(Arc<Mutex<Vec<Notice>>>);

impl Notices {
    fn lock(&self) -> MutexGuard<'_, Vec<Notice>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, notice: Notice) {
        let mut known = self.lock();
        if known.iter().filter(|it| it.kind == notice.kind).count() < MOST_NOTICES && !known.contains(&notice) {
            known.push(notice);
        }
    }

    /// All but the first `count`.
    pub fn after(&self, count: usize) -> Vec<Notice> {
        self.lock()[count..].to_vec()
    }
}
