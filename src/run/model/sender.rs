//! Who sent a request or gave feedback.

use std::fmt::{self, Display};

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
        /// A token with the scope `review`.
        ReviewToken = "review_token",
        /// The token that `reconvene up` made for the person whose machine this is.
        StackToken = "stack_token",
        /// RabbitMQ, which refuses a `user_id` that is not the publisher's own.
        BrokerUser = "broker_user",
        /// The forge that has the run's pull request: an account there, or a check.
        Forge = "forge",
        Gate = "gate",
        /// An agent, disputing a finding about its subtask.
        Author = "author",
        /// A part of the loop itself, such as `assembly`.
        Coordinator = "coordinator",
        /// Format 1 stored no more than a name.
        Unknown = "unknown",
    }
}

impl SenderKind {
    pub fn named(self, name: impl Into<Text>) -> Sender {
        Sender { kind: self, name: name.into() }
    }
}

impl Display for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl Sender {
    /// All who publish with no `user_id` count as one.
    pub fn on_broker(user_id: Option<&str>) -> Self {
        SenderKind::BrokerUser.named(user_id.unwrap_or("unnamed sender"))
    }
}
