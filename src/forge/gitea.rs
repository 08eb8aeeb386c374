//! What Gitea and Forgejo do in their own way: threads of line comments, and who may write.

use std::collections::{HashMap, HashSet};

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::address::below;
use super::answers::{Created, Permission, Review, User, author, quote};
use super::client::Answer;
use super::error::{ForgeError, Result};
use super::model::{Comment, CommentId, CommentKind, Place, Thread};
use super::project::Project;
use crate::run::Time;
use crate::support::text::Text;

/// Its own `commit_id` is the commit that last changed the line. The lines count in its review's commit.
#[derive(Deserialize)]
struct LineComment {
    id: u64,
    user: Option<User>,
    resolver: Option<User>,
    body: Text,
    created_at: Time,
    path: String,
    diff_hunk: String,
    #[serde(rename = "position")]
    new_line: u32,
    #[serde(rename = "original_position")]
    old_line: u32,
}

#[derive(Deserialize)]
struct Team {
    id: u64,
    permission: String,
    units_map: Option<HashMap<String, String>>,
}

/// There are no threads as such. The comments on one line are shown together, and the first is marked as resolved.
pub(super) async fn line_comments(project: &Project<'_>, number: u32, reviews: &[Review]) -> Result<Vec<Comment>> {
    let mut found = Vec::new();
    for review in reviews.iter().filter(|review| !review.is_pending() && review.comments_count != Some(0)) {
        for comment in comments_of(project, number, review.id).await? {
            let (path, old_line, new_line) = (comment.path.clone(), comment.old_line, comment.new_line);
            found.push((review.id, Place { commit: review.commit_id, path, old_line, new_line }, comment));
        }
    }
    found.sort_by_key(|(_, _, comment)| comment.id);
    let (mut firsts, mut resolved) = (HashMap::new(), HashSet::new());
    let comments = found.into_iter().map(|(review, place, comment)| {
        let (first, first_review) = *firsts.entry(place.clone()).or_insert((comment.id, review));
        // The conversation's page shows each review's part of a thread alone, and there it can be resolved alone.
        if comment.resolver.is_some() {
            resolved.insert((first, review));
        }
        Comment {
            id: CommentId::line(comment.id),
            author: author(comment.user.as_ref()),
            body: comment.body,
            kind: CommentKind::Line {
                thread: CommentId::line(first),
                path: comment.path.into(),
                line: Some(place.new_line).filter(|line| *line > 0),
                commit: place.commit,
                quoted: quote(&comment.diff_hunk, place.old_line > 0, 1),
                is_resolved: resolved.contains(&(first, first_review)) || resolved.contains(&(first, review)),
            },
            order: (comment.created_at, comment.id),
            thread: Some(Thread::Gitea(place)),
        }
    });
    Ok(comments.collect())
}

async fn comments_of(project: &Project<'_>, number: u32, review: u64) -> Result<Vec<LineComment>> {
    project
        .client()
        .get(&project.url(&["pulls", &number.to_string(), "reviews", &review.to_string(), "comments"]))
        .await
}

/// A reply is a review with one comment, in the same place.
pub(super) async fn reply(project: &Project<'_>, number: u32, place: &Place, body: &str) -> Result<CommentId> {
    let comment =
        json!({ "path": place.path, "old_position": place.old_line, "new_position": place.new_line, "body": body });
    let review = json!({ "event": "COMMENT", "commit_id": place.commit, "comments": [comment] });
    let url = project.url(&["pulls", &number.to_string(), "reviews"]);
    let review: Created = project.client().write(Method::POST, &url, &review).await?;
    let newest = comments_of(project, number, review.id).await?.iter().map(|comment| comment.id).max();
    newest.map(CommentId::line).ok_or_else(|| ForgeError::refused(format!("{url} took a reply, but does not list it")))
}

/// The direct answer goes only to the repository's administrators, and leaves out what most teams grant. So the
/// rest is worked out from those who can be assigned: the writers, and also the members of teams that only read.
pub(super) async fn may_write(project: &Project<'_>, login: &str, direct: &Answer) -> Result<bool> {
    let client = project.client();
    let mut is_sure = direct.status != StatusCode::FORBIDDEN;
    if is_sure && client.read::<Permission>(direct)?.may_write() {
        return Ok(true);
    }
    let assignees: Vec<User> = client.get(&project.url(&["assignees"])).await?;
    if !assignees.iter().any(|user| user.login.eq_ignore_ascii_case(login)) {
        return Ok(false);
    }
    let teams = client.fetch(&project.url(&["teams"])).await?;
    let belongs_to_a_person = teams.status == StatusCode::METHOD_NOT_ALLOWED;
    let teams: Vec<Team> = if belongs_to_a_person { Vec::new() } else { client.read(&teams)? };
    if teams.iter().all(Team::may_write) {
        return Ok(true);
    }
    for team in teams.iter().filter(|team| team.may_write()) {
        match is_member(project, team, login).await? {
            Some(true) => return Ok(true),
            Some(false) => {}
            None => is_sure &= team.administers(),
        }
    }
    if is_sure {
        return Ok(false);
    }
    Err(ForgeError::refused(format!(
        "the forge does not say whether {login} may write to {}/{}. Give the token the scope read:organization, \
         and make its account an administrator of the repository and a member of each team that writes to it",
        project.owner, project.name
    )))
}

/// None if the token may not see the team.
async fn is_member(project: &Project<'_>, team: &Team, login: &str) -> Result<Option<bool>> {
    let url = below(&project.forge.address.rest_url(), &["teams", &team.id.to_string()]);
    if !project.client().fetch(&url).await?.status.is_success() {
        return Ok(None);
    }
    Ok(Some(project.client().fetch(&below(&url, &["members", login])).await?.status.is_success()))
}

impl Team {
    fn administers(&self) -> bool {
        matches!(&*self.permission, "admin" | "owner")
    }

    fn may_write(&self) -> bool {
        let code = self.units_map.as_ref().and_then(|units| units.get("repo.code"));
        self.administers() || code.is_some_and(|access| access == "write")
    }
}
