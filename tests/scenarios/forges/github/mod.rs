//! A stand-in for a GitHub Enterprise Server with the repository `team/project`, once named `team/former-name`.
//!
//! Each exchange is checked against GitHub's own description. A fault fails the test when the stand-in is dropped.

mod description;
mod http;
mod operations;
mod state;

use std::sync::{Arc, Mutex, MutexGuard};

use reconvene::run::Time;
use tokio_util::task::AbortOnDropHandle;

use self::state::State;
use super::*;

const TOKEN: &str = "token-of-the-stand-in";

/// Of the API. Git is always served.
#[derive(Default)]
pub enum Condition {
    #[default]
    Up,
    Down,
    TokenRevoked,
    /// GitHub gives the time in whole seconds.
    RateLimited {
        until: Time,
    },
    /// GraphQL has a limit of its own.
    QueriesLimited {
        until: Time,
    },
    SecondaryLimit {
        retry_after: Option<u32>,
    },
    MovedTo(String),
    /// The links between pages name this site.
    LinksTo(String),
}

pub struct GitHub {
    state: Arc<Mutex<State>>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl GitHub {
    pub fn url(&self) -> String {
        self.state().url.clone()
    }

    pub fn set(&self, condition: Condition) {
        self.state().condition = condition;
    }

    /// It is 3 at first. GitHub's is 100.
    pub fn set_page_size(&self, size: usize) {
        self.state().page_size = size;
    }

    /// The path and the status of each call to the API since this was last asked.
    pub fn take_calls(&self) -> Vec<(String, u16)> {
        std::mem::take(&mut self.state().calls)
    }

    /// In a suite of its own. With no conclusion it is still running. An annotation is a path, a line and a message.
    pub fn add_check_run(
        &self,
        commit: &str,
        name: &str,
        conclusion: Option<&str>,
        summary: &str,
        annotations: &[(&str, u32, &str)],
    ) {
        let mut state = self.state();
        let id = state.check_runs.len() + 1;
        let run = json!({
            "id": id, "name": name, "head_sha": commit, "conclusion": conclusion,
            "status": if conclusion.is_some() { "completed" } else { "in_progress" },
            "html_url": format!("{}/team/project/runs/{id}", state.url),
            "output": { "summary": summary, "annotations_count": annotations.len() },
        });
        let shown = |(path, line, message): &(_, _, _)| json!({ "path": path, "start_line": line, "message": message });
        state.check_runs.push((run, annotations.iter().map(shown).collect()));
    }

    /// Changes the newest line comment, to give it a shape that `line_comment` does not.
    pub fn amend_comment(&self, number: u32, key: &str, value: Value) {
        self.state().change(number).line_comments.last_mut().unwrap()[key] = value;
    }

    fn comment(&self, who: Who, number: u32, review: &str, (path, line): (&str, u32), body: &str) {
        let mut state = self.state();
        let place = state.place(number, path, line);
        state.add_line_comment(who, number, review, place, body);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap();
        state.follow_pushes();
        state
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let faults = self.state.lock().map_or_else(|_| "the stand-in panicked".into(), |state| state.faults.join("\n"));
        if std::thread::panicking() {
            eprintln!("{faults}");
        } else {
            assert!(faults.is_empty(), "against GitHub's description:\n{faults}");
        }
    }
}

impl TestForge for GitHub {
    fn new(world: &World) -> Self {
        description::start();
        let listener = block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let repo = Repo::at(world.folder(), &format!("github-{}/team/project.git", address.port()));
        world.repo.git(&["clone", "--bare", "--single-branch", "--branch=main", ".", repo.address()]);
        let (pulls, statuses, check_runs, condition, calls, faults) = Default::default();
        // Ids on GitHub no longer fit in 32 bits.
        let (url, page_size, last_id) = (format!("http://{address}"), 3, 1 << 32);
        let state = State { url, repo, pulls, statuses, check_runs, condition, page_size, calls, faults, last_id };
        let state = Arc::new(Mutex::new(state));
        let router = axum::Router::new().fallback(http::serve).with_state(Arc::clone(&state));
        block_on(async {
            Self { state, _serving: AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, router).into_future())) }
        })
    }

    fn repo_url(&self) -> String {
        format!("{}/team/project.git", self.url())
    }

    fn flag(&self) -> String {
        format!("github={}", self.url())
    }

    fn token(&self) -> String {
        TOKEN.into()
    }

    fn line_comment(&self, who: Who, number: u32, path: &str, line: u32, body: &str) {
        self.comment(who, number, "COMMENTED", (path, line), body);
    }

    fn draft_comment(&self, who: Who, number: u32, path: &str, line: u32, body: &str) {
        self.comment(who, number, "PENDING", (path, line), body);
    }

    fn request_changes(&self, who: Who, number: u32, body: &str) {
        assert_ne!(who, Who::Owner, "nobody may request changes to their own request");
        self.state().add_review(who, number, "CHANGES_REQUESTED", body);
    }

    fn approve(&self, who: Who, number: u32) {
        self.state().add_review(who, number, "APPROVED", "");
    }

    fn dismiss_reviews(&self, number: u32) {
        for review in self.state().change(number).reviews.iter_mut().filter(|it| it["state"] == "CHANGES_REQUESTED") {
            review["state"] = "DISMISSED".into();
        }
    }

    fn note(&self, who: Who, number: u32, body: &str) {
        self.state().add_note(who, number, body);
    }

    fn resolve(&self, number: u32, path: &str, line: u32) {
        let pull = &mut self.state().pulls[number as usize - 1];
        let first = pull.threads_at(path, line).next().expect("no comment is there")["id"].clone();
        pull.resolved.push(first);
    }

    fn set_status(&self, commit: &str, name: &str, ok: bool, description: &str) {
        let status =
            json!({ "context": name, "state": if ok { "success" } else { "failure" }, "description": description });
        self.state().statuses.entry(commit.into()).or_default().insert(name.into(), status);
    }

    fn merge(&self, number: u32) {
        let mut state = self.state();
        let (repo, pull) = (&state.repo, state.pull(number));
        let (tip, head) = (state.tip(&pull.target).unwrap(), &pull.seen.head);
        let tree = repo.git(&["merge-tree", "--write-tree", &tip, head]);
        let commit = repo.git(&["commit-tree", &tree, "-p", &tip, "-p", head, "-m", "Merge a pull request"]);
        repo.git(&["update-ref", &format!("refs/heads/{}", pull.target), &commit, &tip]);
        let pull = state.change(number);
        (pull.seen.state, pull.merge_commit) = ("merged", Some(commit));
    }

    fn close(&self, number: u32) {
        self.state().change(number).seen.state = "closed";
    }

    fn requests(&self) -> Vec<SeenRequest> {
        self.state().pulls.iter().map(|pull| pull.seen.clone()).collect()
    }

    fn comment_bodies(&self, number: u32) -> Vec<SeenComment> {
        let state = self.state();
        let pull = state.pull(number);
        let submitted = pull.line_comments.iter().filter(|comment| pull.review_of(comment)["state"] != "PENDING");
        let mut comments: Vec<_> = submitted.chain(&pull.notes).collect();
        comments.sort_by_key(|comment| comment["id"].as_u64());
        let seen = |comment: &Value| SeenComment {
            body: text(&comment["body"]),
            place: comment["original_line"].as_u64().map(|line| (text(&comment["path"]), line as u32)),
        };
        comments.into_iter().map(seen).collect()
    }
}
