//! Pull requests, on a real Gitea and on a stand-in for GitHub.

/// Makes two tests of each function that takes a `TestForge` as its type parameter.
macro_rules! on_both_forges {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[test]
            fn on_gitea() {
                super::$scenario::<$crate::scenarios::forges::Gitea>();
            }

            #[test]
            fn on_github() {
                super::$scenario::<$crate::scenarios::forges::GitHub>();
            }
        }
    )+};
}

mod client;
mod client_limits;
mod following;
mod gitea;
mod github;
mod relay;
mod team;
mod test_forge;

use self::gitea::Gitea;
use self::github::{Condition, GitHub};
use self::test_forge::{SeenComment, SeenRequest, TestForge, Who, installed};
use crate::harness::*;
