//! What people do and see on a forge, so that one scenario runs on each.

use std::path::{Path, PathBuf};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Who {
    /// The token's own account. It may write, and is no administrator.
    Owner,
    /// May write.
    Reviewer,
    Stranger,
    /// On Gitea, which has no bots, an account that may not write.
    Bot,
}

impl Who {
    pub const ALL: [Self; 4] = [Self::Owner, Self::Reviewer, Self::Stranger, Self::Bot];

    pub fn login(self) -> &'static str {
        ["owner", "reviewer", "stranger", "bot"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SeenRequest {
    pub number: u32,
    pub title: String,
    pub body: String,
    pub head: String,
    /// `open`, `merged` or `closed`.
    pub state: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SeenComment {
    pub body: String,
    /// The path and the line.
    pub place: Option<(String, u32)>,
}

pub trait TestForge {
    /// With one repository, which has the `main` of the world's.
    fn new(world: &World) -> Self;
    /// Git needs no further credentials for it. It does not hold `token`.
    fn repo_url(&self) -> String;
    /// `KIND=URL`.
    fn flag(&self) -> String;
    fn token(&self) -> String;

    /// On the request's head. A second one on the same line of the same head joins the thread.
    fn line_comment(&self, who: Who, number: u32, path: &str, line: u32, body: &str);
    /// In a review that is not submitted.
    fn draft_comment(&self, who: Who, number: u32, path: &str, line: u32, body: &str);
    /// Neither forge lets the request's own author do this, or approve.
    fn request_changes(&self, who: Who, number: u32, body: &str);
    fn approve(&self, who: Who, number: u32);
    /// Every review that requests changes.
    fn dismiss_reviews(&self, number: u32);
    fn note(&self, who: Who, number: u32, body: &str);
    fn resolve(&self, number: u32, path: &str, line: u32);
    fn set_status(&self, commit: &str, name: &str, ok: bool, description: &str);
    /// With a merge commit.
    fn merge(&self, number: u32);
    fn close(&self, number: u32);

    /// Oldest first, in any state.
    fn requests(&self) -> Vec<SeenRequest>;
    /// Oldest first: the notes, and the line comments but for drafts.
    fn comment_bodies(&self, number: u32) -> Vec<SeenComment>;
}

#[track_caller]
pub fn installed(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/forges").join(name);
    assert!(path.exists(), "{} is missing; run scripts/setup-forges", path.display());
    path
}
