//! What is the same for all of the stand-in's operations: the token, limits, pages and ETags.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use chrono::Utc;
use sha2::{Digest, Sha256};

use super::operations::{self, Answer, Query, failure};
use super::state::State;
use super::*;
use crate::scenarios::repositories::git_server;

type Headers = Vec<(&'static str, String)>;

pub async fn serve(
    axum::extract::State(state): axum::extract::State<Arc<Mutex<State>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let respond = move || {
        let mut state = state.lock().unwrap();
        if !uri.path().starts_with("/api/") {
            let folder = state.repo.path.ancestors().nth(2).unwrap().to_owned();
            drop(state);
            return git_server::back_end(&folder, &method, &uri, &headers, &body);
        }
        state.follow_pushes();
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let (status, extra, answer) = exchange(&mut state, method.as_str(), &uri, &headers, &body);
        state.calls.push((uri.path().to_owned(), status));
        let response = Response::builder().status(status).header("content-type", "application/json");
        extra.into_iter().fold(response, |it, (name, value)| it.header(name, value)).body(answer.into()).unwrap()
    };
    tokio::task::spawn_blocking(respond).await.unwrap()
}

fn exchange(state: &mut State, method: &str, uri: &Uri, headers: &HeaderMap, body: &Value) -> (u16, Headers, String) {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    if let Condition::MovedTo(url) = &state.condition {
        return (301, vec![("location", format!("{url}{uri}"))], String::new());
    }
    if uri.path().contains("/team/former-name/") {
        return (301, vec![("location", uri.to_string().replace("former-name", "project"))], String::new());
    }
    let query: Query = url::form_urlencoded::parse(uri.query().unwrap_or("").as_bytes()).into_owned().collect();
    let mut extra = Headers::new();
    let answer = if header("user-agent").is_empty() {
        failure(403, "Request forbidden by administrative rules")
    } else if header("authorization") != format!("Bearer {TOKEN}") {
        failure(401, "Bad credentials")
    } else if let Some(refusal) = refusal(&state.condition, uri.path() == "/api/graphql", &mut extra) {
        refusal
    } else if uri.path() == "/api/graphql" {
        operations::threads(state, &body["variables"])
    } else {
        let path = uri.path().strip_prefix("/api/v3/repos/team/project/").unwrap_or_default();
        let path: Vec<_> = path.split('/').collect();
        operations::rest(state, method, &path, &query, body).unwrap_or_else(|| failure(404, "Not Found"))
    };
    let (status, answer) = match answer {
        Answer::One(status, answer) => (status, answer),
        Answer::List(key, items) => (200, page(state, uri.path(), query, key, &items, &mut extra)),
    };
    let (answer, faults) = description::check(method, &uri.to_string(), body, status, &answer);
    state.faults.extend(faults);
    if (method, status) == ("GET", 200) {
        // Pages that are smaller than was asked for are the stand-in's own doing, so they may hide nothing.
        let link = extra.first().filter(|_| state.page_size < 100);
        let etag = format!("W/\"{}\"", hex::encode(Sha256::digest(format!("{answer}{link:?}"))));
        if header("if-none-match") == etag {
            return (304, vec![("etag", etag)], String::new());
        }
        extra.push(("etag", etag));
    }
    (status, extra, answer.to_string())
}

fn refusal(condition: &Condition, is_query: bool, headers: &mut Headers) -> Option<Answer> {
    match condition {
        Condition::Down => Some(failure(502, "Server Error")),
        Condition::TokenRevoked => Some(failure(401, "Bad credentials")),
        Condition::RateLimited { until } | Condition::QueriesLimited { until } if *until > Utc::now() => {
            if !is_query && matches!(condition, Condition::QueriesLimited { .. }) {
                return None;
            }
            headers
                .extend([("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", until.timestamp().to_string())]);
            let message = "API rate limit exceeded for user ID 1.";
            let errors = json!({ "errors": [{ "type": "RATE_LIMITED", "message": message }] });
            Some(if is_query { Answer::One(200, errors) } else { failure(403, message) })
        }
        Condition::SecondaryLimit { retry_after } => {
            headers.extend(retry_after.map(|seconds| ("retry-after", seconds.to_string())));
            Some(failure(403, "You have exceeded a secondary rate limit."))
        }
        _ => None,
    }
}

fn page(
    state: &State,
    path: &str,
    mut query: Query,
    key: Option<&str>,
    items: &[Value],
    headers: &mut Headers,
) -> Value {
    let number = |name, usual| query.get(name).and_then(|text| text.parse().ok()).unwrap_or(usual);
    let (size, page): (usize, usize) = (number("per_page", 30).min(state.page_size), number("page", 1));
    if page * size < items.len() {
        let site = if let Condition::LinksTo(url) = &state.condition { url } else { &state.url };
        let links = [("first", 1), ("next", page + 1), ("last", items.len().div_ceil(size))].map(|(relation, page)| {
            query.insert("page".into(), page.to_string());
            format!("<{}>; rel=\"{relation}\"", url::Url::parse_with_params(&format!("{site}{path}"), &query).unwrap())
        });
        headers.push(("link", links.join(", ")));
    }
    let shown = json!(items.chunks(size).nth(page - 1).unwrap_or_default());
    match key {
        Some(key) => json!({ key: shown, "total_count": items.len() }),
        None => shown,
    }
}
