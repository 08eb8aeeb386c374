//! An agent's JSON-RPC error, and whose fault it is.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;

use crate::agent::Complaint;
use crate::plan::Agent;

const AUTH_REQUIRED: i64 = -32_000;
const QUOTA_EXCEEDED: i64 = -32_003;
const OVERLOADED: i64 = -32_004;

#[derive(Clone, Debug, Deserialize)]
pub(super) struct RpcError {
    /// Gemini gives the provider's HTTP status here, and 500 for any fault of its own.
    #[serde(default)]
    pub code: i64,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub data: Value,
}

impl RpcError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { code: 0, message: message.into(), data: Value::Null }
    }

    pub fn describe(&self) -> String {
        let details = ["details", "errorKind", "codexErrorInfo"].iter().filter_map(|key| self.data[key].as_str());
        [self.message.as_str()].into_iter().chain(details).collect::<Vec<_>>().join(": ")
    }

    pub fn complaint(&self, agent: &Agent) -> Option<Complaint> {
        let (said, kind) = (self.describe(), self.data["errorKind"].as_str());
        match (Complaint::in_error(agent, &said), self.code, kind) {
            (_, 402, _) => Some(Complaint::NoCredit),
            (Some(complaint), ..) => Some(complaint),
            // Qwen has other uses for these two codes, which it names in `errorKind`.
            (None, 429, _) | (None, QUOTA_EXCEEDED | OVERLOADED, None) => Some(Complaint::Limit),
            (None, 502..=504, _) => Some(Complaint::Outage),
            // Claude also calls it so when nothing answers, as at a mistyped address. Waiting would not cure that.
            (None, _, Some("server_error")) if !said.to_lowercase().contains("connect") => Some(Complaint::Outage),
            (None, AUTH_REQUIRED | 401, _) => Some(Complaint::SignedOut),
            (None, ..) => None,
        }
    }

    /// None for a time that has passed, with which the agent would be asked again at once, over and over.
    pub fn until_reset(&self) -> Option<Duration> {
        let moment = match &self.data["resetsAt"] {
            Value::String(text) => text.parse().ok()?,
            seconds => DateTime::from_timestamp(seconds.as_i64()?, 0)?,
        };
        (moment - Utc::now()).to_std().ok()
    }
}
