//! What the stand-in holds. Comments, reviews and checks are kept in the form in which they are served.

use std::collections::BTreeMap;

use chrono::{SecondsFormat, Utc};

use super::*;

pub struct State {
    pub url: String,
    pub repo: Repo,
    /// A request's number is its place here, from 1.
    pub pulls: Vec<Pull>,
    /// By commit, then by name.
    pub statuses: BTreeMap<String, BTreeMap<String, Value>>,
    /// Each with its annotations. A run's id is its place here, from 1.
    pub check_runs: Vec<(Value, Vec<Value>)>,
    pub condition: Condition,
    pub page_size: usize,
    /// The path and the status of each call to the API.
    pub calls: Vec<(String, u16)>,
    pub faults: Vec<String>,
    pub last_id: u64,
}

pub struct Pull {
    pub seen: SeenRequest,
    pub branch: String,
    pub target: String,
    pub merge_commit: Option<String>,
    pub updated_at: String,
    pub reviews: Vec<Value>,
    pub line_comments: Vec<Value>,
    pub notes: Vec<Value>,
    /// The first comment of each such thread.
    pub resolved: Vec<Value>,
}

pub fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub fn user(who: Who) -> Value {
    let (suffix, kind) = if who == Who::Bot { ("[bot]", "Bot") } else { ("", "User") };
    json!({ "id": who as u32 + 1, "login": format!("{}{suffix}", who.login()), "type": kind })
}

impl State {
    pub fn tip(&self, branch: &str) -> Option<String> {
        let repo = git2::Repository::open_bare(&self.repo.path).unwrap();
        Some(repo.refname_to_id(&format!("refs/heads/{branch}")).ok()?.to_string())
    }

    pub fn follow_pushes(&mut self) {
        for at in 0..self.pulls.len() {
            let Pull { seen, branch, .. } = &self.pulls[at];
            if let Some(tip) = self.tip(branch).filter(|tip| seen.state == "open" && *tip != seen.head) {
                self.change(at as u32 + 1).seen.head = tip;
            }
        }
    }

    pub fn pull(&self, number: u32) -> &Pull {
        &self.pulls[number as usize - 1]
    }

    pub fn change(&mut self, number: u32) -> &mut Pull {
        let pull = &mut self.pulls[number as usize - 1];
        pull.updated_at = now();
        pull
    }

    /// Gives its id.
    pub fn add_review(&mut self, who: Who, number: u32, state: &str, body: &str) -> u64 {
        self.last_id += 1;
        let mut review = json!({ "id": self.last_id, "user": user(who), "state": state, "body": body });
        review["commit_id"] = json!(self.pull(number).seen.head);
        if state != "PENDING" {
            review["submitted_at"] = now().into();
        }
        self.change(number).reviews.push(review);
        self.last_id
    }

    /// `comment` says where it is. Each comes in a review of its own, as a single comment does on GitHub.
    pub fn add_line_comment(&mut self, who: Who, number: u32, review: &str, mut comment: Value, body: &str) -> Value {
        comment["pull_request_review_id"] = self.add_review(who, number, review, "").into();
        let comment = self.written(who, comment, body);
        self.change(number).line_comments.push(comment.clone());
        comment
    }

    pub fn add_note(&mut self, who: Who, number: u32, body: &str) -> Value {
        let note = self.written(who, json!({}), body);
        self.change(number).notes.push(note.clone());
        note
    }

    fn written(&mut self, who: Who, mut comment: Value, body: &str) -> Value {
        self.last_id += 1;
        comment["id"] = self.last_id.into();
        comment["user"] = user(who);
        comment["body"] = body.into();
        comment["created_at"] = now().into();
        comment
    }

    /// The place of a new comment on the head: in the thread that is there, or else the start of one.
    pub fn place(&self, number: u32, path: &str, line: u32) -> Value {
        let pull = self.pull(number);
        let head = &pull.seen.head;
        if let Some(first) = pull.threads_at(path, line).find(|first| first["original_commit_id"] == *head) {
            return reply_to(first);
        }
        let file = self.repo.git(&["show", &format!("{head}:{path}")]);
        let added: String = file.lines().take(line as usize).map(|line| format!("\n+{line}")).collect();
        json!({
            "path": path, "line": line, "original_line": line, "side": "RIGHT", "subject_type": "line",
            "commit_id": head, "original_commit_id": head,
            "diff_hunk": format!("@@ -0,0 +1,{} @@{added}", file.lines().count()),
        })
    }
}

pub fn reply_to(first: &Value) -> Value {
    let mut reply = first.clone();
    reply["in_reply_to_id"] = first["id"].clone();
    reply
}

impl Pull {
    /// The first comment of each.
    pub fn threads(&self) -> impl Iterator<Item = &Value> {
        self.line_comments.iter().filter(|comment| comment.get("in_reply_to_id").is_none())
    }

    pub fn threads_at(&self, path: &str, line: u32) -> impl Iterator<Item = &Value> {
        self.threads().filter(move |first| first["path"] == path && first["original_line"] == line)
    }

    pub fn review_of(&self, comment: &Value) -> &Value {
        self.reviews.iter().find(|review| review["id"] == comment["pull_request_review_id"]).unwrap()
    }
}

/// A draft is shown only to its author.
pub fn is_shown(review: &Value) -> bool {
    review["state"] != "PENDING" || review["user"] == user(Who::Owner)
}
