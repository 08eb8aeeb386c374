//! A provider's rate limit, and when to try again.

use std::sync::LazyLock;
use std::time::Duration;

use chrono::Utc;
use regex::Regex;

use super::complaint;
use crate::plan::{Agent, AgentName};
use crate::run::{Job, Pause};
use crate::support::text::Text;

static RETRY_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let source = concat!(
        r"(?i-u)(?:retry|try again|resets?)[ -](?:in|after):? ([0-9]{1,6}(?:\.[0-9]+)?) ?(ms|milli|[smhd])?",
        r"|limit reached\|([0-9]{10})",
    );
    Regex::new(source).expect("a valid pattern")
});

#[derive(Clone, Debug, PartialEq)]
pub struct RateLimit {
    pub message: Text,
    pub retry_after: Option<Duration>,
}

impl RateLimit {
    pub(crate) fn new(said: &str) -> Self {
        let last_line = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        Self { message: Text::from(last_line).headline(300).into(), retry_after: retry_after(said) }
    }

    /// For text that may just as well be about the work.
    pub fn in_output(agent: &Agent, said: &str) -> Option<Self> {
        complaint::limit_line(agent, said).map(|line| Self { retry_after: retry_after(said), ..Self::new(line) })
    }

    /// With no time given, each pause is as long as all before it, from 5 seconds up to 15 minutes.
    pub fn pause(&self, job: &Job, agent: &AgentName) -> Pause {
        let wait = self.retry_after.unwrap_or(Duration::from_secs(job.paused_seconds.clamp(5, 900).into()));
        let detail = if self.message.is_blank() { String::new() } else { format!(": {}", self.message) };
        let until = Utc::now() + wait.clamp(Duration::from_secs(1), Duration::from_secs(6 * 3_600));
        Pause {
            reason: format!("{agent} is rate limited{detail}").into(),
            until: chrono::SubsecRound::trunc_subsecs(until, 3),
        }
    }
}

fn retry_after(said: &str) -> Option<Duration> {
    let found = RETRY_TIME.captures_iter(said).last()?;
    if let Some(moment) = found.get(3) {
        return Some(Duration::from_secs(
            moment.as_str().parse::<u64>().ok()?.saturating_sub(Utc::now().timestamp() as u64),
        ));
    }
    let unit = match found.get(2).map(|unit| unit.as_str().to_ascii_lowercase()).as_deref() {
        Some("ms" | "milli") => 0.001,
        Some("m") => 60.0,
        Some("h") => 3_600.0,
        Some("d") => 86_400.0,
        _ => 1.0,
    };
    Some(Duration::from_secs_f64(found[1].parse::<f64>().ok()? * unit))
}
