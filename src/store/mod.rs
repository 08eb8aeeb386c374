//! Postgres, the record. A run is written by one function, in `runs::writer`; all else here reads or keeps house.

mod auth;
mod columns;
mod connection;
mod handle;
mod queries;
mod queue;
mod runs;
mod tables;

pub use self::auth::sign_ins::SignInKind;
pub use self::auth::tokens::{Token, new_secret};
pub use self::connection::format::{FORMAT, Layout};
pub use self::handle::Store;
pub use self::queries::deliveries::Followed;
pub use self::queries::inbox::{InboxEntry, InboxSection};
pub use self::queries::runs::{RunFilter, RunVersion};
pub use self::queue::holds::Hold;
pub use self::queue::leases::Heartbeat;
pub use self::queue::offers::Backlog;
pub use self::queue::requests::Awaiting;
pub use self::runs::step::{Applied, Attachments, NotApplied, Outbox};
