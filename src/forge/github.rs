//! GitHub's threads of line comments.

use std::collections::HashSet;

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answers::{Created, Review, User, author, commit_if_any, quote};
use super::error::{ForgeError, Result};
use super::model::{Comment, CommentId, CommentKind, Thread};
use super::paging::{MOST_PAGES, too_long};
use super::project::Project;
use crate::run::{CommitId, Time};
use crate::support::text::Text;

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
      }
    }
  }
}";

/// `line` and `commit_id` follow later pushes for as long as they can. The original ones are what the person saw.
#[derive(Deserialize)]
struct LineComment {
    id: u64,
    pull_request_review_id: Option<u64>,
    in_reply_to_id: Option<u64>,
    user: Option<User>,
    body: Text,
    created_at: Time,
    path: Text,
    diff_hunk: String,
    #[serde(default, deserialize_with = "commit_if_any")]
    original_commit_id: Option<CommitId>,
    original_line: Option<u32>,
    original_start_line: Option<u32>,
    side: Option<String>,
    subject_type: Option<String>,
}

pub(super) async fn line_comments(project: &Project<'_>, number: u32, reviews: &[Review]) -> Result<Vec<Comment>> {
    let mut comments =
        project.pages(&["pulls", &number.to_string(), "comments"], &[]).all::<Vec<LineComment>>().await?;
    // A review that was submitted after the reviews were read is left for the next time, so that it comes whole.
    let submitted: HashSet<_> = reviews.iter().filter(|review| !review.is_pending()).map(|review| review.id).collect();
    comments.retain(|comment| comment.pull_request_review_id.is_none_or(|review| submitted.contains(&review)));
    let resolved = if comments.is_empty() { HashSet::new() } else { resolved_threads(project, number).await? };
    Ok(comments.into_iter().map(|comment| comment.into_comment(&resolved)).collect())
}

impl LineComment {
    fn into_comment(self, resolved: &HashSet<u64>) -> Comment {
        let first = self.in_reply_to_id.unwrap_or(self.id);
        let is_old_side = self.side.as_deref() == Some("LEFT");
        let last = self.original_line.filter(|_| self.subject_type.as_deref() != Some("file"));
        let count = last.map_or(0, |last| last.saturating_sub(self.original_start_line.unwrap_or(last)) as usize + 1);
        Comment {
            id: CommentId::line(self.id),
            author: author(self.user.as_ref()),
            body: self.body,
            kind: CommentKind::Line {
                thread: CommentId::line(first),
                path: self.path,
                line: last.filter(|_| !is_old_side),
                commit: self.original_commit_id,
                quoted: quote(&self.diff_hunk, is_old_side, count),
                is_resolved: resolved.contains(&first),
            },
            order: (self.created_at, self.id),
            thread: Some(Thread::GitHub { first }),
        }
    }
}

/// The id of each one's first comment. Only GraphQL knows which are resolved.
async fn resolved_threads(project: &Project<'_>, number: u32) -> Result<HashSet<u64>> {
    let url = project.forge.address.graphql_url();
    let (mut resolved, mut after) = (HashSet::new(), Value::Null);
    for _ in 0..MOST_PAGES {
        let variables = json!({ "owner": project.owner, "name": project.name, "number": number, "after": after });
        let answer: Value = project.client().query(&url, &json!({ "query": THREADS, "variables": variables })).await?;
        let page = &answer["data"]["repository"]["pullRequest"]["reviewThreads"];
        let threads = page["nodes"].as_array().ok_or_else(|| {
            ForgeError::refused(format!("{url} gives no threads for request {number}. Check the token's permissions"))
        })?;
        let first = |thread: &Value| thread["comments"]["nodes"][0]["fullDatabaseId"].as_str()?.parse::<u64>().ok();
        resolved.extend(threads.iter().filter(|thread| thread["isResolved"] == true).filter_map(first));
        if page["pageInfo"]["hasNextPage"] != true {
            return Ok(resolved);
        }
        after = page["pageInfo"]["endCursor"].clone();
    }
    Err(too_long("threads"))
}

pub(super) async fn reply(project: &Project<'_>, number: u32, first: u64, body: &str) -> Result<CommentId> {
    let url = project.url(&["pulls", &number.to_string(), "comments", &first.to_string(), "replies"]);
    let reply: Created = project.client().write(Method::POST, &url, &json!({ "body": body })).await?;
    Ok(CommentId::line(reply.id))
}
