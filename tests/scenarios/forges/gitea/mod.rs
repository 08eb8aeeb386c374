//! A repository of one test's own on a real Gitea.

mod server;

use reqwest::Method;

use self::server::Server;
use super::*;

pub struct Gitea {
    server: &'static Server,
    name: String,
}

impl Gitea {
    /// Of the repository. `path` starts with a slash.
    #[track_caller]
    pub fn as_admin(&self, method: Method, path: &str, body: Value) -> Value {
        self.server.call(&self.server.admin, method, &format!("repos/team/{}{path}", self.name), body)
    }

    /// As the organization's pages make one: with access to each part of the repository, and none to the whole.
    pub fn add_team(&self, access: &str, members: &[Who]) {
        let name = &reconvene::store::new_secret()[..12];
        let units = json!({ "repo.code": access, "repo.pulls": access, "repo.issues": access, "repo.wiki": "read" });
        let (server, admin) = (self.server, &self.server.admin);
        let team = server.call(admin, Method::POST, "orgs/team/teams", json!({ "name": name, "units_map": units }));
        self.as_admin(Method::PUT, &format!("/teams/{name}"), Value::Null);
        for who in members {
            server.call(admin, Method::PUT, &format!("teams/{}/members/{}", team["id"], who.login()), Value::Null);
        }
    }

    #[track_caller]
    pub fn post(&self, who: Who, path: &str, body: Value) -> Value {
        self.server.call(
            &self.server.tokens[who as usize],
            Method::POST,
            &format!("repos/team/{}{path}", self.name),
            body,
        )
    }

    #[track_caller]
    fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.as_admin(Method::GET, path, Value::Null)).unwrap()
    }

    fn pages(&self, path: &str) -> Vec<Value> {
        (1..)
            .map(|page| self.list(&format!("{path}page={page}")))
            .take_while(|page| !page.is_empty())
            .flatten()
            .collect()
    }

    fn review(&self, who: Who, number: u32, review: Value) {
        self.wait_for_pushes(number);
        self.post(who, &format!("/pulls/{number}/reviews"), review);
    }

    /// The list has the head that reviews use, which follows a push after a moment. The request itself has the branch's.
    fn wait_for_pushes(&self, number: u32) {
        until("Gitea has seen the push", || {
            let pull = self.as_admin(Method::GET, &format!("/pulls/{number}"), Value::Null);
            pull["state"] != "open"
                || self.requests().iter().any(|it| it.number == number && pull["head"]["sha"] == it.head)
        });
    }

    fn reviews(&self, number: u32) -> Vec<Value> {
        self.pages(&format!("/pulls/{number}/reviews?"))
    }

    fn line_comments(&self, number: u32) -> Vec<Value> {
        let submitted = self.reviews(number).into_iter().filter(|review| review["state"] != "PENDING");
        submitted.flat_map(|review| self.list(&format!("/pulls/{number}/reviews/{}/comments", review["id"]))).collect()
    }
}

impl TestForge for Gitea {
    fn new(world: &World) -> Self {
        let forge = Self { server: Server::shared(), name: world.name.clone() };
        let repo = json!({ "name": forge.name, "default_branch": "main" });
        forge.server.call(&forge.server.admin, Method::POST, "orgs/team/repos", repo);
        for who in [Who::Owner, Who::Reviewer] {
            forge.as_admin(Method::PUT, &format!("/collaborators/{}", who.login()), json!({ "permission": "write" }));
        }
        world.repo.git(&["push", &forge.repo_url(), "main"]);
        until("Gitea has seen the first push", || forge.as_admin(Method::GET, "", Value::Null)["empty"] == false);
        forge
    }

    fn repo_url(&self) -> String {
        let login = format!("//{}:{}@", Who::Owner.login(), self.server.git_token);
        format!("{}/team/{}.git", self.server.url.replace("//", &login), self.name)
    }

    fn flag(&self) -> String {
        format!("gitea={}", self.server.url)
    }

    fn token(&self) -> String {
        self.server.tokens[Who::Owner as usize].clone()
    }

    fn line_comment(&self, who: Who, number: u32, path: &str, line: u32, body: &str) {
        let comment = json!({ "path": path, "new_position": line, "body": body });
        self.review(who, number, json!({ "event": "COMMENT", "comments": [comment] }));
    }

    fn draft_comment(&self, who: Who, number: u32, path: &str, line: u32, body: &str) {
        let comment = json!({ "path": path, "new_position": line, "body": body });
        self.review(who, number, json!({ "event": "PENDING", "body": "A draft", "comments": [comment] }));
    }

    fn request_changes(&self, who: Who, number: u32, body: &str) {
        self.review(who, number, json!({ "event": "REQUEST_CHANGES", "body": body }));
    }

    fn approve(&self, who: Who, number: u32) {
        self.review(who, number, json!({ "event": "APPROVED" }));
    }

    fn dismiss_reviews(&self, number: u32) {
        for review in self.reviews(number).iter().filter(|review| review["state"] == "REQUEST_CHANGES") {
            let path = format!("/pulls/{number}/reviews/{}/dismissals", review["id"]);
            self.as_admin(Method::POST, &path, json!({ "message": "Dismissed" }));
        }
    }

    fn note(&self, who: Who, number: u32, body: &str) {
        self.post(who, &format!("/issues/{number}/comments"), json!({ "body": body }));
    }

    fn resolve(&self, number: u32, path: &str, line: u32) {
        let thread = self.line_comments(number).into_iter().filter(|it| it["path"] == path && it["position"] == line);
        let first = thread.filter_map(|comment| comment["id"].as_u64()).min().expect("no comment is there").to_string();
        let fields = [("origin", "diff"), ("action", "Resolve"), ("comment_id", &first)];
        self.server.submit_form(Who::Reviewer, &format!("team/{}/issues/resolve_conversation", self.name), &fields);
    }

    fn set_status(&self, commit: &str, name: &str, ok: bool, description: &str) {
        let status =
            json!({ "context": name, "state": if ok { "success" } else { "failure" }, "description": description });
        self.post(Who::Reviewer, &format!("/statuses/{commit}"), status);
    }

    fn merge(&self, number: u32) {
        self.wait_for_pushes(number);
        let (token, path) =
            (&self.server.tokens[Who::Reviewer as usize], format!("repos/team/{}/pulls/{number}/merge", self.name));
        until("Gitea has looked for conflicts", || {
            let (status, answer) = self.server.try_call(token, Method::POST, &path, &json!({ "Do": "merge" }));
            assert!(status == 200 || answer["message"] == "Please try again later", "{status} {answer}");
            status == 200
        });
    }

    fn close(&self, number: u32) {
        self.as_admin(Method::PATCH, &format!("/pulls/{number}"), json!({ "state": "closed" }));
    }

    fn requests(&self) -> Vec<SeenRequest> {
        let seen = |pull: Value| SeenRequest {
            number: serde_json::from_value(pull["number"].clone()).unwrap(),
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            head: text(&pull["head"]["sha"]),
            state: match (pull["merged"] == true, pull["state"] == "open") {
                (true, _) => "merged",
                (false, true) => "open",
                (false, false) => "closed",
            },
        };
        let mut requests: Vec<_> = self.pages("/pulls?state=all&").into_iter().map(seen).collect();
        requests.sort_by_key(|request| request.number);
        requests
    }

    fn comment_bodies(&self, number: u32) -> Vec<SeenComment> {
        let mut comments = [self.line_comments(number), self.list(&format!("/issues/{number}/comments"))].concat();
        comments.sort_by_key(|comment| comment["id"].as_u64());
        let seen = |comment: &Value| SeenComment {
            body: text(&comment["body"]),
            place: comment["position"].as_u64().map(|line| (text(&comment["path"]), line as u32)),
        };
        comments.iter().map(seen).collect()
    }
}
