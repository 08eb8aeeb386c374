//! What an agent says and does during its turn.

use agent_client_protocol_schema::v1::{ContentBlock, ContentChunk, MessageId, SessionUpdate};

use crate::output::{Excerpt, Log};
use crate::run::{Cost, Usage};
use crate::text::Text;

/// How adapters begin an error that they pass off as a message, before ending the turn as if all were well.
const ERROR_OPENINGS: [&str; 3] = ["Error: ", "API Error: ", "exceeded retry limit"];

pub(super) struct Transcript<'a> {
    log: &'a Log,
    listen: &'a mut (dyn FnMut(&[u8]) + Send),
    message: Excerpt,
    message_id: Option<MessageId>,
    is_in_message: bool,
    has_acted: bool,
    error: Option<Text>,
    has_system_error: bool,
    /// Summed over the turn's model requests, for agents that report them one by one.
    pub tokens: Usage,
    pub conversation_cost: Option<Cost>,
}

impl<'a> Transcript<'a> {
    pub fn new(log: &'a Log, listen: &'a mut (dyn FnMut(&[u8]) + Send)) -> Self {
        Self {
            log,
            listen,
            message: Excerpt::new(0, 0),
            message_id: None,
            is_in_message: false,
            has_acted: false,
            error: None,
            has_system_error: false,
            tokens: Usage::default(),
            conversation_cost: None,
        }
    }

    pub fn hear(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.hear_words(chunk),
            SessionUpdate::ToolCall(call) => {
                (self.has_acted, self.error) = (true, None);
                self.note("tool", &call.title);
            }
            SessionUpdate::Notice(notice) => self.log.write(format!("[notice] {}\n", notice.title).as_bytes()),
            SessionUpdate::UsageUpdate(update) => {
                let dollars = update.cost.filter(|cost| cost.currency.eq_ignore_ascii_case("USD"));
                self.conversation_cost = dollars.map(|cost| Cost::from_usd(cost.amount)).or(self.conversation_cost);
            }
            SessionUpdate::SessionInfoUpdate(update) => {
                let status = update.meta.as_ref().and_then(|meta| meta.get("codex")?["threadStatus"]["type"].as_str());
                self.has_system_error |= status == Some("systemError");
            }
            _ => {}
        }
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
        if chunk.message_id != self.message_id {
            self.end_message();
        }
        if !self.is_in_message {
            self.message = Excerpt::new(500, 1_500);
            // An adapter's error comes in one piece, and opens its message. A model's words may break anywhere.
            let is_error = ERROR_OPENINGS.iter().any(|opening| content.text.trim_start().starts_with(opening));
            self.error = is_error.then(|| Text::from(content.text.trim()).shortened(2_000));
        } else if !content.text.trim().is_empty() {
            self.error = None;
        }
        (self.is_in_message, self.has_acted, self.message_id) = (true, true, chunk.message_id);
        self.say(content.text.as_bytes());
    }

    fn say(&mut self, words: &[u8]) {
        self.message.push(words);
        self.log.write(words);
        (self.listen)(words);
    }

    /// Messages come with nothing between them, and a verdict line must still start a line.
    fn end_message(&mut self) {
        if std::mem::take(&mut self.is_in_message) {
            self.say(b"\n");
        }
    }

    fn note(&mut self, kind: &str, text: &str) {
        self.end_message();
        self.log.write(format!("[{kind}] {}\n", Text::from(text).headline(300)).as_bytes());
    }

    pub fn last_message(&self) -> Text {
        self.message.text()
    }

    /// `end_turn` does not mean success.
    pub fn reported_failure(&self) -> Option<Text> {
        let silent = (!self.has_acted).then(|| "it ended its turn without a word or a tool call".into());
        self.error.clone().or(self.has_system_error.then(|| self.last_message())).or(silent)
    }
}
