//! Keeping the user's login file and an agent's copy of it in step.
//!
//! A refresh can void the old tokens, so the user's file and every other copy must get the new ones, and soon. Of two
//! agents that refresh at once, one is refused, and may then empty or delete its copy.

use std::convert::Infallible;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rustix::fs::{Mode, OFlags};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::login_file::LoginFile;
use crate::home::{remove, write_private};

const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
/// The loser may be refused before the winner has its answer, let alone has saved it.
const WAIT_FOR_WINNER: Duration = Duration::from_secs(10);

/// When dropped, a refreshed login is carried back and the copy is deleted.
pub(crate) struct LentLogin {
    format: &'static LoginFile,
    original: PathBuf,
    copy: PathBuf,
    /// What was last put into the copy.
    lent: Value,
    /// What the agent started with, and its own refreshes. It need not have noticed what was carried in since.
    known: Value,
    was_spoiled: bool,
}

struct Contents {
    bytes: Vec<u8>,
    json: Value,
}

impl LentLogin {
    /// `copy` has just been given `contents`.
    pub fn new(format: &'static LoginFile, original: &Path, copy: PathBuf, contents: &[u8]) -> Result<Self> {
        let lent: Value = serde_json::from_slice(contents).unwrap_or_default();
        Ok(Self { format, original: original.canonicalize()?, copy, known: lent.clone(), lent, was_spoiled: false })
    }

    pub async fn keep_in_step(&mut self) -> Infallible {
        loop {
            sleep(BETWEEN_LOOKS).await;
            // After a failed write, the copy is the only one that has the new tokens.
            if self.carry_back().is_ok() {
                self.carry_in();
            }
        }
    }

    /// Whether the agent has at any time emptied or deleted a login in its copy.
    pub fn was_spoiled(&mut self) -> bool {
        let _ = self.carry_back();
        self.was_spoiled
    }

    /// Whether the user's file has, or shortly gets, a login that this agent neither started with nor made.
    pub async fn is_superseded(&self) -> bool {
        let has_other = || read(&self.original).is_some_and(|now| self.format.has_other_login(&self.known, &now.json));
        let arrival = async {
            while !has_other() {
                sleep(BETWEEN_LOOKS).await;
            }
        };
        self.format.can_be_refreshed(&self.known) && timeout(WAIT_FOR_WINNER, arrival).await.is_ok()
    }

    fn carry_in(&mut self) {
        if let Some(users) = read(&self.original).filter(|users| users.json != self.lent)
            && (read(&self.copy).is_some_and(|copy| copy.json == users.json)
                || write_private(&self.copy, &users.bytes).is_ok())
        {
            self.lent = users.json;
        }
    }

    fn carry_back(&mut self) -> Result<()> {
        let copy = read(&self.copy);
        self.was_spoiled |= self.format.is_spoiled(&self.lent, copy.as_ref().map_or(&Value::Null, |copy| &copy.json));
        let Some(copy) = copy.filter(|copy| self.format.renewed(&self.lent, &copy.json).is_some()) else {
            return Ok(());
        };
        // Other jobs and workers do the same. The lock is the folder's, since each write replaces the file.
        let _lock = self.original.parent().and_then(|folder| File::open(folder).ok()).filter(|it| it.lock().is_ok());
        if let Some(renewed) = read(&self.original).and_then(|users| self.format.renewed(&users.json, &copy.json)) {
            let bytes = if renewed == copy.json { copy.bytes } else { serde_json::to_vec_pretty(&renewed)? };
            write_private(&self.original, bytes)?;
        }
        if let Some(known) = self.format.renewed(&self.known, &copy.json) {
            self.known = known;
        }
        Ok(())
    }
}

impl Drop for LentLogin {
    fn drop(&mut self) {
        if let Err(error) = self.carry_back() {
            tracing::warn!("a refreshed login could not be saved: {error:#}");
        }
        let _ = remove(&self.copy);
    }
}

/// The agent controls the copy's path. Through a link it could have the worker hand it any file on the machine.
fn read(path: &Path) -> Option<Contents> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut bytes = Vec::new();
    File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?).take(1 << 20).read_to_end(&mut bytes).ok()?;
    Some(Contents { json: Value::Object(serde_json::from_slice(&bytes).ok()?), bytes })
}
