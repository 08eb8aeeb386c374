//! The pure core: every rule of the loop, as one function from a run and an input to a changed run and its events.
//!
//! Nothing here knows a database, a broker, git, a clock or a random number. Start reading at [`step`].

mod blame;
mod delivery;
mod gating;
mod jobs;
mod model;
mod review;
mod scheduling;
mod steering;
mod step;
mod transition;
pub mod view;

pub use self::blame::experiment::*;
pub use self::gating::check::*;
pub use self::gating::protect::Protection;
pub use self::jobs::job::*;
pub use self::jobs::outcome::*;
pub use self::jobs::task::*;
pub use self::model::directive::*;
pub use self::model::event::*;
pub use self::model::ids::*;
pub use self::model::input::*;
pub use self::model::phase::*;
pub use self::model::refusal::*;
pub use self::model::request::*;
pub use self::model::round::*;
pub use self::model::rows::{RowId, Rows};
pub use self::model::sender::{Sender, SenderKind};
pub use self::model::state::*;
pub use self::model::status::*;
pub use self::model::subtask::*;
pub use self::model::usage::*;
pub use self::review::preview::{PreviewState, PreviewStatus};
pub use self::review::risks::{Risk, RiskKind};
pub use self::steering::feedback::{Feedback, FeedbackEntry};
pub use self::steering::hints::{WORKSPACE, match_hints};
pub use self::step::{Stepped, step};
