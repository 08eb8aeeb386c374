//! What an agent answers to a prompt.

use agent_client_protocol_schema::v1::StopReason;
use serde::Deserialize;

use crate::run::Usage;

/// The protocol's `PromptResponse`, with the token counts that agents add to it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PromptAnswer {
    pub stop_reason: StopReason,
    /// Counts in another shape must not fail the turn.
    #[serde(default)]
    usage: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    total_tokens: u64,
    input_tokens: u64,
    output_tokens: u64,
    cached_read_tokens: Option<u64>,
    cached_write_tokens: Option<u64>,
}

impl PromptAnswer {
    pub fn tokens(&self) -> Option<Usage> {
        let tokens = Tokens::deserialize(&self.usage).ok()?;
        // Some agents count cached input within `input_tokens` and some beside it. The total has it once.
        let parts = [Some(tokens.input_tokens), tokens.cached_read_tokens, tokens.cached_write_tokens];
        let with_cached = parts.into_iter().flatten().fold(0, u64::saturating_add);
        let is_beside = with_cached.saturating_add(tokens.output_tokens) <= tokens.total_tokens;
        let input = if is_beside { with_cached } else { tokens.input_tokens };
        Some(Usage { input_tokens: Some(input), output_tokens: Some(tokens.output_tokens), cost: None })
    }
}
