//! The pure core: every rule of the loop, as one function from a run and an input to a changed run and its events.
//!
//! Nothing here knows a database, a broker, git, a clock or a random number. Start reading at [`step`].

// What a run is.
mod directive;
mod event;
mod ids;
mod input;
mod job;
mod round;
mod rows;
mod sender;
mod state;
mod subtask;
mod usage;

// What can be worked out from it.
mod blame;
mod feedback;
mod graph;
mod hints;
mod protect;
mod risks;
mod search;
mod standings;
pub mod view;

// How it changes.
mod assembly;
mod card;
mod decision;
mod delivery;
mod experiment;
mod gates;
mod leases;
mod lockout;
mod preview;
mod review;
mod schedule;
mod scope;
mod signal;
mod steer;
mod step;
mod turn;

pub use self::directive::*;
pub use self::event::*;
pub use self::experiment::*;
pub use self::feedback::{Feedback, FeedbackEntry};
pub use self::hints::{WORKSPACE, match_hints};
pub use self::ids::*;
pub use self::input::*;
pub use self::job::*;
pub use self::preview::{PreviewState, PreviewStatus};
pub use self::protect::Protection;
pub use self::risks::{Risk, RiskKind};
pub use self::round::*;
pub use self::rows::{RowId, Rows};
pub use self::sender::{Sender, SenderKind};
pub use self::state::*;
pub use self::step::{Stepped, step};
pub use self::subtask::*;
pub use self::usage::*;
