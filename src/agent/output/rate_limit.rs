//! A provider's rate limit or outage, and when to try again.

use std::time::Duration;

use chrono::{SubsecRound, Utc};
use jiff::ZonedDateTime;

use super::complaint;
use super::retry_time::stated_wait;
use crate::plan::{Agent, AgentName};
use crate::run::{Job, Pause};
use crate::support::text::Text;

/// No job waits longer in all. The pause holds that agent in every run, so it must not outlast them by days.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_hours(24);

#[derive(Clone, Debug, PartialEq)]
pub struct RateLimit {
    pub message: Text,
    pub retry_after: Option<Duration>,
    /// The provider has failed, rather than refused.
    pub is_outage: bool,
}

impl RateLimit {
    pub(crate) fn new(said: &str) -> Self {
        let last_line = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        let retry_after = stated_wait(said, &ZonedDateTime::now());
        Self { message: Text::from(last_line).headline(300).into(), retry_after, is_outage: false }
    }

    /// For text that may just as well be about the work.
    pub fn in_output(agent: &Agent, said: &str) -> Option<Self> {
        let line = complaint::limit_line(agent, said)?;
        Some(Self { retry_after: stated_wait(said, &ZonedDateTime::now()), ..Self::new(line) })
    }

    /// With no time given, each pause is as long as all before it, from 5 seconds up to 15 minutes.
    pub fn pause(&self, job: &Job, agent: &AgentName) -> Pause {
        let wait = self.retry_after.unwrap_or(Duration::from_secs(job.paused_seconds.clamp(5, 900).into()));
        let state = if self.is_outage { "waits for its provider" } else { "is rate limited" };
        let length =
            if wait > LONGEST_PAUSE { format!(" for {} more hours", wait.as_secs() / 3_600) } else { String::new() };
        let detail = if self.message.is_blank() { String::new() } else { format!(": {}", self.message) };
        let until = Utc::now() + wait.clamp(Duration::from_secs(1), LONGEST_PAUSE);
        Pause { reason: format!("{agent} {state}{length}{detail}").into(), until: until.trunc_subsecs(3) }
    }
}
