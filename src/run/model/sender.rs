//! Who sent a request.

use crate::support::keyword::keywords;
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sender {
    pub kind: SenderKind,
    pub name: Text,
}

keywords! {
    /// What vouches for a sender's name.
    pub enum SenderKind {
        Token = "token",
        /// The token that `reconvene up` made for the person whose machine this is.
        StackToken = "stack_token",
        /// RabbitMQ, which refuses a `user_id` that is not the publisher's own.
        BrokerUser = "broker_user",
    }
}

impl Sender {
    /// All who publish with no `user_id` count as one.
    pub fn on_broker(user_id: Option<&str>) -> Self {
        Self { kind: SenderKind::BrokerUser, name: user_id.unwrap_or("unnamed sender").into() }
    }
}
