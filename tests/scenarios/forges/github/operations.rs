//! The operations of GitHub's API that the stand-in has.

use std::collections::BTreeMap;

use super::state::{Pull, State, is_shown, now, reply_to};
use super::*;

pub type Query = BTreeMap<String, String>;

pub enum Answer {
    One(u16, Value),
    /// To be paged. With a key, each page is an object that has the items there.
    List(Option<&'static str>, Vec<Value>),
}

pub fn failure(status: u16, message: &str) -> Answer {
    Answer::One(status, json!({ "message": message }))
}

fn invalid(message: &str) -> Answer {
    let error = json!({ "resource": "PullRequest", "code": "custom", "message": message });
    Answer::One(422, json!({ "message": "Validation Failed", "errors": [error] }))
}

fn list(items: impl IntoIterator<Item = Value>) -> Answer {
    Answer::List(None, items.into_iter().collect())
}

/// `path` is what follows the repository's name. None is a 404.
pub fn rest(state: &mut State, method: &str, path: &[&str], query: &Query, body: &Value) -> Option<Answer> {
    Some(match (method, path) {
        ("GET", ["pulls"]) => {
            let wanted = query.get("state").map_or("open", String::as_str);
            let is_wanted = |pull: &Value| {
                (wanted == "all" || pull["state"] == wanted)
                    && query.get("head").is_none_or(|it| pull["head"]["label"] == *it)
            };
            list(state.pulls.iter().rev().map(|pull| shown(state, pull)).filter(is_wanted))
        }
        ("POST", ["pulls"]) => open(state, body),
        (_, [kind @ ("pulls" | "issues"), number, rest @ ..]) => {
            let number = number.parse().ok().filter(|number| (1..=state.pulls.len() as u32).contains(number))?;
            of_one_request(state, number, (method, kind, rest), body)?
        }
        ("GET", ["collaborators", login, "permission"]) => {
            let who = [Who::Owner, Who::Reviewer, Who::Stranger].into_iter().find(|who| who.login() == *login)?;
            Answer::One(200, json!({ "permission": if who == Who::Stranger { "read" } else { "write" } }))
        }
        ("GET", ["commits", commit, "status"]) => {
            let statuses = state.statuses.get(*commit).into_iter().flat_map(BTreeMap::values);
            Answer::List(Some("statuses"), statuses.cloned().collect())
        }
        ("GET", ["commits", commit, "check-runs"]) => {
            let runs = state.check_runs.iter().rev().map(|(run, _)| run).filter(|run| run["head_sha"] == *commit);
            Answer::List(Some("check_runs"), runs.cloned().collect())
        }
        ("GET", ["check-runs", id, "annotations"]) => {
            list(state.check_runs.get(id.parse::<usize>().ok()?.checked_sub(1)?)?.1.clone())
        }
        _ => return None,
    })
}

fn of_one_request(state: &mut State, number: u32, operation: (&str, &str, &[&str]), body: &Value) -> Option<Answer> {
    let (pull, words) = (state.pull(number), text(&body["body"]));
    Some(match operation {
        ("GET", "pulls", []) => Answer::One(200, shown(state, pull)),
        ("PATCH", "pulls", []) => {
            state.change(number).seen.body = words;
            Answer::One(200, shown(state, state.pull(number)))
        }
        ("GET", "pulls", ["reviews"]) => list(pull.reviews.iter().filter(|review| is_shown(review)).cloned()),
        ("GET", "pulls", ["comments"]) => {
            list(pull.line_comments.iter().filter(|it| is_shown(pull.review_of(it))).cloned())
        }
        ("POST", "pulls", ["comments", id, "replies"]) => {
            let place = reply_to(pull.threads().find(|first| text(&first["id"]) == *id)?);
            Answer::One(201, state.add_line_comment(Who::Owner, number, "COMMENTED", place, &words))
        }
        ("GET", "issues", ["comments"]) => list(pull.notes.clone()),
        ("POST", "issues", ["comments"]) => Answer::One(201, state.add_note(Who::Owner, number, &words)),
        _ => return None,
    })
}

fn open(state: &mut State, request: &Value) -> Answer {
    let [branch, target, title, body] = ["head", "base", "title", "body"].map(|key| text(&request[key]));
    let (Some(head), Some(_)) = (state.tip(&branch), state.tip(&target)) else { return invalid("No such branch") };
    if state.pulls.iter().any(|pull| pull.seen.state == "open" && pull.branch == branch && pull.target == target) {
        return invalid(&format!("A pull request already exists for team:{branch}."));
    }
    if state.repo.git(&["rev-list", "--count", &format!("{target}..{head}")]) == "0" {
        return invalid(&format!("No commits between {target} and {branch}"));
    }
    if title.chars().count() > 256 || body.chars().count() > 65_536 {
        return invalid("The title or the body is too long");
    }
    let number = state.pulls.len() as u32 + 1;
    let seen = SeenRequest { number, title, body, head, state: "open" };
    let (merge_commit, reviews, line_comments, notes, resolved) = Default::default();
    state.pulls.push(Pull {
        seen,
        branch,
        target,
        merge_commit,
        updated_at: now(),
        reviews,
        line_comments,
        notes,
        resolved,
    });
    Answer::One(201, shown(state, state.pull(number)))
}

fn shown(state: &State, pull: &Pull) -> Value {
    let SeenRequest { number, title, body, head, .. } = &pull.seen;
    let end =
        |branch, sha| json!({ "ref": branch, "label": format!("team:{branch}"), "sha": sha, "repo": { "id": 1 } });
    json!({
        "number": number, "title": title, "body": body, "updated_at": pull.updated_at,
        "html_url": format!("{}/team/project/pull/{number}", state.url),
        "state": if pull.seen.state == "open" { "open" } else { "closed" },
        "merged_at": pull.merge_commit.as_ref().map(|_| &pull.updated_at),
        // Until then, GitHub names a trial merge.
        "merge_commit_sha": pull.merge_commit.clone().unwrap_or_else(|| "f".repeat(40)),
        "head": end(&pull.branch, head.clone()),
        "base": end(&pull.target, state.tip(&pull.target).unwrap()),
    })
}

/// The data for a query of one request's threads.
pub fn threads(state: &State, variables: &Value) -> Answer {
    let pull = state.pulls.iter().find(|pull| variables["number"] == pull.seen.number);
    let Some(pull) = pull.filter(|_| variables["owner"] == "team") else {
        return Answer::One(200, json!({ "errors": [{ "type": "NOT_FOUND", "message": "Could not resolve it" }] }));
    };
    let start = variables["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let end = start + state.page_size;
    let thread = |first: &Value| {
        let comments = json!({ "nodes": [{ "fullDatabaseId": text(&first["id"]) }] });
        json!({ "isResolved": pull.resolved.contains(&first["id"]), "comments": comments })
    };
    let page = json!({
        "nodes": pull.threads().take(end).skip(start).map(thread).collect::<Value>(),
        "pageInfo": { "hasNextPage": end < pull.threads().count(), "endCursor": end.to_string() },
    });
    Answer::One(200, json!({ "data": { "repository": { "pullRequest": { "reviewThreads": page } } } }))
}
