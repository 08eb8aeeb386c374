//! Why a request had no effect.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::RunId;
use crate::plan::Invalid;
use crate::support::keyword::keywords;
use crate::support::text::Text;

/// Why a request had no effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub error: RefusalKind,
    pub message: Text,
}

keywords! {
    pub enum RefusalKind {
        Invalid = "invalid",
        TooLarge = "too_large",
        Unauthorized = "unauthorized",
        Forbidden = "forbidden",
        NotFound = "not_found",
        UnknownRun = "unknown_run",
        NoOpenCard = "no_open_card",
        NoRound = "no_round",
        TreeMismatch = "tree_mismatch",
        UnacceptedRisk = "unaccepted_risk",
        NothingToRetry = "nothing_to_retry",
        NoQuestion = "no_question",
        TooLate = "too_late",
        Unavailable = "unavailable",
    }
}

impl Refusal {
    pub fn unknown_run(id: RunId) -> Self {
        RefusalKind::UnknownRun.because(format!("there is no run {id}"))
    }
}

impl RefusalKind {
    pub fn because(self, message: impl Into<Text>) -> Refusal {
        Refusal { error: self, message: message.into() }
    }
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        RefusalKind::Invalid.because(invalid.to_string())
    }
}
