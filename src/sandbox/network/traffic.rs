//! What a job has tried to reach.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::destination::Destination;
use crate::run::{MOST_NOTICES, Notice, NoticeKind};
use crate::sandbox::notices::Notices;
use crate::support::text::Text;

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// The whole job's.
    notices: Notices,
    recent: Arc<Mutex<Tried>>,
}

#[derive(Clone, Debug, Default)]
pub struct Tried {
    pub refused: Vec<Notice>,
    pub has_reached_any: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    NotListed,
    NotPublic,
}

impl Refusal {
    pub fn notice(self, to: &Destination) -> Notice {
        let name = if matches!(to.port, 80 | 443) && !to.host.contains(':') { to.host.clone() } else { to.to_string() };
        let detail = match self {
            Self::NotListed => format!(
                "{to} was refused. To allow it, commit `hosts = [\"{name}\"]` under `[network]` in reconvene.toml, or \
                 give the worker `--allow-host {name}`."
            ),
            Self::NotPublic => {
                format!(
                    "{to} was refused, since its address is not public. To allow it, give the worker `--allow-host {name}`."
                )
            }
        };
        Notice { kind: NoticeKind::BlockedHost, subject: to.to_string().into(), detail: detail.into() }
    }
}

impl Traffic {
    pub fn new(notices: Notices) -> Self {
        Self { notices, recent: Arc::default() }
    }

    fn recent(&self) -> MutexGuard<'_, Tried> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn note_refusal(&self, notice: Notice) {
        self.notices.add(notice.clone());
        let refused = &mut self.recent().refused;
        if refused.len() < MOST_NOTICES && !refused.contains(&notice) {
            refused.push(notice);
        }
    }

    pub(super) fn note_success(&self) {
        self.recent().has_reached_any = true;
    }

    /// What was tried since this was last asked.
    pub fn take(&self) -> Tried {
        std::mem::take(&mut self.recent())
    }
}

impl Tried {
    /// The account of a failure, with the refusals that may be its cause.
    pub fn explain(&self, failure: &str) -> Text {
        let lines = self.refused.iter().take(5).map(|notice| format!("\n[{}]", notice.detail));
        (failure.trim_end().to_owned() + &lines.collect::<String>()).trim_start().into()
    }

    pub fn shares_a_refusal_with(&self, other: &Self) -> bool {
        self.refused.iter().any(|notice| other.refused.contains(notice))
    }
}
