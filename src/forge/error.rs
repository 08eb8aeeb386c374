//! Why a forge did not do what was asked.

use crate::run::Time;
use crate::support::text::Text;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ForgeError {
    /// It may pass by itself or once the operator acts. A write may have taken effect all the same.
    #[error("{reason}")]
    Unavailable { reason: Text, until: Option<Time> },
    /// Asking again will not help.
    #[error("{reason}")]
    Refused { reason: Text },
}

impl ForgeError {
    pub(super) fn unavailable(reason: String) -> Self {
        Self::Unavailable { reason: reason.into(), until: None }
    }

    pub(super) fn refused(reason: String) -> Self {
        Self::Refused { reason: reason.into() }
    }
}

pub(super) type Result<T> = std::result::Result<T, ForgeError>;
