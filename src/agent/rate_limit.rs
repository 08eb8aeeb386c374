//! Telling a provider's rate limit from a failure, and working out when to try again.

use std::sync::LazyLock;
use std::time::Duration;

use chrono::Utc;
use regex::Regex;

use crate::plan::{Agent, AgentName};
use crate::run::{Job, Pause};
use crate::text::Text;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Narrow, because an agent may well be working on rate limiting.
static IN_OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)(usage|rate|session|weekly|hour) limit (has been |was |is )?(reached|exceeded|hit)",
        r"|(hit|reached|exceeded) (your|the) ([a-z0-9-]+ ){0,2}(usage limit|rate limit|quota)|(hit|reached) your ([a-z0-9-]+ )?limit",
        r"|quota (exceeded|exhausted)|rate_limit_(error|exceeded)|resource_exhausted|(error|status):? 429\b",
    ))
});

static IN_ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)\b(429|529)\b|rate[ _-]?limit|usage[ _]limit|too many requests|quota|overloaded"));

static RETRY_TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)(?:retry|try again|resets?)[ -](?:in|after):? ([0-9]{1,6}(?:\.[0-9]+)?) ?(ms|[smhd])?|limit reached\|([0-9]{10})",
    )
});

#[derive(Clone, Debug, PartialEq)]
pub struct RateLimit {
    pub message: Text,
    pub retry_after: Option<Duration>,
}

impl RateLimit {
    pub(super) fn new(said: &str) -> Self {
        let last_line = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        Self { message: Text::from(last_line).headline(300).into(), retry_after: retry_after(said) }
    }

    /// Looks at the last lines only: a limit is the last thing that an agent says.
    pub fn in_output(agent: &Agent, said: &str) -> Option<Self> {
        let mut last_lines = said.lines().rev().filter(|line| !line.trim().is_empty()).take(4);
        let line = last_lines.find(|line| IN_OUTPUT.is_match(line) || is_own_pattern(agent, line))?;
        Some(Self { retry_after: retry_after(said), ..Self::new(line) })
    }

    /// For text that is known to be an error from the provider.
    pub(super) fn in_error(agent: &Agent, error: &str) -> Option<Self> {
        (IN_ERROR.is_match(error) || is_own_pattern(agent, error)).then(|| Self::new(error))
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

fn is_own_pattern(agent: &Agent, text: &str) -> bool {
    agent.rate_limit_patterns.iter().filter_map(|source| Regex::new(source).ok()).any(|own| own.is_match(text))
}

fn retry_after(said: &str) -> Option<Duration> {
    let found = RETRY_TIME.captures_iter(said).last()?;
    if let Some(moment) = found.get(3) {
        return Some(Duration::from_secs(
            moment.as_str().parse::<u64>().ok()?.saturating_sub(Utc::now().timestamp() as u64),
        ));
    }
    let unit = match found.get(2).map(|unit| unit.as_str().to_ascii_lowercase()).as_deref() {
        Some("ms") => 0.001,
        Some("m") => 60.0,
        Some("h") => 3_600.0,
        Some("d") => 86_400.0,
        _ => 1.0,
    };
    Some(Duration::from_secs_f64(found[1].parse::<f64>().ok()? * unit))
}
