//! What an agent says and does during its turn.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::{ContentBlock, ContentChunk, MessageId, SessionUpdate, ToolCallId};
use serde_json::Value;

use super::retry::{Retries, Retry};
use crate::run::{Cost, Usage};
use crate::support::output::{Excerpt, Log};
use crate::support::text::Text;

/// How adapters begin an error that they pass off as a message, before ending the turn as if all were well.
const ERROR_OPENINGS: [&str; 3] = ["Error: ", "API Error: ", "exceeded retry limit"];
/// The same, for an adapter's remark on its own doings.
const REMARK_OPENING: &str = "Info: ";
const MOST_UNANNOUNCED: usize = 64;

pub(super) struct Transcript<'a> {
    log: &'a Log,
    listen: &'a mut (dyn FnMut(&[u8]) + Send),
    retries: &'a Retries,
    message: Excerpt,
    message_id: Option<MessageId>,
    is_in_message: bool,
    is_in_sentence: bool,
    /// The titles of the tool calls whose input is still to come.
    unannounced: HashMap<ToolCallId, String>,
    has_acted: bool,
    pub has_used_tools: bool,
    error: Option<Text>,
    has_system_error: bool,
    /// Summed over the turn's model requests, for agents that report them one by one.
    pub tokens: Usage,
    pub conversation_cost: Option<Cost>,
}

impl<'a> Transcript<'a> {
    pub fn new(log: &'a Log, listen: &'a mut (dyn FnMut(&[u8]) + Send), retries: &'a Retries) -> Self {
        Self {
            log,
            listen,
            retries,
            message: Excerpt::new(0, 0),
            message_id: None,
            is_in_message: false,
            is_in_sentence: false,
            unannounced: HashMap::new(),
            has_acted: false,
            has_used_tools: false,
            error: None,
            has_system_error: false,
            tokens: Usage::default(),
            conversation_cost: None,
        }
    }

    pub fn hear(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.hear_words(chunk),
            SessionUpdate::AgentThoughtChunk(ContentChunk { content: ContentBlock::Text(thought), .. }) => {
                self.hear_retry(Retry::of_gemini(&thought.text));
            }
            SessionUpdate::ToolCall(call) => {
                (self.has_acted, self.has_used_tools, self.error) = (true, true, None);
                self.hear_retry(None);
                self.end_message();
                let is_bare = call.raw_input.as_ref().is_some_and(is_empty);
                if is_bare && self.unannounced.len() < MOST_UNANNOUNCED {
                    self.unannounced.insert(call.tool_call_id, Text::from(call.title).headline(300));
                } else {
                    self.announce(&call.title, call.raw_input);
                }
            }
            SessionUpdate::ToolCallUpdate(update) => {
                let input = update.fields.raw_input.filter(|input| !is_empty(input));
                if (input.is_some() || update.fields.status.is_some())
                    && let Some(title) = self.unannounced.remove(&update.tool_call_id)
                {
                    self.announce(&update.fields.title.unwrap_or(title), input);
                }
            }
            SessionUpdate::Notice(notice) => self.log.write(format!("[notice] {}\n", notice.title).as_bytes()),
            SessionUpdate::UsageUpdate(update) => {
                let dollars = update.cost.filter(|cost| cost.currency.eq_ignore_ascii_case("USD"));
                self.conversation_cost = dollars.map(|cost| Cost::from_usd(cost.amount)).or(self.conversation_cost);
            }
            SessionUpdate::SessionInfoUpdate(update) => {
                let Some(codex) = update.meta.as_ref().and_then(|meta| meta.get("codex")) else { return };
                self.has_system_error |= codex["threadStatus"]["type"] == "systemError";
                if let retry @ Some(_) = Retry::of_codex(&codex["error"]) {
                    self.hear_retry(retry);
                }
            }
            _ => {}
        }
    }

    /// None for any sign that the model answers again.
    pub fn hear_retry(&self, retry: Option<Retry>) {
        if let Some(retry) = &retry {
            self.log
                .write(format!("[notice] It will ask its provider again: {}\n", retry.error.headline(300)).as_bytes());
        }
        self.retries.send_replace(retry);
    }

    fn hear_words(&mut self, chunk: ContentChunk) {
        if let Some(tokens) = chunk.meta.as_ref().and_then(|meta| meta.get("usage")) {
            self.tokens += Usage {
                input_tokens: tokens["inputTokens"].as_u64(),
                output_tokens: tokens["outputTokens"].as_u64(),
                cost: None,
            };
        }
        let ContentBlock::Text(content) = chunk.content else { return };
        if content.text.is_empty() {
            return;
        }
        self.hear_retry(None);
        // An adapter's words come in one piece, and are not led up to as a model's quotation of an error would be.
        let opens_with =
            |opening: &str| !self.is_in_sentence && content.text.trim_start_matches('\n').starts_with(opening);
        let is_error = self.has_system_error || ERROR_OPENINGS.into_iter().any(opens_with);
        let is_remark = opens_with(REMARK_OPENING);
        if is_remark || chunk.message_id != self.message_id {
            self.end_message();
        }
        if !self.is_in_message {
            self.message = Excerpt::new(1_000, crate::agent::LAST_MESSAGE_BYTES);
        }
        (self.is_in_message, self.has_acted, self.message_id) = (true, true, chunk.message_id);
        if !content.text.trim().is_empty() {
            self.error = is_error.then(|| Text::from(content.text.trim()).shortened(2_000));
        }
        self.say(content.text.as_bytes());
        if is_remark {
            self.end_message();
        }
    }

    fn say(&mut self, words: &[u8]) {
        self.is_in_sentence = words.last().is_some_and(|last| b" `\"'(*".contains(last));
        self.message.push(words);
        self.log.write(words);
        (self.listen)(words);
    }

    /// Messages come with nothing between them, and a verdict line must still start a line.
    pub fn end_message(&mut self) {
        if std::mem::take(&mut self.is_in_message) {
            self.say(b"\n");
        }
    }

    fn announce(&self, title: &str, input: Option<Value>) {
        let command = input.as_ref().and_then(|input| input["command"].as_str());
        self.log.write(format!("[tool] {}\n", Text::from(command.unwrap_or(title)).headline(300)).as_bytes());
    }

    pub fn last_message(&self) -> Text {
        self.message.text()
    }

    /// Codex puts the provider's words in a message, and then refuses the prompt with "Internal error".
    pub fn system_error(&self) -> Option<&Text> {
        self.error.as_ref().filter(|_| self.has_system_error)
    }

    /// `end_turn` does not mean success.
    pub fn reported_failure(&self) -> Option<Text> {
        let silent = (!self.has_acted).then(|| "it ended its turn without a word or a tool call".into());
        self.error.clone().or(self.has_system_error.then(|| self.last_message())).or(silent)
    }
}

/// opencode fills in the folder before the model has named the command.
fn is_empty(input: &Value) -> bool {
    input.as_object().is_some_and(|fields| fields.keys().all(|key| key == "cwd"))
}
