//! A conversation's folder on this host. It outlives its turn only if a later turn may continue it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::home::{Home, private_dir, remove, write_private};
use crate::plan::Agent;
use crate::run::{ChildRunId, Cost, Time};

/// For a job that is still running, whose folder has no record yet or an old one.
const GRACE: Duration = Duration::from_secs(24 * 3_600);

pub struct Session {
    id: Uuid,
    folder: PathBuf,
    /// None for a folder that goes when this is dropped.
    retention: Option<Duration>,
}

/// What the worker knows of a conversation. The agent cannot see or change it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// The agent's own name for it.
    pub acp_session: Option<String>,
    pub workspace: PathBuf,
    /// Agents report cost for the whole conversation.
    pub cost_so_far: Cost,
    keep_until: Time,
}

impl Session {
    /// For one job only.
    pub fn passing(home: &Home, id: Uuid) -> Result<Self> {
        let session = Self { id, folder: home.sessions().join(Uuid::new_v4().to_string()), retention: None };
        private_dir(session.own_folder()).map(|_| session)
    }

    /// Starts the child run's conversation, in place of any that a lost attempt began.
    pub fn lasting(home: &Home, id: ChildRunId, retention: Duration) -> Result<Self> {
        let session = Self::of(home, id, retention);
        remove(&session.folder)?;
        private_dir(session.own_folder())?;
        session.save(Record::default()).map(|()| session)
    }

    pub fn resume(home: &Home, id: ChildRunId, retention: Duration) -> Option<Self> {
        let session = Self::of(home, id, retention);
        let is_whole = session.own_folder().is_dir() && session.folder.join("record.json").exists();
        (is_whole && session.save(session.record()).is_ok()).then_some(session)
    }

    fn of(home: &Home, id: ChildRunId, retention: Duration) -> Self {
        Self { id: id.0, folder: home.sessions().join(id.to_string()), retention: Some(retention) }
    }

    pub fn id(&self) -> Uuid {
        self.id
    }

    /// Whether there is a conversation to continue. A command keeps its own, so it may always have one.
    pub fn has_begun(&self, agent: &Agent) -> bool {
        agent.command.is_some() || self.record().acp_session.is_some()
    }

    /// `RECONVENE_SESSION_DIR`.
    pub(super) fn own_folder(&self) -> PathBuf {
        self.folder.join("own")
    }

    /// Stands in for one of the agent's folders in the home.
    pub(super) fn state_folder(&self, name: &str) -> Result<PathBuf> {
        private_dir(self.folder.join(format!("state-{}", name.replace('/', "-"))))
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub(super) fn record(&self) -> Record {
        read_record(&self.folder).unwrap_or_default()
    }

    pub(super) fn save(&self, record: Record) -> Result<()> {
        let keep_until = Utc::now() + self.retention.unwrap_or_default() + GRACE;
        write_private(&self.folder.join("record.json"), serde_json::to_vec(&Record { keep_until, ..record })?)
    }

    /// Deletes the conversations that can no longer be resumed, and those that a killed worker left.
    pub fn remove_expired(home: &Home) {
        let keep_until = |folder: &Path| match read_record(folder) {
            Some(record) => Some(record.keep_until),
            None => Some(Time::from(folder.metadata().ok()?.modified().ok()?) + GRACE),
        };
        for folder in fs::read_dir(home.sessions()).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if keep_until(&folder).is_some_and(|until| until < Utc::now()) {
                let _ = remove(&folder);
            }
        }
    }
}

fn read_record(folder: &Path) -> Option<Record> {
    serde_json::from_slice(&fs::read(folder.join("record.json")).ok()?).ok()
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.retention.is_none() {
            let _ = remove(&self.folder);
        }
    }
}
