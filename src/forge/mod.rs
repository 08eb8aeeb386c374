//! Pull requests on GitHub, Gitea and Forgejo. `project.rs` has what can be asked, and what all of them do alike.

mod address;
mod answers;
mod cache;
mod checks;
mod client;
mod error;
mod gitea;
mod github;
mod model;
mod paging;
mod project;

pub use self::address::{BadForgeAddress, ForgeAddress, ForgeKind};
pub use self::error::ForgeError;
pub use self::model::{Author, Comment, CommentId, CommentKind, FailedCheck, Request, RequestState};
pub use self::project::{Forge, Project};
