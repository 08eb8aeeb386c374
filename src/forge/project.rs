//! A forge, and what can be asked of one repository on it.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::{Method, StatusCode};
use serde::de::IgnoredAny;
use serde_json::json;
use url::Url;

use super::address::{ForgeAddress, ForgeKind, below, is_name};
use super::answers::{Created, Note, Permission, Pull, Review, requests_for_changes};
use super::client::{Client, locked};
use super::error::{ForgeError, Result};
use super::model::{Author, Comment, CommentId, FailedCheck, Request, Thread};
use super::paging::Pages;
use super::{checks, gitea, github};
use crate::plan::RepoAddress;
use crate::run::CommitId;
use crate::support::recent::Recent;

const PERMISSION_LASTS: Duration = Duration::from_secs(300);
const MOST_PERMISSIONS: usize = 4096;

pub struct Forge {
    pub(super) address: ForgeAddress,
    client: Client,
    /// By the address that tells it.
    may_write: Recent<Url, Mutex<Option<(bool, Instant)>>>,
}

pub struct Project<'a> {
    pub(super) forge: &'a Forge,
    pub(super) owner: String,
    pub(super) name: String,
}

impl Forge {
    pub fn new(address: ForgeAddress, token: &str) -> anyhow::Result<Self> {
        Ok(Self { client: Client::new(&address, token)?, address, may_write: Recent::new(MOST_PERMISSIONS) })
    }

    pub fn address(&self) -> &ForgeAddress {
        &self.address
    }

    /// None unless the repository lives on this forge.
    pub fn project(&self, repo: &RepoAddress) -> Option<Project<'_>> {
        self.address.locate(repo).map(|(owner, name)| Project { forge: self, owner, name })
    }
}

impl Project<'_> {
    /// The newest request, in any state, from this branch of the repository itself.
    pub async fn find(&self, branch: &str) -> Result<Option<Request>> {
        let head = format!("{}:{branch}", self.owner);
        // Both list the newest first. Gitea cannot filter by branch.
        let query: &[_] = if self.is_github() { &[("state", "all"), ("head", &*head)] } else { &[("state", "all")] };
        let is_wanted = |pull: &Pull| {
            let name = if self.is_github() { Some(&*pull.head.name) } else { pull.head.label.as_deref() };
            name == Some(branch) && !pull.is_from_a_fork()
        };
        let mut pages = self.pages(&["pulls"], query);
        while let Some(pulls) = pages.next::<Vec<Pull>>().await? {
            if let Some(pull) = pulls.into_iter().filter(is_wanted).max_by_key(|pull| pull.number) {
                return with_head(pull).map(Some);
            }
        }
        Ok(None)
    }

    pub async fn open(&self, branch: &str, target: &str, title: &str, body: &str) -> Result<Request> {
        let request = json!({ "head": branch, "base": target, "title": title, "body": body });
        with_head(self.client().write(Method::POST, &self.url(&["pulls"]), &request).await?)
    }

    pub async fn describe(&self, number: u32, body: &str) -> Result<()> {
        let url = self.url(&["pulls", &number.to_string()]);
        self.client().write::<IgnoredAny>(Method::PATCH, &url, &json!({ "body": body })).await.map(drop)
    }

    /// Oldest first. When one is closed between two pages, another can be missed: only `request` tells that one ended.
    pub async fn open_requests(&self) -> Result<Vec<Request>> {
        let pulls = self.pages(&["pulls"], &[("state", "open")]).all::<Vec<Pull>>().await?;
        let mut requests: Vec<_> = pulls.into_iter().filter_map(Pull::into_request).collect();
        requests.sort_by_key(|request| request.number);
        requests.dedup_by_key(|request| request.number);
        Ok(requests)
    }

    pub async fn request(&self, number: u32) -> Result<Request> {
        with_head(self.client().get(&self.url(&["pulls", &number.to_string()])).await?)
    }

    /// Oldest first: line comments, the reviews that still request changes, and the conversation.
    pub async fn comments(&self, number: u32) -> Result<Vec<Comment>> {
        let reviews = self.reviews(number).await?;
        let mut comments = if self.is_github() {
            github::line_comments(self, number, &reviews).await?
        } else {
            gitea::line_comments(self, number, &reviews).await?
        };
        let notes = self.pages(&["issues", &number.to_string(), "comments"], &[]).all::<Vec<Note>>().await?;
        comments.extend(requests_for_changes(&reviews).chain(notes.into_iter().map(Comment::from)));
        comments.sort_by(|one, other| (one.order, &one.id).cmp(&(other.order, &other.id)));
        comments.dedup_by(|one, other| one.id == other.id);
        Ok(comments)
    }

    /// False for bots and unknown accounts. An answer is kept for a few minutes.
    pub async fn may_write(&self, author: &Author) -> Result<bool> {
        if author.is_bot || !is_name(&author.login) {
            return Ok(false);
        }
        let url = self.url(&["collaborators", &author.login, "permission"]);
        let known = self.forge.may_write.slot(url.clone());
        if let Some((may_write, _)) = locked(&known).filter(|(_, asked)| asked.elapsed() < PERMISSION_LASTS) {
            return Ok(may_write);
        }
        let answer = self.client().fetch(&url).await?;
        let may_write = match answer.status {
            StatusCode::NOT_FOUND => false,
            _ if self.is_github() => self.client().read::<Permission>(&answer)?.may_write(),
            _ => gitea::may_write(self, &author.login, &answer).await?,
        };
        *locked(&known) = Some((may_write, Instant::now()));
        Ok(may_write)
    }

    /// In the comment's thread if it has one, and otherwise in the conversation.
    pub async fn reply(&self, number: u32, to: &Comment, body: &str) -> Result<CommentId> {
        // While the token's owner is drafting a review, GitHub refuses a reply, and Gitea would publish the draft.
        if let Some(thread) = &to.thread
            && !self.reviews(number).await?.iter().any(Review::is_pending)
        {
            return match thread {
                Thread::GitHub { first } => github::reply(self, number, *first, body).await,
                Thread::Gitea(place) => gitea::reply(self, number, place, body).await,
            };
        }
        let url = self.url(&["issues", &number.to_string(), "comments"]);
        let note: Created = self.client().write(Method::POST, &url, &json!({ "body": body })).await?;
        Ok(CommentId::note(note.id))
    }

    /// By name: each one whose newest result on this commit is a failure.
    pub async fn failed_checks(&self, commit: CommitId) -> Result<Vec<FailedCheck>> {
        let mut failed = if self.is_github() { checks::failed_runs(self, commit).await? } else { Vec::new() };
        failed.extend(checks::failed_statuses(self, commit).await?);
        failed.sort_by(|one, other| one.name.cmp(&other.name));
        failed.dedup_by(|one, other| one.name == other.name);
        Ok(failed)
    }

    async fn reviews(&self, number: u32) -> Result<Vec<Review>> {
        self.pages(&["pulls", &number.to_string(), "reviews"], &[]).all::<Vec<Review>>().await
    }

    fn is_github(&self) -> bool {
        self.forge.address.kind == ForgeKind::GitHub
    }

    pub(super) fn client(&self) -> &Client {
        &self.forge.client
    }

    pub(super) fn url(&self, path: &[&str]) -> Url {
        below(&below(&self.forge.address.rest_url(), &["repos", &self.owner, &self.name]), path)
    }

    pub(super) fn pages(&self, path: &[&str], query: &[(&str, &str)]) -> Pages<'_> {
        let mut url = self.url(path);
        url.query_pairs_mut().extend_pairs(query);
        Pages::new(self.client(), self.forge.address.kind, url)
    }
}

fn with_head(pull: Pull) -> Result<Request> {
    let number = pull.number;
    pull.into_request().ok_or_else(|| {
        ForgeError::refused(format!("the forge names no commit for request {number}. Push its branch again"))
    })
}
