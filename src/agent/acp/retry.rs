//! An agent's own wait between two tries at its provider.
//!
//! Several sleep through the whole of a `Retry-After`, be it hours, and each tells of it in its own way.

use std::sync::LazyLock;
use std::time::Duration;

use chrono::{DateTime, Utc};
use regex::Regex;
use serde_json::Value;
use tokio::sync::watch;

use crate::agent::{AgentCall, Complaint, Ending};
use crate::plan::Agent;
use crate::run::Time;
use crate::support::text::Text;

/// A limit per minute is best sat out in the conversation, which a pause would end.
const LONGEST_OWN_WAIT: Duration = Duration::from_secs(75);

/// The one that is under way, if any.
pub(super) type Retries = watch::Sender<Option<Retry>>;

#[derive(Clone, Debug)]
pub(super) struct Retry {
    /// What the provider said.
    pub error: Text,
    pub at: Option<Time>,
}

impl Retry {
    /// `at` is in Unix milliseconds.
    pub fn new(error: &str, at: Option<i64>) -> Self {
        Self { error: Text::from(error).shortened(2_000), at: at.and_then(DateTime::from_timestamp_millis) }
    }

    pub fn of_qwen(status: &Value) -> Option<Self> {
        let error = status["errorMessage"].as_str().filter(|_| status["active"] == true)?;
        Some(Self::new(error, status["retryAt"].as_i64()))
    }

    /// Codex does not say for how long.
    pub fn of_codex(error: &Value) -> Option<Self> {
        let details = error["additionalDetails"].as_str().or(error["message"].as_str());
        details.filter(|_| error["willRetry"] == true).map(|details| Self::new(details, None))
    }

    pub fn of_gemini(thought: &str) -> Option<Self> {
        static NOTE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?s)^\[Retry [0-9/]+\] (.*)\. Retrying in ([0-9]{1,6})s").expect("a valid pattern")
        });
        let found = NOTE.captures(thought)?;
        Some(Self::new(&found[1], Some(Utc::now().timestamp_millis() + found[2].parse::<i64>().ok()? * 1_000)))
    }

    fn wait(&self) -> Option<Duration> {
        (self.at? - Utc::now()).to_std().ok()
    }

    /// Whether the agent should be stopped rather than waited for.
    pub fn is_too_slow(&self, agent: &Agent) -> bool {
        match Complaint::in_error(agent, &self.error) {
            Some(Complaint::NoCredit) => true,
            Some(Complaint::SignedOut) => false,
            Some(Complaint::Limit | Complaint::Outage) | None => self.wait() > Some(LONGEST_OWN_WAIT),
        }
    }

    /// For an agent that was stopped while it waited. None if nothing shows that its provider was the cause.
    pub fn ending(&self, call: &AgentCall) -> Option<Ending> {
        let complaint = Complaint::in_error(call.agent, &self.error).or(self.at.map(|_| Complaint::Limit))?;
        // The agent's hope that there will be credit by then is not the provider's word.
        let wait = self.wait().filter(|_| complaint != Complaint::NoCredit);
        Some(call.not_its_fault(complaint, &self.error, wait))
    }
}
