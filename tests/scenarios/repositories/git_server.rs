//! A bare clone of the world's repository, served on loopback by git's own HTTP back end, with LFS beside it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

use super::*;

/// Of both users: `writer`, and `reader`, who may not push.
pub const PASSWORD: &str = "hunter2@/ pw";
const IN_AN_ADDRESS: &str = "hunter2%40%2F%20pw";

pub struct GitServer {
    pub repo: Repo,
    site: Arc<Site>,
    _serving: tokio_util::task::AbortOnDropHandle<std::io::Result<()>>,
}

struct Site {
    folder: PathBuf,
    host: String,
    large: Mutex<BTreeMap<String, Bytes>>,
}

impl GitServer {
    pub fn start(world: &World, large: &[&'static str]) -> Self {
        let repo = clone(world, "served.git", &["--bare"]);
        let large = large.iter().map(|&content| (hex::encode(Sha256::digest(content)), content.into())).collect();
        block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let host = listener.local_addr().unwrap().to_string();
            let site = Arc::new(Site { folder: world.folder().into(), host, large: Mutex::new(large) });
            let serving = axum::serve(listener, axum::Router::new().fallback(answer).with_state(Arc::clone(&site)));
            Self { repo, site, _serving: tokio_util::task::AbortOnDropHandle::new(tokio::spawn(serving.into_future())) }
        })
    }

    pub fn public_address(&self) -> String {
        format!("http://{}/served.git", self.site.host)
    }

    pub fn address(&self, user: &str) -> String {
        self.public_address().replace("//", &format!("//{user}:{IN_AN_ADDRESS}@"))
    }

    pub fn large_contents(&self) -> Vec<String> {
        let large = self.site.large.lock().unwrap();
        let mut contents: Vec<_> = large.values().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect();
        contents.sort();
        contents
    }
}

async fn answer(State(site): State<Arc<Site>>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let is = |user: &&str| {
        let request = reconvene::support::http::client("http://127.0.0.1").unwrap().get("http://127.0.0.1");
        let expected = request.basic_auth(user, Some(PASSWORD)).build().unwrap();
        headers.get("authorization") == expected.headers().get("authorization")
    };
    let Some(user) = ["reader", "writer"].into_iter().find(is) else {
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=\"git\"")]).into_response();
    };
    if user == "reader" && (method == Method::PUT || uri.to_string().contains("git-receive-pack")) {
        return StatusCode::FORBIDDEN.into_response();
    }
    match uri.path().split_once("/info/lfs/objects/") {
        Some((_, "batch")) => batch(&site, &serde_json::from_slice(&body).unwrap()),
        Some((_, name)) if method == Method::GET => site.large.lock().unwrap()[name].clone().into_response(),
        Some((_, name)) => {
            site.large.lock().unwrap().insert(name.to_owned(), body);
            StatusCode::OK.into_response()
        }
        None => {
            tokio::task::spawn_blocking(move || back_end(&site.folder, &method, &uri, &headers, &body)).await.unwrap()
        }
    }
}

fn batch(site: &Site, request: &Value) -> Response {
    let action = |object: &Value| {
        let href = format!("http://{}/served.git/info/lfs/objects/{}", site.host, text(&object["oid"]));
        json!({ "oid": object["oid"], "size": object["size"], "actions": { text(&request["operation"]): { "href": href } } })
    };
    let objects: Value = request["objects"].as_array().unwrap().iter().map(action).collect();
    ([("content-type", "application/vnd.git-lfs+json")], json!({ "objects": objects }).to_string()).into_response()
}

pub fn back_end(folder: &Path, method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Response {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let mut git = clean_command("git", folder);
    git.arg("http-backend").env("GIT_PROJECT_ROOT", folder).stdin(Stdio::piped()).stdout(Stdio::piped()).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "user"),
        ("REQUEST_METHOD", method.as_str()),
        ("PATH_INFO", uri.path()),
        ("QUERY_STRING", uri.query().unwrap_or("")),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ]);
    let mut child = git.spawn().unwrap();
    child.stdin.take().unwrap().write_all(body).unwrap();
    let output = child.wait_with_output().unwrap().stdout;
    let (head, rest) = output.split_at(memchr::memmem::find(&output, b"\r\n\r\n").unwrap());
    let fields = str::from_utf8(head).unwrap().lines().filter_map(|line| line.split_once(": "));
    let response = fields.fold(Response::builder(), |response, (name, value)| match name {
        "Status" => response.status(&value[..3]),
        _ => response.header(name, value),
    });
    response.body(rest[4..].to_vec().into()).unwrap()
}
